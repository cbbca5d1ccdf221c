/* GET counts: how many of the instances that a filter admits have each version, zone or other value. */
#include "handlers.h"

#include <stdlib.h>

#include "describe.h"
#include "filter.h"
#include "muster/base/hash.h"
#include "query.h"

#define MAX_FIELDS 4
#define VALUES_LIMIT 100
#define VALUES_MAX_LIMIT 1000

/* For the distinct values of one field. Those that come after it is used up are counted as `others`. */
#define FIELD_MAX_BYTES ((size_t)1 << 20)

struct tally {
    UT_hash_handle hh;
    size_t instances;
    struct status_counts counts;
    char value[];
};

struct field {
    const char *name;
    struct tally *tallies;
    size_t bytes, without;
};

struct census {
    char *names; /* what the fields' names point into */
    struct field fields[MAX_FIELDS];
    size_t field_count, instances;
    struct status_counts counts;
    bool failed;
};

static bool is_field(const char *name)
{
    return strcmp(name, "app") == 0 || strcmp(name, "host") == 0 || strcmp(name, "zone") == 0 ||
           text_starts_with(name, FILTER_METADATA);
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): it takes a test of the result for a test of `instance` */
static const char *value_of(const struct instance *instance, const char *name)
{
    if (text_starts_with(name, FILTER_METADATA))
        return pairs_find(instance->common->metadata, name + strlen(FILTER_METADATA));
    if (strcmp(name, "app") == 0)
        return instance->key->app;
    return strcmp(name, "host") == 0 ? instance->host : instance_zone(instance);
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* False means that the request has been answered. */
static bool read_fields(struct census *census, struct http_request *request)
{
    const char *by = query_text(request, "by");
    if (by != NULL && (census->names = strdup(by)) == NULL) {
        http_reply_out_of_memory(request);
        return false;
    }
    for (char *rest = census->names; rest != NULL;) {
        const char *name = strsep(&rest, ",");
        if (census->field_count == MAX_FIELDS || !is_field(name)) {
            http_reply_error(request, 400, "by: must be up to %d of app, host, zone and metadata.KEY, with commas",
                             MAX_FIELDS);
            return false;
        }
        census->fields[census->field_count++].name = name;
    }
    return true;
}

/* NULL if there is no room for another value. */
static struct tally *tally_of(struct census *census, struct field *field, const char *value)
{
    size_t len = strlen(value), size = sizeof(struct tally) + len + 1;
    struct tally *tally;
    HASH_FIND(hh, field->tallies, value, len, tally);
    if (tally != NULL || field->bytes + size > FIELD_MAX_BYTES)
        return tally;
    if ((tally = calloc(1, size)) != NULL) {
        memcpy(tally->value, value, len + 1);
        HASH_ADD_KEYPTR(hh, field->tallies, tally->value, len, tally);
    }
    if (tally == NULL || !HASH_ADDED(hh, tally)) {
        census->failed = true;
        free(tally);
        return NULL;
    }
    field->bytes += size;
    return tally;
}

static bool count_instance(void *ctx, const struct served *served)
{
    struct census *census = ctx;
    census->instances++;
    census->counts.by_status[served->status]++;
    for (struct field *field = census->fields; field < census->fields + census->field_count; field++) {
        const char *value = value_of(served->instance, field->name);
        struct tally *tally = value != NULL ? tally_of(census, field, value) : NULL;
        field->without += value == NULL;
        if (tally != NULL) {
            tally->instances++;
            tally->counts.by_status[served->status]++;
        }
    }
    return true;
}

static int commonest_first(const struct tally *a, const struct tally *b)
{
    return a->instances == b->instances ? strcmp(a->value, b->value) : a->instances < b->instances ? 1 : -1;
}

static void add_field(struct buf *out, struct field *field, size_t instances, size_t limit)
{
    HASH_SORT(field->tallies, commonest_first);
    buf_add_text(out, "{\"name\":");
    buf_add_json_string(out, field->name);
    buf_add_text(out, ",\"values\":[");
    size_t others = instances - field->without;
    for (const struct tally *tally = field->tallies; tally != NULL && limit-- > 0; tally = tally->hh.next) {
        buf_add_text(out, tally == field->tallies ? "{\"value\":" : ",{\"value\":");
        buf_add_json_string(out, tally->value);
        describe_counts(out, &tally->counts);
        buf_add_char(out, '}');
        others -= tally->instances;
    }
    buf_printf(out, "],\"others\":%zu,\"without\":%zu}", others, field->without);
}

static void reply_census(struct http_request *request, struct census *census, size_t limit, enum err rc)
{
    struct buf body = {0};
    buf_add_text(&body, "{\"by\":[");
    for (size_t i = 0; i < census->field_count; i++) {
        buf_add_text(&body, i > 0 ? "," : "");
        add_field(&body, &census->fields[i], census->instances, limit);
    }
    buf_add_char(&body, ']');
    describe_counts(&body, &census->counts);
    buf_add_char(&body, '}');
    body.failed |= rc != ERR_OK || census->failed;
    json_reply_text(request, 200, &body);
}

static void census_free(struct census *census)
{
    for (size_t i = 0; i < census->field_count; i++) {
        struct tally *tally = census->fields[i].tallies;
        HASH_CLEAR(hh, census->fields[i].tallies);
        for (struct tally *next; tally != NULL; tally = next) {
            next = tally->hh.next;
            free(tally);
        }
    }
    free(census->names);
}

static void count(struct http_request *request, void *ctx)
{
    struct filter filter;
    struct census census = {0};
    size_t limit = VALUES_LIMIT;
    if (filter_open(&filter, request, ctx) && query_limit(request, VALUES_MAX_LIMIT, &limit) &&
        read_fields(&census, request))
        reply_census(request, &census, limit, filter_visit(&filter, "", "", count_instance, &census));
    census_free(&census);
    filter_free(&filter);
}

void api_counts(struct http_request *request, void *ctx)
{
    static const char *const known[] = {FILTER_PARAMETERS, "by", "limit", NULL};
    if (api_require_ready(request, ctx) && query_check(request, known))
        http_defer(request, HTTP_POOL_READ, count);
}
