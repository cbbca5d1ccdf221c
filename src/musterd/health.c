#include "health.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "muster/base/text.h"

size_t health_descriptors(void)
{
    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    return MIN(files.rlim_max / 4, PROBER_MAX_CONNECTIONS);
}

/* Takes over both. NULL means out of memory, here and in the next three. */
static json_t *json_grow(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *upper_case_list(struct text_list list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++) {
        char *upper = text_upper(list.items[i]);
        array = json_grow(array, json_string(upper));
        free(upper);
    }
    return array;
}

static json_t *describe_check(const struct check_settings *check)
{
    return json_pack("{ss so ss* ss sb sI sI sI sI}", "name", check->name, "apps", upper_case_list(check->apps), "path",
                     check->path, "kind", check->kind, "anyCertificate", check->any_certificate, "intervalMs",
                     (json_int_t)check->interval, "timeoutMs", (json_int_t)check->timeout, "failures",
                     (json_int_t)check->failures, "passes", (json_int_t)check->passes);
}

static json_t *describe_plan(const struct settings *settings)
{
    json_t *checks = json_array();
    for (size_t i = 0; i < settings->check_count; i++)
        checks = json_grow(checks, describe_check(&settings->checks[i]));
    return json_pack("{so so}", "networks", upper_case_list(settings->health_networks), "checks", checks);
}

enum err health_load(struct health *health, const struct settings *settings, struct errmsg *why)
{
    *health = (struct health){0};
    if (settings->check_count == 0)
        return ERR_OK;
    struct credential_files files = {.certificate = settings->health_certificate,
                                     .private_key = settings->health_private_key,
                                     .trust_certificate = settings->health_trust_certificate,
                                     .trust_store = settings->health_trust_store,
                                     .trust_store_password = settings->health_trust_store_password};
    enum err rc = prober_tls_load(&files, &health->tls, why);
    if (rc != ERR_OK) {
        settings_blame_path(settings, why);
        return rc;
    }
    json_t *described = describe_plan(settings);
    rc = described != NULL ? check_plan_new(described, &health->plan, why) : err_nomem(why);
    json_decref(described);
    return rc;
}

void health_release(struct health *health)
{
    check_plan_free(health->plan);
    prober_tls_free(health->tls);
}

enum err health_apply(struct health *health, struct checks *checks, struct live_prober *prober, struct errmsg *why)
{
    enum err rc = health->tls != NULL ? live_prober_run(prober, health->tls, why) : ERR_OK;
    health->tls = NULL;
    if (rc == ERR_OK) {
        checks_set_plan(checks, health->plan);
        health->plan = NULL;
    }
    return rc;
}
