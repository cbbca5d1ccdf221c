/* The reads that render nothing. */
#include "state.h"

#define SLICE 64

/* Holds the lock afterwards only if it answers true. */
static bool view_enter(struct view *view, struct moment now)
{
    pthread_mutex_lock(&view->lock);
    if (catalog_follow(&view->catalog, now, false) == ERR_OK)
        return true;
    pthread_mutex_unlock(&view->lock);
    return false;
}

static const struct entry *list_first_from(const struct list *list, struct place place)
{
    struct position position = list_seek(list, place);
    return list_next(list, &position);
}

static struct key *entry_key_ref(const struct entry *entry)
{
    return key_ref(entry->served.instance->key);
}

enum err view_find_key(struct view *view, const char *id, struct moment now, struct key **key)
{
    if (!view_enter(view, now))
        return ERR_NOMEM;
    *key = NULL;
    for (size_t i = 0; *key == NULL && i < view->catalog.source_count; i++) {
        const struct entry *entry =
            list_first_from(&view->catalog.sources[i].index.by_id, (struct place){"", id, false});
        if (entry != NULL && strcmp(entry->key->id, id) == 0)
            *key = entry_key_ref(entry);
    }
    pthread_mutex_unlock(&view->lock);
    return *key != NULL ? ERR_OK : ERR_NOT_FOUND;
}

enum err view_get_remote(struct view *view, const char *app, const char *id, struct moment now, struct served *served)
{
    enum err err = ERR_NOT_FOUND;
    for (size_t i = 1; err == ERR_NOT_FOUND && i < view->catalog.source_count; i++) {
        const struct source *source = &view->catalog.sources[i];
        if (source_allows(source, app))
            err = registry_get(source->region.registry, app, id, now, served, NULL);
    }
    return err;
}

enum err view_count(struct view *view, struct moment now, struct view_counts *counts)
{
    if (!view_enter(view, now))
        return ERR_NOMEM;
    *counts = view_local(view)->all.counts;
    pthread_mutex_unlock(&view->lock);
    return ERR_OK;
}

/* Replaces `*key` with one from the application that follows its own, or with NULL at the end. */
static enum err view_next_application(struct view *view, struct moment now, struct key **key,
                                      struct view_counts *counts)
{
    struct key *previous = *key;
    *key = NULL;
    bool entered = view_enter(view, now);
    if (entered) {
        /* Removals come last in an application, and a listing has none. */
        struct place beyond = {previous != NULL ? previous->app : "", "", .removal = previous != NULL};
        const struct entry *entry = list_first_from(&view_local(view)->all, beyond);
        if (entry != NULL) {
            *key = entry_key_ref(entry);
            *counts = index_list(view_local(view), VIEW_APPLICATION, entry->key->app)->counts;
        }
        pthread_mutex_unlock(&view->lock);
    }
    key_unref(previous);
    return entered ? ERR_OK : ERR_NOMEM;
}

enum err view_visit_applications(struct view *view, struct moment now, view_application_fn *visit, void *ctx)
{
    struct key *key = NULL;
    struct view_counts counts;
    enum err err;
    while ((err = view_next_application(view, now, &key, &counts)) == ERR_OK && key != NULL)
        visit(ctx, key->app, &counts);
    return err;
}

static size_t list_copy_after(const struct list *list, struct place after, struct served slice[SLICE])
{
    struct position position = list_seek(list, after);
    if (list_find(list, after) != NULL)
        list_next(list, &position);
    size_t count = 0;
    for (const struct entry *entry; count < SLICE && (entry = list_next(list, &position)) != NULL;)
        slice[count++] = served_copy(&entry->served);
    return count;
}

/* Releases the slice. Answers the key to go on from, or NULL if the visit is over. */
static struct key *slice_visit(struct served *slice, size_t count, view_instance_fn *visit, void *ctx)
{
    bool wanted = true;
    for (size_t i = 0; wanted && i < count; i++)
        wanted = visit(ctx, &slice[i]);
    struct key *last = wanted && count == SLICE ? key_ref(slice[count - 1].instance->key) : NULL;
    for (size_t i = 0; i < count; i++)
        served_release(&slice[i]);
    return last;
}

enum err view_visit_instances(struct view *view, const char *app, const char *id, struct moment now,
                              view_instance_fn *visit, void *ctx)
{
    struct key *last = NULL;
    while (view_enter(view, now)) {
        struct served slice[SLICE];
        struct place after = last != NULL ? place_listed(last) : (struct place){app, id, false};
        size_t count = list_copy_after(&view_local(view)->all, after, slice);
        pthread_mutex_unlock(&view->lock);
        key_unref(last);
        if ((last = slice_visit(slice, count, visit, ctx)) == NULL)
            return ERR_OK;
    }
    key_unref(last);
    return ERR_NOMEM;
}
