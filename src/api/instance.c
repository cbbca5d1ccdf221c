/* The operator's view of one instance, with its check, its authors and the rules that match it. */
#include "handlers.h"

#include "describe.h"
#include "muster/registry/rules.h"

static void add_rule_name(struct buf *names, const struct rule *rule)
{
    buf_add_text(names, names->len > 0 ? "," : "");
    buf_add_json_string(names, rule->fields.name);
}

static void note_if_matching(void *ctx, const struct ruling *ruling)
{
    struct matching_rules *rules = ctx;
    if (!rule_matches(ruling->rule, rules->instance))
        return;
    add_rule_name(&rules->all, ruling->rule);
    if (ruling->rule->fields.drains)
        add_rule_name(&rules->draining, ruling->rule);
}

void api_reply_instance(struct http_request *request, const struct api *api, const char *app, const char *id)
{
    struct served served;
    struct lease lease;
    if (registry_get(api->options.registry, app, id, clock_now(), &served, &lease) != ERR_OK) {
        http_reply_error(request, 404, "%.200s has no instance %.200s", app, id);
        return;
    }
    struct buf body = {0};
    struct check_status check = checks_status(api->options.checks, served.instance->key);
    struct attributions *attributions = registry_attributions(api->options.registry, served.instance->key);
    struct matching_rules rules = {.instance = instance_own(served.instance)};
    registry_visit_rules(api->options.registry, note_if_matching, &rules);
    describe_instance_in_full(&body, &served, lease, &check, attributions, &rules);
    buf_free(&rules.all);
    buf_free(&rules.draining);
    attributions_unref(attributions);
    json_reply_text(request, 200, &body);
    served_release(&served);
}

static void show_instance(struct http_request *request, void *ctx)
{
    struct instance_path path;
    if (!instance_path_open(&path, request, ctx))
        return;
    api_reply_instance(request, ctx, path.app, path.id);
    instance_path_close(&path);
}

void api_show_instance(struct http_request *request, void *ctx)
{
    if (api_require_ready(request, ctx))
        http_defer(request, HTTP_POOL_READ, show_instance);
}
