#include "index.h"

#include <stdlib.h>

#include "muster/base/hash.h"

/* Chunks fill to about two thirds of these. The delta changes all the time, so it pays in size for cheaper changes. */
#define LISTING_CHUNK_LIMIT 150
#define DELTA_CHUNK_LIMIT 60

/* The instances of one application or VIP. It exists for as long as it has any. */
struct group {
    UT_hash_handle hh;
    struct list list;
    char name[];
};

/* Not terminated, since a VIP is one item of a longer text. */
struct name {
    const char *text;
    size_t len;
};

static void index_touch(struct index *index, struct list *list)
{
    list->version = ++index->cache->version;
}

static bool index_put(struct index *index, struct list *list, struct entry *entry)
{
    index_touch(index, list);
    return list_put(list, entry);
}

static bool index_remove(struct index *index, struct list *list, const struct key *key)
{
    index_touch(index, list);
    return list_remove(list, place_listed(key));
}

static void index_clear(struct index *index, struct list *list)
{
    cache_forget(index->cache, list);
    list_clear(list);
}

static struct group *group_find(struct group *table, struct name name)
{
    struct group *group;
    HASH_FIND(hh, table, name.text, name.len, group);
    return group;
}

static struct group *group_add(struct group **table, struct name name)
{
    struct group *group = malloc(sizeof *group + name.len);
    if (group == NULL)
        return NULL;
    *group = (struct group){.list.chunk_limit = LISTING_CHUNK_LIMIT};
    memcpy(group->name, name.text, name.len);
    HASH_ADD_KEYPTR(hh, *table, group->name, name.len, group);
    if (HASH_ADDED(hh, group))
        return group;
    free(group);
    return NULL;
}

static void group_free(struct index *index, struct group *group)
{
    index_clear(index, &group->list);
    free(group);
}

static void groups_free(struct index *index, struct group **table)
{
    struct group *group = *table;
    HASH_CLEAR(hh, *table);
    for (struct group *next; group != NULL; group = next) {
        next = group->hh.next;
        group_free(index, group);
    }
}

typedef bool group_fn(struct index *index, struct group **table, struct name name, struct entry *entry);

static bool group_join(struct index *index, struct group **table, struct name name, struct entry *entry)
{
    struct group *group = group_find(*table, name);
    if (group == NULL)
        group = group_add(table, name);
    return group != NULL && index_put(index, &group->list, entry);
}

/* Leaves a newer entry for the same instance where it is. */
static bool group_leave(struct index *index, struct group **table, struct name name, struct entry *entry)
{
    struct group *group = group_find(*table, name);
    if (group == NULL || list_find(&group->list, place_of(entry)) != entry)
        return true;
    if (!index_remove(index, &group->list, entry->key))
        return false;
    if (group->list.chunk_count == 0) {
        HASH_DEL(*table, group);
        group_free(index, group);
    }
    return true;
}

/* Items are separated by commas and, as in Eureka, not trimmed. */
static bool each_vip(struct index *index, struct group **table, const char *vips, struct entry *entry, group_fn *apply)
{
    for (int i = 0; vips != NULL && i < VIEW_MAX_VIPS; i++) {
        struct name name = {vips, strcspn(vips, ",")};
        if (name.len > 0 && !apply(index, table, name, entry))
            return false;
        vips = vips[name.len] == ',' ? vips + name.len + 1 : NULL;
    }
    return true;
}

static bool each_group(struct index *index, struct entry *entry, group_fn *apply)
{
    const char *const *text = entry->served.instance->fields.text;
    return apply(index, &index->applications, (struct name){entry->key->app, strlen(entry->key->app)}, entry) &&
           each_vip(index, &index->vips, text[INSTANCE_VIP], entry, apply) &&
           each_vip(index, &index->secure_vips, text[INSTANCE_SECURE_VIP], entry, apply);
}

void index_init(struct index *index, struct cache *cache)
{
    *index = (struct index){
        .cache = cache,
        .all.chunk_limit = LISTING_CHUNK_LIMIT,
        .by_id = {.chunk_limit = LISTING_CHUNK_LIMIT, .by_id = true},
        .delta.chunk_limit = DELTA_CHUNK_LIMIT,
    };
    index_touch(index, &index->all);
    index_touch(index, &index->delta);
    index_touch(index, &index->nothing);
}

void index_release(struct index *index)
{
    groups_free(index, &index->applications);
    groups_free(index, &index->vips);
    groups_free(index, &index->secure_vips);
    index_clear(index, &index->all);
    index_clear(index, &index->by_id);
    index_clear(index, &index->delta);
    index_clear(index, &index->nothing);
}

/* Each step can be repeated, and `all` changes last, so a second attempt still finds the old entry. */
bool index_set(struct index *index, struct entry *entry)
{
    struct entry *old = list_find(&index->all, place_listed(entry->key));
    if (old == entry)
        return true;
    if (entry_is_removal(entry))
        return old == NULL || (each_group(index, old, group_leave) && index_remove(index, &index->by_id, entry->key) &&
                               index_remove(index, &index->all, entry->key));
    return each_group(index, entry, group_join) && (old == NULL || each_group(index, old, group_leave)) &&
           index_put(index, &index->by_id, entry) && index_put(index, &index->all, entry);
}

bool index_change(struct index *index, struct entry *entry)
{
    struct place opposite = place_of(entry);
    opposite.removal = !opposite.removal;
    return index_put(index, &index->delta, entry) && list_remove(&index->delta, opposite) && index_set(index, entry);
}

struct entry *index_last_change(const struct index *index, const struct key *key)
{
    struct entry *entry = list_find(&index->delta, place_listed(key));
    return entry != NULL ? entry : list_find(&index->delta, (struct place){key->app, key->id, .removal = true});
}

static bool entry_is_past(const void *ctx, const struct entry *entry)
{
    const struct horizon *horizon = ctx;
    return entry->changed_at <= horizon->changed_at ||
           (entry_is_removal(entry) && entry->removal_mark <= horizon->removal_mark);
}

void index_expire(struct index *index, const struct horizon *horizon)
{
    if (list_prune(&index->delta, entry_is_past, horizon))
        index_touch(index, &index->delta);
}

static struct list *groups_list(struct group *table, const char *name, struct list *otherwise)
{
    struct group *group = group_find(table, (struct name){name, strlen(name)});
    return group != NULL ? &group->list : otherwise;
}

struct list *index_list(struct index *index, enum view_kind kind, const char *name)
{
    switch (kind) {
    case VIEW_ALL:
        return &index->all;
    case VIEW_DELTA:
        return &index->delta;
    case VIEW_APPLICATION:
        return groups_list(index->applications, name, NULL);
    case VIEW_VIP:
        return groups_list(index->vips, name, &index->nothing);
    case VIEW_SECURE_VIP:
        return groups_list(index->secure_vips, name, &index->nothing);
    }
    return NULL;
}
