/* A selection of everything is a copy of an index. Any other is filled once by a search, and then follows the index's
 * recent changes. Long work is done on a copy of the index, without the catalog's lock. */
#include "index.h"

#include <stdlib.h>
#include <string.h>

/* What a quick update may do, in bytes compared: some hundreds of microseconds. */
#define QUICK_WORK 300000
#define WORK_TO_MATCH 50
#define WORK_TO_PUT 500
#define WORK_TO_EXPIRE 20

/* For each chunk, its head and its place in the list. */
#define CHUNK_OVERHEAD 80

struct selection {
    struct catalog *catalog;
    struct selector selector;
    uint64_t name_bits; /* of the selector's name */
    size_t own_bytes, charged;

    struct list listed, recent;
    region_set regions; /* of the index that those two come from; 0: they must be filled again */
    uint64_t position, forgotten, expiries;
    char name[];
};

/* One update, from `index` as it was at `position`. */
struct selection_update {
    struct selection *selection;
    const struct index *index;
    uint64_t position;
    struct horizon horizon;
    int64_t work_left;
};

static void recharge(struct selection *selection)
{
    const struct snapshot *listed = &selection->listed.items, *recent = &selection->recent.items;
    struct budget *budget = selection->catalog->options.budget;
    /* A chunk that was halved keeps its room until it next grows. */
    size_t bytes = selection->own_bytes + (snapshot_length(listed) + snapshot_length(recent)) * 2 * sizeof(void *) +
                   (listed->chunk_count + recent->chunk_count) * CHUNK_OVERHEAD;
    if (bytes > selection->charged)
        budget_charge(budget, bytes - selection->charged);
    else if (bytes < selection->charged)
        budget_release(budget, selection->charged - bytes);
    selection->charged = bytes;
}

struct selection *selection_new(struct catalog *catalog, const struct selector *selector)
{
    const char *name = selector->kind != SELECT_SCOPE ? selector->name : "";
    size_t size = sizeof(struct selection) + strlen(name) + 1;
    struct selection *selection = malloc(size);
    if (selection == NULL)
        return NULL;
    *selection = (struct selection){
        .catalog = catalog,
        .selector = {selector->kind, selector->regions, scope_ref(selector->scope), selection->name},
        .name_bits = name_bits(name),
        .own_bytes = size + scope_size(selector->scope),
        .listed.chunk_limit = LISTED_CHUNK_LIMIT,
        .recent.chunk_limit = RECENT_CHUNK_LIMIT,
    };
    memcpy(selection->name, name, strlen(name) + 1);
    recharge(selection);
    return selection;
}

void selection_free(struct selection *selection)
{
    if (selection == NULL)
        return;
    list_clear(&selection->listed);
    list_clear(&selection->recent);
    scope_unref(selection->selector.scope);
    budget_release(selection->catalog->options.budget, selection->charged);
    free(selection);
}

/* ---- What is selected ---- */

static bool selects_everything(const struct selection *selection)
{
    return selection->selector.kind == SELECT_SCOPE && selection->selector.scope == NULL;
}

static bool may_select(const struct selection *selection, uint64_t bits)
{
    const struct selector *selector = &selection->selector;
    return selector->kind == SELECT_SCOPE ? scope_may_cover(selector->scope, bits)
                                          : (selection->name_bits & ~bits) == 0;
}

static bool selects(struct selection_update *update, const struct catalog_item *item)
{
    if (!may_select(update->selection, item->name_bits))
        return false;
    const struct selector *selector = &update->selection->selector;
    const struct instance *instance = item->served.instance;
    update->work_left -= WORK_TO_MATCH + (int64_t)scope_cost(selector->scope, instance);
    if (selector->kind == SELECT_SCOPE)
        return scope_covers(selector->scope, instance);
    if (selector->kind == SELECT_APPLICATION)
        return strcmp(item->key->app, selector->name) == 0;
    return vips_contain(instance->common->text[selector->kind == SELECT_VIP ? INSTANCE_VIP : INSTANCE_SECURE_VIP],
                        selector->name);
}

/* ---- Updating ---- */

typedef bool take_fn(struct selection_update *update, struct catalog_item *item);

static bool take_listed(struct selection_update *update, struct catalog_item *item)
{
    return list_put(&update->selection->listed, item);
}

static bool take_recent(struct selection_update *update, struct catalog_item *item)
{
    struct selection *selection = update->selection;
    return list_apply(&selection->listed, item) &&
           (selection->selector.kind != SELECT_SCOPE || list_record(&selection->recent, item));
}

/* The instance has left only if its present names are not selected. */
static bool take_renamed(struct selection_update *update, struct catalog_item *removal)
{
    const struct catalog_item *present = list_find(&update->index->listed, place_listed(removal->key));
    return (present != NULL && selects(update, present)) || take_recent(update, removal);
}

static enum err take_application(struct selection_update *update, const struct list *list, const char *app,
                                 uint64_t after, take_fn *take)
{
    struct snapshot_cursor at = list_seek(list, (struct place){.app = app, .id = ""});
    for (struct catalog_item *item;
         (item = snapshot_next(&list->items, &at)) != NULL && strcmp(item->key->app, app) == 0;) {
        bool wanted = item->position > after && selects(update, item);
        if ((update->work_left -= wanted ? WORK_TO_PUT : WORK_TO_MATCH) < 0)
            return ERR_TIMEOUT;
        if (wanted && !take(update, item))
            return ERR_NOMEM;
    }
    return ERR_OK;
}

static enum err take_by_search(struct selection_update *update, const struct list *list, uint64_t after, take_fn *take)
{
    for (size_t i = 0; list->items.newest > after && i < list->items.chunk_count; i++) {
        const struct catalog_chunk *chunk = list->items.chunks[i];
        if (chunk->newest <= after || !may_select(update->selection, chunk->name_bits))
            continue;
        for (size_t offset = 0; offset < chunk->count; offset++) {
            struct catalog_item *item = chunk->items[offset];
            bool wanted = item->position > after && selects(update, item);
            if ((update->work_left -= wanted ? WORK_TO_PUT : 2) < 0)
                return ERR_TIMEOUT;
            if (wanted && !take(update, item))
                return ERR_NOMEM;
        }
    }
    return ERR_OK;
}

/* Takes the selected items whose position is above `after`. Most scopes just name applications, which are looked up, so
 * that their cost does not grow with the rest of the fleet. */
static enum err take_each(struct selection_update *update, const struct list *list, uint64_t after, take_fn *take)
{
    const struct selector *selector = &update->selection->selector;
    const struct name_positions *names = update->selection->catalog->names;
    if (list->order == BY_APPLICATION && selector->kind == SELECT_APPLICATION)
        return take_application(update, list, selector->name, after, take);
    if (list->order != BY_APPLICATION || selector->kind != SELECT_SCOPE ||
        !scope_names_applications(selector->scope, names, after))
        return take_by_search(update, list, after, take);
    enum err rc = ERR_OK;
    size_t cursor = 0;
    for (const char *app; rc == ERR_OK && (app = scope_next_changed(selector->scope, names, after, &cursor)) != NULL;)
        rc = take_application(update, list, app, after, take);
    return rc;
}

/* After an error, this can be repeated from the same position. */
static enum err take_changes(struct selection_update *update, uint64_t after)
{
    enum err rc = take_each(update, &update->index->renamed, after, take_renamed);
    return rc != ERR_OK ? rc : take_each(update, &update->index->recent, after, take_recent);
}

static enum err fill(struct selection_update *update)
{
    struct selection *selection = update->selection;
    selection->regions = 0;
    list_clear(&selection->listed);
    list_clear(&selection->recent);
    enum err rc = take_each(update, &update->index->listed, 0, take_listed);
    return rc == ERR_OK && selection->selector.kind == SELECT_SCOPE ? take_changes(update, 0) : rc;
}

static bool can_follow(const struct selection *selection, const struct index *index)
{
    return selection->regions == index->regions && selection->position >= index->forgotten;
}

static bool is_current(const struct selection *selection, const struct index *index)
{
    return can_follow(selection, index) && selection->position == selection->catalog->position &&
           selection->expiries == index->expiries;
}

static enum err follow(struct selection_update *update)
{
    struct selection *selection = update->selection;
    if (selection->expiries != update->index->expiries) {
        if ((update->work_left -= WORK_TO_EXPIRE * (int64_t)snapshot_length(&selection->recent.items)) < 0)
            return ERR_TIMEOUT;
        list_expire(&selection->recent, update->horizon);
    }
    return take_changes(update, selection->position);
}

static enum err copy_all(struct selection_update *update)
{
    struct selection *selection = update->selection;
    const struct index *index = update->index;
    return list_copy(&selection->listed, &index->listed) && list_copy(&selection->recent, &index->recent) ? ERR_OK
                                                                                                          : ERR_NOMEM;
}

static enum err run_update(struct selection_update *update)
{
    struct selection *selection = update->selection;
    const struct index *index = update->index;
    enum err rc = selects_everything(selection)  ? copy_all(update)
                  : can_follow(selection, index) ? follow(update)
                                                 : fill(update);
    recharge(selection);
    if (rc != ERR_OK)
        return rc;
    selection->regions = index->regions;
    selection->position = update->position;
    selection->forgotten = index->forgotten;
    selection->expiries = index->expiries;
    return ERR_OK;
}

/* Releases the catalog's lock first. */
static enum err run_update_unlocked(struct selection_update *update)
{
    const struct index *index = update->index;
    struct index copy = {.regions = index->regions, .forgotten = index->forgotten, .expiries = index->expiries};
    bool copied = list_copy(&copy.listed, &index->listed) && list_copy(&copy.recent, &index->recent) &&
                  list_copy(&copy.renamed, &index->renamed);
    catalog_leave(update->selection->catalog);
    update->index = &copy;
    enum err rc = copied ? run_update(update) : ERR_NOMEM;
    update->index = NULL;
    index_release(&copy);
    return rc;
}

static region_set regions_to_read(const struct catalog *catalog, const struct selector *selector)
{
    if (selector->kind != SELECT_APPLICATION || selector->regions == LOCAL_ONLY)
        return selector->regions;
    for (size_t i = 0; i < catalog->region_count; i++) {
        const struct index *index = &catalog->regions[i].index;
        struct snapshot_cursor at = list_seek(&index->listed, (struct place){.app = selector->name, .id = ""});
        const struct catalog_item *item = snapshot_next(&index->listed.items, &at);
        if ((selector->regions & index->regions) != 0 && item != NULL && strcmp(item->key->app, selector->name) == 0)
            return index->regions;
    }
    return LOCAL_ONLY;
}

enum err selection_update(struct selection *selection, struct moment now, bool quick, struct selected *selected)
{
    struct catalog *catalog = selection->catalog;
    enum err rc = catalog_enter(catalog, now, quick);
    if (rc != ERR_OK)
        return rc;
    const struct index *index = index_of(catalog, regions_to_read(catalog, &selection->selector), quick);
    struct selection_update update = {selection, index, catalog->position, catalog->horizon,
                                      quick ? QUICK_WORK : INT64_MAX};
    if (index != NULL && !quick) {
        rc = run_update_unlocked(&update);
    } else {
        if (index == NULL)
            rc = quick ? ERR_TIMEOUT : ERR_NOMEM;
        else if (!is_current(selection, index))
            rc = run_update(&update);
        catalog_leave(catalog);
    }
    *selected = (struct selected){&selection->listed.items, &selection->recent.items, selection->position,
                                  selection->forgotten, selection->expiries};
    return rc;
}
