#include "describe.h"

#include <stdlib.h>

#include "muster/base/text.h"
#include "muster/wire/peer_message.h"

/* A name lists this many applications at most. More share an address only behind a proxy or a NAT. */
#define MAX_NAMES 3

/* Room for the two full lists of a reach. */
#define MAX_ANSWER_VALUES 150000

json_t *id_to_json(uint64_t id)
{
    char text[PEER_ID_SIZE];
    peer_format_id(text, id);
    return json_string(text);
}

uint64_t id_from_json(const json_t *value)
{
    uint64_t id;
    return json_is_string(value) && peer_parse_id(json_string_value(value), &id) ? id : 0;
}

json_t *describe_caller(const struct callers *callers, const struct caller *caller)
{
    uint64_t head = registry_head(callers->options.registry);
    bool own_gap = caller->has_cookie && caller->gap >= 0;
    /* Lists show a caller on the node with the highest count. That is this one as soon as its request has come. */
    uint64_t count = MAX(caller->count, caller->first_count);
    return json_pack("{so ss? ss ss? ss? so sb ss? sI sI sI sb ss sI}", "id", id_to_json(caller->id), "name",
                     text_nonempty(caller->name), "address", caller->address, "user", text_nonempty(caller->user),
                     "agent", text_nonempty(caller->agent), "node", id_to_json(callers->options.node_id), "live",
                     caller->live, "only", text_nonempty(scope_text(caller->scope)), "intervalMs",
                     (json_int_t)(own_gap ? caller->gap : caller_interval(callers, caller)), "lastFetch",
                     (json_int_t)caller->last_fetch, "behind",
                     (json_int_t)(caller->held > 0 ? 0 : head - caller->last.sequence), "cookie", caller->has_cookie,
                     "protocol", protocol_name(caller->protocol), "count", (json_int_t)count);
}

/* ---- Names ---- */

struct host {
    uint32_t address;                /* its hash */
    struct key *apps[MAX_NAMES + 1]; /* in order; the last shows only that there are more */
};

struct hosts {
    struct host *items;
    size_t count;
};

static int compare_hosts(const void *a, const void *b)
{
    uint32_t x = ((const struct host *)a)->address, y = ((const struct host *)b)->address;
    return (x > y) - (x < y);
}

static struct host *find_host(const struct hosts *hosts, uint32_t address)
{
    return bsearch(&(struct host){.address = address}, hosts->items, hosts->count, sizeof(struct host), compare_hosts);
}

static void add_app(struct host *host, struct key *key)
{
    size_t at = 0;
    int order = 1;
    while (at <= MAX_NAMES && host->apps[at] != NULL && (order = strcmp(host->apps[at]->app, key->app)) < 0)
        at++;
    if (at > MAX_NAMES || order == 0)
        return;
    key_unref(host->apps[MAX_NAMES]);
    memmove(&host->apps[at + 1], &host->apps[at], (MAX_NAMES - at) * sizeof host->apps[0]);
    host->apps[at] = key_ref(key);
}

/* Only the node that took a registration knows where it came from; every node knows the address in it. */
static void note_instance(void *hosts, const struct served *served, const struct lease *lease)
{
    const uint32_t addresses[] = {lease->sender, registry_address_hash(instance_ip(served->instance))};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct host *host = find_host(hosts, addresses[i]);
        if (host != NULL)
            add_app(host, served->instance->key);
    }
}

static bool set_name(json_t *caller, const struct host *host)
{
    struct buf name = {0};
    for (size_t i = 0; i <= MAX_NAMES && host->apps[i] != NULL; i++)
        buf_printf(&name, "%s%s", i > 0 ? "," : "", i < MAX_NAMES ? host->apps[i]->app : "...");
    bool done = !name.failed && (name.len == 0 || json_object_set_new(caller, "name", json_string(name.data)) == 0);
    buf_free(&name);
    return done;
}

static uint32_t address_of(const json_t *caller)
{
    return registry_address_hash(json_string_value(json_object_get(caller, "address")));
}

bool name_callers(struct callers *callers, json_t *described)
{
    struct hosts hosts = {calloc(json_array_size(described) + 1, sizeof(struct host)), 0};
    if (hosts.items == NULL)
        return false;
    size_t index;
    json_t *caller;
    json_array_foreach(described, index, caller)
        if (json_is_null(json_object_get(caller, "name")))
            hosts.items[hosts.count++].address = address_of(caller);
    /* Of hosts with one address, every search finds the same. */
    qsort(hosts.items, hosts.count, sizeof(struct host), compare_hosts);
    if (hosts.count > 0)
        registry_visit(callers->options.registry, callers_now(callers), note_instance, &hosts);

    bool done = true;
    json_array_foreach(described, index, caller)
        if (json_is_null(json_object_get(caller, "name")))
            done &= set_name(caller, find_host(&hosts, address_of(caller)));
    for (size_t i = 0; i < hosts.count; i++)
        for (size_t j = 0; j <= MAX_NAMES; j++)
            key_unref(hosts.items[i].apps[j]);
    free(hosts.items);
    return done;
}

/* ---- Surveys ---- */

enum err survey_open(struct survey *survey, struct callers *callers, const char *path, json_t *question)
{
    survey_close(survey);
    char *text = json_dumps(survey->question = question, JSON_COMPACT);
    if (text != NULL)
        survey->query = peer_query_open(callers->options.cluster, path, text);
    free(text);
    return survey->query != NULL ? ERR_OK : ERR_NOMEM;
}

void survey_close(struct survey *survey)
{
    json_decref(survey->question);
    peer_query_close(survey->query);
    *survey = (struct survey){0};
}

json_t *survey_parse(const struct peer_query_answer *answer)
{
    json_t *tree = NULL;
    wire_json_parse(buf_text(&answer->reply), answer->reply.len,
                    &(struct wire_limits){.piece_values = MAX_ANSWER_VALUES}, &tree, NULL);
    if (json_is_object(tree))
        return tree;
    json_decref(tree);
    return NULL;
}
