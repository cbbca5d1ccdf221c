/* The operator's rules. Every route here walks the whole registry, and so runs on a worker. */
#include "handlers.h"

#include <stdlib.h>

#include "muster/registry/rules.h"
#include "muster/wire/json.h"
#include "muster/wire/rule.h"
#include "query.h"

/* In one reply. */
#define MAX_INSTANCES 1000
#define MAX_APPS 100
#define MAX_GROUPS 10000

/* Takes over both. NULL means out of memory, here and below. */
static json_t *joined(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *describe_rule(const struct rule *rule, wall_ms since, size_t matched)
{
    json_t *named = joined(json_pack("{ss}", "name", rule->fields.name), wire_rule_to_json(rule));
    return joined(named, json_pack("{sI sI}", "since", (json_int_t)since, "matched", (json_int_t)matched));
}

static json_t *describe_not_following(struct cluster *cluster)
{
    size_t count;
    struct peer_status *peers = cluster_peers(cluster, &count);
    json_t *list = peers != NULL ? json_array() : NULL;
    for (size_t i = 0; list != NULL && i < count; i++)
        if (peers[i].ignores_rules)
            json_list_add(&list, json_pack("{ss ss}", "url", peers[i].url, "kind", peer_kind_name(peers[i].kind)));
    free(peers);
    return list;
}

/* ---- GET rules ---- */

struct listed_rule {
    struct ruling ruling;
    size_t matched;
};

/* Each in order of name, once sorted. */
struct rule_list {
    struct buf named, groups;
};

static struct listed_rule *items_of(const struct buf *list, size_t *count)
{
    *count = list->len / sizeof(struct listed_rule);
    return (struct listed_rule *)list->data;
}

static void note_rule(void *ctx, const struct ruling *ruling)
{
    struct rule_list *list = ctx;
    struct buf *part = key_is_group(ruling->rule->key) ? &list->groups : &list->named;
    struct listed_rule item = {.ruling = *ruling};
    if (part->len / sizeof item == MAX_GROUPS || !buf_reserve(part, sizeof item))
        return;
    rule_ref(ruling->rule);
    buf_add(part, &item, sizeof item);
}

static int compare_to_name(const void *name, const void *item)
{
    return strcmp(name, ((const struct listed_rule *)item)->ruling.rule->key->id);
}

static int compare_rules(const void *a, const void *b)
{
    return compare_to_name(((const struct listed_rule *)a)->ruling.rule->key->id, b);
}

static void sort_rules(struct buf *list)
{
    size_t count;
    struct listed_rule *items = items_of(list, &count);
    if (count > 0)
        qsort(items, count, sizeof *items, compare_rules);
}

static void count_matches(void *ctx, const struct served *served, const struct lease *lease)
{
    (void)lease;
    const struct rule_list *list = ctx;
    const struct instance *instance = instance_own(served->instance);
    size_t count;
    struct listed_rule *items = items_of(&list->named, &count);
    for (size_t i = 0; i < count; i++)
        items[i].matched += rule_matches(items[i].ruling.rule, instance);

    const char *name = instance->common->text[INSTANCE_ASG_NAME];
    items = items_of(&list->groups, &count);
    struct listed_rule *group =
        name != NULL && count > 0 ? bsearch(name, items, count, sizeof *items, compare_to_name) : NULL;
    if (group != NULL)
        group->matched++;
}

/* Frees `list`. */
static void describe_all(json_t **described, struct buf *list)
{
    size_t count;
    struct listed_rule *items = items_of(list, &count);
    for (size_t i = 0; i < count; i++) {
        json_list_add(described, describe_rule(items[i].ruling.rule, items[i].ruling.stamp.time, items[i].matched));
        rule_unref(items[i].ruling.rule);
    }
    if (list->failed)
        json_list_add(described, NULL);
    buf_free(list);
}

static void list_rules(struct http_request *request, void *ctx)
{
    const struct api_options *options = &((const struct api *)ctx)->options;
    struct rule_list list = {0};
    registry_visit_rules(options->registry, note_rule, &list);
    api_apply_rules(ctx); /* afterwards, so that all that is listed is served, which musterctl relies on */
    sort_rules(&list.named);
    sort_rules(&list.groups);
    if (list.named.len + list.groups.len > 0)
        registry_visit(options->registry, clock_now(), count_matches, &list);
    json_t *rules = json_array();
    describe_all(&rules, &list.named);
    describe_all(&rules, &list.groups);
    json_reply(request, 200,
               json_pack("{so so}", "rules", rules, "notFollowing", describe_not_following(options->cluster)));
}

void api_list_rules(struct http_request *request, void *ctx)
{
    static const char *const known[] = {NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, list_rules);
}

/* ---- What a rule would do ---- */

enum { UP_NOW = 1, UP_THEN = 2 };

struct forecast {
    const struct rule *rule;
    size_t matched, still_up;
    json_t *instances;
    json_t *apps; /* by name: UP_NOW and UP_THEN, if any instance is */
    bool failed;
};

static bool comes_before(const json_t *item, const struct key *key)
{
    int order = strcmp(json_string_value(json_object_get(item, "app")), key->app);
    return (order != 0 ? order : strcmp(json_string_value(json_object_get(item, "id")), key->id)) < 0;
}

/* Keeps the first by application and id, whereas the registry gives them in no order. */
static void list_instance(struct forecast *forecast, const struct instance *instance, enum status status)
{
    const struct key *key = instance->key;
    size_t place = 0;
    for (size_t end = json_array_size(forecast->instances); place < end;) {
        size_t middle = (place + end) / 2;
        if (comes_before(json_array_get(forecast->instances, middle), key))
            place = middle + 1;
        else
            end = middle;
    }
    if (place == MAX_INSTANCES)
        return;
    json_t *item = json_pack("{ss ss ss ss}", "app", key->app, "id", key->id, "host", instance->host, "status",
                             status_name(status));
    forecast->failed |= json_array_insert_new(forecast->instances, place, item) != 0;
    json_array_remove(forecast->instances, MAX_INSTANCES);
}

static void foresee(void *ctx, const struct served *served, enum status then)
{
    struct forecast *forecast = ctx;
    const struct key *key = served->instance->key;
    json_int_t held = json_integer_value(json_object_get(forecast->apps, key->app));
    json_int_t up = held | (served->status == STATUS_UP ? UP_NOW : 0) | (then == STATUS_UP ? UP_THEN : 0);
    if (up != held)
        forecast->failed |= json_object_set_new(forecast->apps, key->app, json_integer(up)) != 0;
    if (!rule_matches(forecast->rule, instance_own(served->instance)))
        return;
    forecast->still_up += then == STATUS_UP;
    forecast->matched++;
    list_instance(forecast, served->instance, then);
}

static json_t *emptied_apps(json_t *apps)
{
    json_t *emptied = json_array();
    const char *app;
    const json_t *up;
    json_object_foreach(apps, app, up)
        if (json_integer_value(up) == UP_NOW && json_array_size(emptied) < MAX_APPS)
            json_list_add(&emptied, json_string(app));
    return emptied;
}

static json_t *describe_forecast(const struct api *api, const struct rule *rule, wall_ms now)
{
    struct forecast forecast = {rule, .instances = json_array(), .apps = json_object()};
    registry_preview_rule(api->options.registry, rule, foresee, &forecast);
    json_t *outcome = json_pack("{so sI so so}", "instances", forecast.instances, "up", (json_int_t)forecast.still_up,
                                "emptied", forecast.failed ? NULL : emptied_apps(forecast.apps), "notFollowing",
                                describe_not_following(api->options.cluster));
    json_decref(forecast.apps);
    return joined(describe_rule(rule, now, forecast.matched), outcome);
}

/* ---- PUT and DELETE ---- */

void api_apply_rules(const struct api *api)
{
    while (registry_apply_rules(api->options.registry, clock_now()))
        continue;
}

/* False means that the request has been answered with 403. A rule that names no application bears on all. */
static bool may_change(struct http_request *request, const struct rule *rule)
{
    const char *app = rule->fields.match[RULE_APP];
    if (http_may_write_app(request, app != NULL ? app : ""))
        return true;
    if (app != NULL)
        http_reply_error(request, 403, "user %s may not change the application %.200s, which the rule %s names",
                         http_user_name(request), app, rule->fields.name);
    else
        http_reply_error(request, 403, "user %s is limited to some applications, and the rule %.200s names none",
                         http_user_name(request), rule->fields.name);
    return false;
}

/* The same for the rule of this name, if one is in force. */
static bool may_end(struct http_request *request, const struct api *api, const char *name)
{
    struct ruling held = {0};
    if (registry_get_rule(api->options.registry, name, &held) == ERR_NOMEM) {
        http_reply_out_of_memory(request);
        return false;
    }
    bool may = !ruling_in_force(&held) || may_change(request, held.rule);
    rule_unref(held.rule);
    return may;
}

static enum err read_rule(struct http_request *request, const struct api *api, const struct write *write,
                          struct rule **rule, struct errmsg *why)
{
    struct rule_fields given = {http_param(request, "rule"), .user = write->author.user,
                                .address = write->author.address, .node = api->options.node_name};
    if (text_starts_with(given.name, RULE_GROUP_PREFIX))
        return err_set(why, ERR_INVALID,
                       "names that start with " RULE_GROUP_PREFIX " are for auto-scaling groups; "
                       "disable one with PUT /eureka/asg/NAME/status?value=DISABLED");
    size_t len;
    const char *body = http_body(request, &len);
    json_t *object;
    enum err rc = wire_json_parse(body, len, &api->options.limits, &object, why);
    if (rc == ERR_OK)
        rc = wire_read_rule(object, &given, rule, why);
    json_decref(object);
    if (rc == ERR_OK && (*rule)->fields.until != 0 && (*rule)->fields.until <= write->now.wall)
        return err_set(why, ERR_INVALID, "until: has passed; it is in milliseconds since 1970, and now is %lld",
                       (long long)write->now.wall);
    return rc;
}

static void refuse_emptying(struct http_request *request, const json_t *emptied)
{
    struct buf names = {0};
    size_t index;
    const json_t *app;
    json_array_foreach(emptied, index, app)
        if (index < 5)
            buf_printf(&names, "%s%.60s", index > 0 ? ", " : "", json_string_value(app));
    http_reply_error(request, 409, "the rule would leave %s%s with no instance UP; force it if you mean that",
                     buf_text(&names), json_array_size(emptied) > 5 ? " and others" : "");
    buf_free(&names);
}

/* Takes over `outcome`. */
static void store_rule(struct http_request *request, const struct api *api, struct rule *rule, struct write *write,
                       json_t *outcome)
{
    struct errmsg why;
    struct ruling stored = {0};
    enum err rc = registry_set_rule(api->options.registry, rule, write, &why);
    if (rc != ERR_OK) {
        json_decref(outcome);
        api_reply_failure(request, rc, &why);
        return;
    }
    if (registry_get_rule(api->options.registry, rule->fields.name, &stored) == ERR_OK)
        json_integer_set(json_object_get(outcome, "since"), stored.stamp.time);
    rule_unref(stored.rule);
    api_apply_rules(api);
    api_acknowledge_json(request, api, write, outcome);
}

static void judge_rule(struct http_request *request, const struct api *api, struct rule *rule, struct write *write)
{
    bool dry_run = false, force = false;
    if (!query_flag(request, "dry-run", &dry_run) || !query_flag(request, "force", &force) ||
        !may_change(request, rule) || !may_end(request, api, rule->fields.name))
        return;
    json_t *outcome = describe_forecast(api, rule, write->now.wall);
    if (!force && json_array_size(json_object_get(outcome, "emptied")) > 0) {
        refuse_emptying(request, json_object_get(outcome, "emptied"));
        json_decref(outcome);
    } else if (dry_run || outcome == NULL) {
        json_reply(request, 200, outcome);
    } else {
        store_rule(request, api, rule, write, outcome);
    }
}

static void set_rule(struct http_request *request, void *ctx)
{
    struct api *api = ctx;
    pthread_mutex_lock(&api->rules_lock);
    struct write write = api_begin_write(request, ORIGIN_CLIENT);
    struct rule *rule = NULL;
    struct errmsg why;
    enum err rc = read_rule(request, api, &write, &rule, &why);
    if (rc == ERR_OK)
        judge_rule(request, api, rule, &write);
    else
        api_reply_failure(request, rc, &why);
    pthread_mutex_unlock(&api->rules_lock);
    rule_unref(rule);
}

void api_set_rule(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"dry-run", "force", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_WRITE, set_rule);
}

static void end_rule(struct http_request *request, const struct api *api, const char *name)
{
    struct errmsg why;
    struct write write = api_begin_write(request, ORIGIN_CLIENT);
    enum err rc = registry_remove_rule(api->options.registry, name, query_text(request, "reason"), &write, &why);
    if (rc == ERR_OK) {
        api_apply_rules(api);
        api_acknowledge(request, api, &write, 204);
    } else if (rc == ERR_NOT_FOUND) {
        http_reply_error(request, 404, "there is no rule %.200s", name);
    } else {
        api_reply_failure(request, rc, &why);
    }
}

static void remove_rule(struct http_request *request, void *ctx)
{
    struct api *api = ctx;
    const char *name = http_param(request, "rule");
    pthread_mutex_lock(&api->rules_lock);
    if (may_end(request, api, name))
        end_rule(request, api, name);
    pthread_mutex_unlock(&api->rules_lock);
}

void api_remove_rule(struct http_request *request, void *ctx)
{
    static const char *const known[] = {"reason", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known) && query_reason(request, &(const char *){0}))
        http_defer(request, HTTP_POOL_WRITE, remove_rule);
}
