#include "muster/checks/plan.h"

#include <curl/curl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "muster/base/text.h"

/* Where clouds keep their credentials, and what is no single host. */
static const char *const forbidden[] = {
    "169.254.0.0/16", "fe80::/10", "100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::/64", "fd20:ce::254",
    "0.0.0.0/8",      "::",        "224.0.0.0/3",     "ff00::/8"};
/* The node's own ports. A wider network, such as 0.0.0.0/0, does not open them. */
static const char *const loopback[] = {"127.0.0.0/8", "::1"};

struct check_plan {
    json_t *described; /* owns the checks' texts */
    struct network forbidden[COUNT_OF(forbidden)], loopback[COUNT_OF(loopback)], *networks;
    struct check *checks;
    size_t network_count, check_count;
};

/* ---- Reading a plan ---- */

static bool read_check(json_t *described, struct check *check)
{
    const char *kind;
    int any_certificate;
    json_int_t interval, timeout;
    if (json_unpack(described, "{ss so s?s ss sb sI sI si si}", "name", &check->name, "apps", &check->apps, "path",
                    &check->path, "kind", &kind, "anyCertificate", &any_certificate, "intervalMs", &interval,
                    "timeoutMs", &timeout, "failures", &check->failures, "passes", &check->passes) != 0)
        return false;
    check->tcp = strcmp(kind, "tcp") == 0;
    check->any_certificate = any_certificate;
    check->interval = interval;
    check->timeout = timeout;
    for (size_t i = 0; i < json_array_size(check->apps); i++)
        if (!json_is_string(json_array_get(check->apps, i)))
            return false;
    return true;
}

static enum err read_plan(struct check_plan *plan, struct errmsg *why)
{
    json_t *networks = json_object_get(plan->described, "networks"),
           *checks = json_object_get(plan->described, "checks");
    plan->network_count = json_array_size(networks);
    plan->check_count = json_array_size(checks);
    plan->networks = calloc(plan->network_count + 1, sizeof *plan->networks);
    plan->checks = calloc(plan->check_count + 1, sizeof *plan->checks);
    if (plan->networks == NULL || plan->checks == NULL)
        return err_nomem(why);
    for (size_t i = 0; i < plan->network_count; i++) {
        const char *text = json_string_value(json_array_get(networks, i));
        if (text == NULL || !network_parse(text, &plan->networks[i]))
            return err_set(why, ERR_INVALID, "item %zu of the plan's networks is no network", i + 1);
    }
    for (size_t i = 0; i < plan->check_count; i++)
        if (!read_check(json_array_get(checks, i), &plan->checks[i]))
            return err_set(why, ERR_INVALID, "item %zu of the plan's checks is no check", i + 1);
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        network_parse(forbidden[i], &plan->forbidden[i]);
    for (size_t i = 0; i < COUNT_OF(loopback); i++)
        network_parse(loopback[i], &plan->loopback[i]);
    return ERR_OK;
}

enum err check_plan_new(json_t *described, struct check_plan **plan, struct errmsg *why)
{
    struct check_plan *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL)
        return err_nomem(why);
    fresh->described = json_incref(described);
    enum err rc = read_plan(fresh, why);
    if (rc == ERR_OK)
        *plan = fresh;
    else
        check_plan_free(fresh);
    return rc;
}

void check_plan_free(struct check_plan *plan)
{
    if (plan == NULL)
        return;
    json_decref(plan->described);
    free(plan->networks);
    free(plan->checks);
    free(plan);
}

json_t *plan_described(const struct check_plan *plan)
{
    return plan != NULL ? plan->described : NULL;
}

/* ---- Choosing a check ---- */

/* Each fixed character counts, and a whole name beats every glob. */
static size_t exactness(const char *glob)
{
    size_t fixed = 0;
    for (const char *each = glob; *each != '\0'; each++)
        fixed += *each != '*' && *each != '?';
    return fixed == strlen(glob) ? SIZE_MAX : fixed + 1;
}

const struct check *plan_check_for(const struct check_plan *plan, const char *app)
{
    const struct check *best = NULL;
    size_t best_exactness = 0;
    for (size_t c = 0; plan != NULL && c < plan->check_count; c++) {
        const struct check *check = &plan->checks[c];
        for (size_t i = 0; i < json_array_size(check->apps); i++) {
            const char *glob = json_string_value(json_array_get(check->apps, i));
            if (exactness(glob) > best_exactness && fnmatch(glob, app, 0) == 0) {
                best = check;
                best_exactness = exactness(glob);
            }
        }
    }
    return best;
}

/* ---- Where to probe ---- */

/* The narrowest of them that has the address, or NULL. */
static const struct network *network_with(const struct network *networks, size_t count, const struct in6_addr *address)
{
    const struct network *found = NULL;
    for (const struct network *each = networks; each < networks + count; each++)
        if (network_contains(each, address) && (found == NULL || each->bits > found->bits))
            found = each;
    return found;
}

static const char *choose_address(const struct check_plan *plan, const char *text, struct in6_addr *address)
{
    if (!address_parse(text, address))
        return "its ipAddr is no IP address";
    if (network_with(plan->forbidden, COUNT_OF(forbidden), address) != NULL)
        return "its address is link-local or reserved, and is never called";
    const struct network *allowed = network_with(plan->networks, plan->network_count, address);
    const struct network *own = network_with(plan->loopback, COUNT_OF(loopback), address);
    if (allowed == NULL)
        return "its address is outside muster.health.networks";
    if (own != NULL && allowed->bits < own->bits)
        return "its address is a loopback one, which muster.health.networks must name by itself";
    return NULL;
}

/* Spring registers both ports of a service that has only TLS, and enables both unless it is told otherwise. */
static bool prefers_tls(const struct instance_fields *fields)
{
    return fields->secure_port.enabled;
}

static const char *use_own_port(const struct instance_fields *fields, bool tcp, struct probe_endpoint *endpoint)
{
    struct port port = prefers_tls(fields) ? fields->secure_port : fields->port;
    endpoint->scheme = tcp ? PROBE_TCP : prefers_tls(fields) ? PROBE_HTTPS : PROBE_HTTP;
    endpoint->port = (uint16_t)port.number;
    return port.enabled && port.number > 0 && port.number <= UINT16_MAX ? NULL : "it has no port";
}

/* The path goes into a request line as it is. */
static bool set_path(struct probe_endpoint *endpoint, const char *path, const char *query)
{
    int len = snprintf(endpoint->path, sizeof endpoint->path, "%s%s%s", path, query != NULL ? "?" : "",
                       query != NULL ? query : "");
    for (const char *each = endpoint->path; *each != '\0'; each++)
        if (*each <= ' ' || *each > '~')
            return false;
    return len < PROBE_PATH_SIZE && *endpoint->path == '/';
}

/* The URL's host and login are not used. */
static bool use_url(const char *text, struct probe_endpoint *endpoint)
{
    CURLU *url = curl_url();
    char *scheme = NULL, *port = NULL, *path = NULL, *query = NULL;
    bool usable =
        url != NULL && !curl_url_set(url, CURLUPART_URL, text, 0) && !curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) &&
        (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) &&
        !curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) && !curl_url_get(url, CURLUPART_PATH, &path, 0);
    if (usable) {
        curl_url_get(url, CURLUPART_QUERY, &query, 0);
        endpoint->scheme = strcmp(scheme, "https") == 0 ? PROBE_HTTPS : PROBE_HTTP;
        endpoint->port = (uint16_t)strtol(port, NULL, 10);
        usable = endpoint->port != 0 && set_path(endpoint, path, query);
    }
    curl_free(scheme);
    curl_free(port);
    curl_free(path);
    curl_free(query);
    curl_url_cleanup(url);
    return usable;
}

static const char *health_url(const struct instance_fields *fields)
{
    const char *plain = fields->text[INSTANCE_HEALTH_CHECK_URL],
               *secure = fields->text[INSTANCE_SECURE_HEALTH_CHECK_URL];
    return text_is_empty(plain) || (prefers_tls(fields) && !text_is_empty(secure)) ? secure : plain;
}

const char *plan_endpoint(const struct check_plan *plan, const struct check *check, const struct instance *instance,
                          struct probe_endpoint *endpoint)
{
    struct instance_unpacked unpacked;
    const struct instance_fields *fields = instance_unpack(instance, &unpacked);
    const char *skipped = choose_address(plan, fields->text[INSTANCE_IP_ADDRESS], &endpoint->address);
    const char *url = health_url(fields);
    *endpoint->path = '\0';
    if (skipped != NULL)
        return skipped;
    if (check->tcp)
        return use_own_port(fields, true, endpoint);
    bool has_url = !text_is_empty(url) && use_url(url, endpoint);
    if (check->path == NULL)
        return has_url              ? NULL
               : text_is_empty(url) ? "it has no health URL"
                                    : "its health URL is no plain HTTP or HTTPS URL";
    if (!set_path(endpoint, check->path, NULL))
        return "the check's path cannot be used";
    return has_url ? NULL : use_own_port(fields, false, endpoint);
}
