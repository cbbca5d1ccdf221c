#include "regions.h"

#include <strings.h>

#include "muster/base/text.h"

static bool blend_has(const struct blend *blend, size_t source)
{
    return (blend->sources >> source & 1) != 0;
}

static void blend_drop(struct blend *blend)
{
    if (blend->sources != 0)
        index_release(&blend->index);
    blend->sources = 0;
}

/* An instance that a removal uncovers is news to clients, however old it is. */
static bool blend_uncover(struct blend *blend, const struct entry *hidden, mono_ms time)
{
    struct entry *entry = entry_new(&hidden->served, time);
    bool done = entry != NULL && index_change(&blend->index, entry);
    entry_unref(entry);
    return done;
}

static bool blend_follow(const struct catalog *catalog, struct blend *blend, size_t source, struct entry *change)
{
    for (size_t i = 0; i < catalog->source_count; i++) {
        const struct list *all = &catalog->sources[i].index.all;
        const struct entry *winner = blend_has(blend, i) ? list_find(all, place_listed(change->key)) : NULL;
        if (winner == change)
            break;
        if (winner != NULL)
            return i < source || blend_uncover(blend, winner, change->changed_at);
    }
    return index_change(&blend->index, change);
}

static bool blend_add_listing(struct blend *blend, const struct list *all)
{
    struct position position = {0};
    for (struct entry *entry; (entry = list_next(all, &position)) != NULL;) {
        if (list_find(&blend->index.all, place_of(entry)) == NULL && !index_set(&blend->index, entry))
            return false;
    }
    return true;
}

/* A new blend needs a past, since its first client may have its listing from another node. */
static bool blend_add_delta(const struct catalog *catalog, struct blend *blend, size_t source)
{
    struct position position = {0};
    for (struct entry *change; (change = list_next(&catalog->sources[source].index.delta, &position)) != NULL;) {
        const struct entry *known = index_last_change(&blend->index, change->key);
        if ((known == NULL || known->changed_at < change->changed_at) && !blend_follow(catalog, blend, source, change))
            return false;
    }
    return true;
}

static bool blend_fill(struct catalog *catalog, struct blend *blend, source_set sources)
{
    blend_drop(blend);
    blend->sources = sources;
    index_init(&blend->index, &catalog->cache);
    bool ok = true;
    for (size_t i = 0; ok && i < catalog->source_count; i++)
        ok = !blend_has(blend, i) || blend_add_listing(blend, &catalog->sources[i].index.all);
    for (size_t i = 0; ok && i < catalog->source_count; i++)
        ok = !blend_has(blend, i) || blend_add_delta(catalog, blend, i);
    if (!ok)
        blend_drop(blend);
    return ok;
}

/* The blend of these sources, or else the one that will be missed least. */
static struct blend *blend_seek(struct catalog *catalog, source_set sources)
{
    struct blend *spare = catalog->blends;
    for (struct blend *blend = catalog->blends; blend < catalog->blends + MAX_BLENDS; blend++) {
        if (blend->sources == sources)
            return blend;
        if (spare->sources != 0 && (blend->sources == 0 || blend->used_at < spare->used_at))
            spare = blend;
    }
    return spare;
}

/* Unknown names are ignored, as in Eureka. */
static source_set sources_named(const struct catalog *catalog, const char *names)
{
    source_set sources = LOCAL_ONLY;
    while (*(names += strspn(names, ", ")) != '\0') {
        size_t len = strcspn(names, ", ");
        for (size_t i = 1; i < catalog->source_count; i++) {
            const char *name = catalog->sources[i].region.name;
            if (strncasecmp(name, names, len) == 0 && name[len] == '\0')
                sources |= (source_set)1 << i;
        }
        names += len;
    }
    return sources;
}

static source_set sources_seen(const struct catalog *catalog, const struct view_query *query)
{
    if ((query->kind == VIEW_ALL || query->kind == VIEW_DELTA) && !text_is_empty(query->regions))
        return sources_named(catalog, query->regions);
    return catalog->fallback ? ((source_set)1 << catalog->source_count) - 1 : LOCAL_ONLY;
}

static struct index *first_with_application(struct catalog *catalog, const char *app)
{
    for (size_t i = 0; i < catalog->source_count; i++) {
        if (index_list(&catalog->sources[i].index, VIEW_APPLICATION, app) != NULL)
            return &catalog->sources[i].index;
    }
    return &catalog->sources[0].index;
}

struct index *regions_choose(struct catalog *catalog, const struct view_query *query, mono_ms now, bool hurried)
{
    source_set sources = sources_seen(catalog, query);
    if (sources == LOCAL_ONLY)
        return &catalog->sources[0].index;
    if (query->kind == VIEW_APPLICATION)
        return first_with_application(catalog, query->name);
    struct blend *blend = blend_seek(catalog, sources);
    if (blend->sources != sources && (hurried || !blend_fill(catalog, blend, sources)))
        return NULL;
    blend->used_at = now;
    return &blend->index;
}

void regions_follow(struct catalog *catalog, const struct source *source, struct entry *change)
{
    size_t number = (size_t)(source - catalog->sources);
    for (struct blend *blend = catalog->blends; blend < catalog->blends + MAX_BLENDS; blend++) {
        if (blend_has(blend, number) && !blend_follow(catalog, blend, number, change))
            blend_drop(blend);
    }
}

void regions_drop_blends(struct catalog *catalog, mono_ms unused_since)
{
    for (struct blend *blend = catalog->blends; blend < catalog->blends + MAX_BLENDS; blend++) {
        if (blend->used_at <= unused_since)
            blend_drop(blend);
    }
}
