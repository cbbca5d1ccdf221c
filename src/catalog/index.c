#include "index.h"

#include <string.h>
#include <sys/param.h>

#include "muster/base/text.h"

void index_init(struct index *index, const struct catalog *catalog, region_set regions)
{
    struct budget *budget = catalog->options.budget;
    *index = (struct index){
        .regions = regions,
        .listed = {.chunk_limit = LISTED_CHUNK_LIMIT, .budget = budget},
        .recent = {.chunk_limit = RECENT_CHUNK_LIMIT, .budget = budget},
        .renamed = {.order = BY_POSITION, .chunk_limit = RECENT_CHUNK_LIMIT, .budget = budget},
    };
}

void index_release(struct index *index)
{
    list_clear(&index->listed);
    list_clear(&index->recent);
    list_clear(&index->renamed);
    index->regions = 0;
}

struct catalog_item *index_new_item(struct catalog *catalog, const struct served *served, mono_ms changed_at)
{
    struct catalog_item *item = item_new(served, catalog->position + 1, changed_at);
    if (item == NULL)
        return NULL;
    name_positions_note(catalog->names, served->instance, ++catalog->position);
    if (item_is_removal(item))
        item->removal_mark = catalog->removed_bytes += served->instance->size;
    return item;
}

static struct catalog_item *last_change(const struct index *index, const struct key *key)
{
    struct catalog_item *item = list_find(&index->recent, place_listed(key));
    return item != NULL ? item : list_find(&index->recent, place_removed(key));
}

/* ---- One index ---- */

static bool field_differs(const struct catalog_item *a, const struct catalog_item *b, enum instance_text field)
{
    const char *one = a->served.instance->common->text[field], *other = b->served.instance->common->text[field];
    return strcmp(one != NULL ? one : "", other != NULL ? other : "") != 0;
}

/* `old` may be NULL. */
static bool note_renaming(struct catalog *catalog, struct index *index, struct catalog_item *old,
                          const struct catalog_item *change)
{
    if (old == NULL || !(field_differs(old, change, INSTANCE_VIP) || field_differs(old, change, INSTANCE_SECURE_VIP)))
        return true;
    if (item_is_removal(old))
        return list_put(&index->renamed, old);
    struct served last = old->served;
    last.action = ACTION_DELETED;
    last.evicted_at = catalog->now.wall;
    struct catalog_item *removal = index_new_item(catalog, &last, change->changed_at);
    bool noted = removal != NULL && list_put(&index->renamed, removal);
    item_unref(removal);
    waiters_wake(catalog->waiters, last.instance);
    return noted;
}

/* Each step can be repeated. */
static bool index_change(struct catalog *catalog, struct index *index, struct catalog_item *change)
{
    struct catalog_item *old = list_find(&index->listed, place_listed(change->key));
    if (old == NULL)
        old = list_find(&index->recent, place_removed(change->key));
    waiters_wake(catalog->waiters, change->served.instance);
    return note_renaming(catalog, index, old, change) && list_record(&index->recent, change) &&
           list_apply(&index->listed, change);
}

static void expire_one(struct index *index, struct horizon horizon)
{
    uint64_t recent = list_expire(&index->recent, horizon), renamed = list_expire(&index->renamed, horizon);
    index->forgotten = MAX(index->forgotten, MAX(recent, renamed));
    index->expiries += recent > 0 || renamed > 0;
}

void index_expire(struct catalog *catalog, mono_ms now)
{
    catalog->horizon.changed_at = now - catalog->options.retention;
    for (size_t i = 0; i < catalog->region_count; i++)
        expire_one(&catalog->regions[i].index, catalog->horizon);
    for (size_t i = 0; i < MAX_MERGED; i++)
        expire_one(&catalog->merged[i], catalog->horizon);
}

/* ---- Merged indexes ---- */

static bool includes(const struct index *merged, const struct region_index *region)
{
    return (merged->regions & region->index.regions) != 0;
}

/* For a change that its region's own index already shows. */
static bool merge_change(struct index *merged, const struct region_index *region, struct catalog_item *change)
{
    struct catalog *catalog = region->catalog;
    const struct region_index *first = catalog->regions, *end = first + catalog->region_count;
    const struct catalog_item *winner = NULL;
    while (first < end &&
           (!includes(merged, first) || (winner = list_find(&first->index.listed, place_listed(change->key))) == NULL))
        first++;
    if (winner == NULL || winner == change)
        return index_change(catalog, merged, change);
    if (first < region)
        return true;
    /* An instance that a removal uncovers is news to readers, however old it is. */
    struct catalog_item *uncovered = index_new_item(catalog, &winner->served, change->changed_at);
    bool done = uncovered != NULL && index_change(catalog, merged, uncovered);
    item_unref(uncovered);
    return done;
}

/* Each step below is done for all regions before the next. */
typedef bool merge_step(struct index *merged, const struct region_index *region);

static bool merge_listed(struct index *merged, const struct region_index *region)
{
    struct snapshot_cursor at = {0};
    for (struct catalog_item *item; (item = snapshot_next(&region->index.listed.items, &at)) != NULL;)
        if (list_find(&merged->listed, place_listed(item->key)) == NULL && !list_put(&merged->listed, item))
            return false;
    return true;
}

/* Fills in a new index's recent changes, since its first reader may have got its listing from another node. */
static bool merge_recent(struct index *merged, const struct region_index *region)
{
    struct snapshot_cursor at = {0};
    for (struct catalog_item *change; (change = snapshot_next(&region->index.recent.items, &at)) != NULL;) {
        const struct catalog_item *known = last_change(merged, change->key);
        if ((known == NULL || known->changed_at < change->changed_at) && !merge_change(merged, region, change))
            return false;
    }
    return true;
}

/* That reader may have an instance as any region had it. */
static bool merge_renamed(struct index *merged, const struct region_index *region)
{
    const struct index *own = &region->index;
    struct snapshot_cursor at = {0};
    bool ok = true;
    for (struct catalog_item *item; ok && (item = snapshot_next(&own->renamed.items, &at)) != NULL;)
        ok = list_put(&merged->renamed, item);
    at = (struct snapshot_cursor){0};
    for (const struct catalog_item *change; ok && (change = snapshot_next(&merged->recent.items, &at)) != NULL;)
        ok = note_renaming(region->catalog, merged, list_find(&own->listed, place_listed(change->key)), change) &&
             note_renaming(region->catalog, merged, list_find(&own->recent, place_removed(change->key)), change);
    return ok;
}

static bool merge_regions(struct catalog *catalog, struct index *merged, region_set regions)
{
    static merge_step *const steps[] = {merge_listed, merge_recent, merge_renamed};
    index_release(merged);
    index_init(merged, catalog, regions);
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        for (size_t i = 0; i < catalog->region_count; i++) {
            if (includes(merged, &catalog->regions[i]) && !steps[step](merged, &catalog->regions[i])) {
                index_release(merged);
                return false;
            }
        }
    }
    merged->forgotten = ++catalog->position; /* its past is only a reconstruction */
    return true;
}

struct index *index_of(struct catalog *catalog, region_set regions, bool quick)
{
    if ((regions & (regions - 1)) == 0)
        return &catalog->regions[__builtin_ctzll(regions)].index;
    struct index *chosen = catalog->merged;
    for (struct index *index = chosen; index < catalog->merged + MAX_MERGED && chosen->regions != regions; index++) {
        if (index->regions == regions ||
            (chosen->regions != 0 && (index->regions == 0 || index->used_at < chosen->used_at)))
            chosen = index;
    }
    if (chosen->regions != regions && (quick || !merge_regions(catalog, chosen, regions)))
        return NULL;
    chosen->used_at = catalog->now.mono;
    return chosen;
}

/* ---- Changes ---- */

bool index_take(struct region_index *region, struct catalog_item *change)
{
    struct catalog *catalog = region->catalog;
    if (!index_change(catalog, &region->index, change) || !list_apply(&region->by_id, change))
        return false;
    for (struct index *merged = catalog->merged; merged < catalog->merged + MAX_MERGED; merged++) {
        if (includes(merged, region) && !merge_change(merged, region, change))
            index_release(merged); /* the next read makes it again */
    }
    /* A quarter of the allowance goes at a time, since it takes a pass over all recent changes. */
    size_t most = catalog->options.max_removed_bytes;
    if (catalog->removed_bytes - catalog->horizon.removal_mark > most) {
        catalog->horizon.removal_mark = catalog->removed_bytes - most / 4 * 3;
        index_expire(catalog, catalog->now.mono);
    }
    return true;
}
