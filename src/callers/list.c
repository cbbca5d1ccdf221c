/* The callers of all nodes, a page at a time, in order of id. */
#include "describe.h"

#include <stdlib.h>

/* Enough of an application's instances to know its VIPs, however large it is. */
#define MAX_SAMPLES 16

struct caller_page {
    struct callers *callers;
    mono_ms now;
    const char *app;
    uint64_t after;
    size_t limit;
    struct instance *samples[MAX_SAMPLES]; /* of `app`, with different VIPs */
    json_t *found;
    bool failed;
};

static bool same_text(const char *a, const char *b)
{
    return strcmp(a != NULL ? a : "", b != NULL ? b : "") == 0;
}

static void take_sample(void *ctx, const struct served *served, const struct lease *lease)
{
    (void)lease;
    struct caller_page *page = ctx;
    const char *const *text = served->instance->common->text;
    for (size_t i = 0; i < MAX_SAMPLES && strcmp(served->instance->key->app, page->app) == 0; i++) {
        if (page->samples[i] == NULL)
            page->samples[i] = instance_ref(served->instance);
        const char *const *known = page->samples[i]->common->text;
        if (same_text(known[INSTANCE_VIP], text[INSTANCE_VIP]) &&
            same_text(known[INSTANCE_SECURE_VIP], text[INSTANCE_SECURE_VIP]))
            return;
    }
}

static bool sees_app(const struct caller_page *page, const struct caller *caller)
{
    bool sees = page->app == NULL || caller_reads_application(caller, page->app);
    bool by_vip = caller->protocol == PROTOCOL_EUREKA;
    for (size_t i = 0; !sees && by_vip && i < MAX_SAMPLES && page->samples[i] != NULL; i++)
        sees = scope_covers(caller->scope, page->samples[i]);
    return sees;
}

static void collect(void *ctx, struct caller *caller)
{
    struct caller_page *page = ctx;
    if (caller->id > page->after && page->now < caller_forgotten_at(page->callers, caller) && sees_app(page, caller))
        page->failed |= json_array_append_new(page->found, describe_caller(page->callers, caller)) != 0;
}

/* Shards are in order of id, so the rest have only later ones. */
static bool wants_more(void *ctx)
{
    const struct caller_page *page = ctx;
    return json_array_size(page->found) <= page->limit;
}

/* By id; of one caller on several nodes, the place where it was last comes first. */
static int compare_callers(const void *a, const void *b)
{
    const json_t *x = *(json_t *const *)a, *y = *(json_t *const *)b;
    uint64_t x_id = id_from_json(json_object_get(x, "id")), y_id = id_from_json(json_object_get(y, "id"));
    json_int_t x_count = number_at(x, "count"), y_count = number_at(y, "count");
    return x_id != y_id ? (x_id > y_id) - (x_id < y_id) : (x_count < y_count) - (x_count > y_count);
}

/* The first `most` different callers. Releases `callers`. NULL means out of memory. */
static json_t *first_in_order(json_t *callers, size_t most)
{
    size_t count = json_array_size(callers);
    json_t **items = calloc(count + 1, sizeof *items), *first = items != NULL && callers != NULL ? json_array() : NULL;
    for (size_t i = 0; first != NULL && i < count; i++)
        items[i] = json_array_get(callers, i);
    if (first != NULL)
        qsort(items, count, sizeof *items, compare_callers);
    for (size_t i = 0; first != NULL && i < count && json_array_size(first) < most; i++) {
        bool repeated = i > 0 && json_equal(json_object_get(items[i], "id"), json_object_get(items[i - 1], "id"));
        if (!repeated && json_array_append(first, items[i]) != 0) {
            json_decref(first);
            first = NULL;
        }
    }
    free(items);
    json_decref(callers);
    return first;
}

/* One caller more than the limit shows that another page follows. */
enum err callers_answer_list(struct callers *callers, json_t *question, json_t **answer, struct errmsg *why)
{
    json_int_t limit = number_at(question, "limit");
    if (limit < 1 || limit > CALLERS_MAX_PAGE)
        return err_set(why, ERR_INVALID, "limit must be from 1 to %d", CALLERS_MAX_PAGE);
    struct caller_page page = {.callers = callers,
                               .now = callers_now(callers).mono,
                               .app = json_string_value(json_object_get(question, "app")),
                               .after = id_from_json(json_object_get(question, "after")),
                               .limit = (size_t)limit,
                               .found = json_array()};
    if (page.app != NULL)
        registry_visit(callers->options.registry, callers_now(callers), take_sample, &page);
    callers_walk(callers, (unsigned)(page.after >> 56), collect, wants_more, &page);
    for (size_t i = 0; i < MAX_SAMPLES; i++)
        instance_unref(page.samples[i]);

    json_t *found = first_in_order(page.found, page.limit + 1);
    *answer =
        !page.failed && found != NULL && name_callers(callers, found) ? json_pack("{sO}", "callers", found) : NULL;
    json_decref(found);
    return *answer != NULL ? ERR_OK : err_nomem(why);
}

enum err callers_ask_list(struct callers *callers, const struct callers_filter *filter, struct survey *survey)
{
    return survey_open(survey, callers, PEER_PATH_CALLERS,
                       json_pack("{ss* so sI}", "app", filter->app, "after", id_to_json(filter->after), "limit",
                                 (json_int_t)filter->limit));
}

json_t *callers_conclude_list(struct callers *callers, struct survey *survey)
{
    json_t *own;
    if (callers_answer_list(callers, survey->question, &own, NULL) != ERR_OK)
        return NULL;
    json_t *all = json_incref(json_object_get(own, "callers")), *unreachable = json_array();
    json_decref(own);

    size_t count, limit = (size_t)number_at(survey->question, "limit");
    const struct peer_query_answer *answers = peer_query_answers(survey->query, &count);
    bool failed = false;
    for (size_t i = 0; i < count; i++) {
        json_t *answer = survey_parse(&answers[i]);
        if (json_array_extend(all, json_object_get(answer, "callers")) != 0)
            failed |= json_array_append_new(unreachable, json_string(answers[i].url)) != 0;
        json_decref(answer);
    }

    all = first_in_order(all, limit + 1);
    bool more = json_array_remove(all, limit) == 0;
    for (size_t i = 0; i < json_array_size(all); i++)
        json_object_del(json_array_get(all, i), "count");
    json_t *next = more ? json_object_get(json_array_get(all, limit - 1), "id") : NULL;
    json_t *page = failed ? NULL : json_pack("{sO sO? sO}", "callers", all, "next", next, "unreachable", unreachable);
    json_decref(all);
    json_decref(unreachable);
    return page;
}
