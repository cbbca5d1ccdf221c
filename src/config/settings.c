#include "muster/config/settings.h"

#include "bind.h"
#include "load.h"

enum err settings_load(const struct settings_input *input, struct settings **settings, struct errmsg *why)
{
    struct config_load load;
    enum err rc = load_run(&load, input);
    if (rc == ERR_OK) {
        *settings = load.settings;
        load.settings = NULL;
    } else if (rc == ERR_NOMEM) {
        rc = err_nomem(why);
    } else {
        err_write(why, "%s%s", load.problems.items[0],
                  load.problems.count > 1 ? " (--check-config lists the other problems)" : "");
    }
    load_free(&load);
    return rc;
}

void settings_free(struct settings *settings)
{
    bound_settings_free(settings);
}

bool settings_given(const struct settings *settings, const void *field)
{
    for (enum row_id id = 0; id < ROW_COUNT; id++)
        if ((const char *)settings + rows[id].offset == field)
            return row_property(settings, id) != NULL;
    return false;
}

/* One path may be part of another, so the longest counts. */
void settings_blame_path(const struct settings *settings, struct errmsg *why)
{
    const struct binding *blamed = NULL;
    for (enum row_id id = 0; id < ROW_COUNT; id++) {
        const struct binding *each = rows[id].type == TYPE_FILE ? settings->store->bindings[id] : NULL;
        if (each != NULL && !rows[id].is_map && id != ROW_state_dir && strstr(why->text, each->exact) != NULL &&
            strlen(each->exact) > (blamed != NULL ? strlen(blamed->exact) : 0))
            blamed = each;
    }
    struct arena scratch = {0};
    if (blamed != NULL)
        err_write(why, "%s: %s", property_place(&scratch, blamed->property), why->text);
    arena_free(&scratch);
}

static bool bindings_include(const struct binding *whole, const struct binding *part)
{
    for (; part != NULL; part = part->next) {
        const struct binding *same = whole;
        while (same != NULL && strcmp(same->name, part->name) != 0)
            same = same->next;
        if (same == NULL || strcmp(same->exact, part->exact) != 0)
            return false;
    }
    return true;
}

size_t settings_need_restart(const struct settings *running, const struct settings *fresh,
                             void (*fn)(void *ctx, const char *name), void *ctx)
{
    size_t count = 0;
    for (enum row_id id = 0; id < ROW_COUNT; id++) {
        const struct binding *before = running->store->bindings[id], *after = fresh->store->bindings[id];
        if (rows[id].reloadable || rows[id].ignored)
            continue;
        if (!bindings_include(before, after) || !bindings_include(after, before)) {
            fn(ctx, rows[id].name);
            count++;
        }
    }
    return count;
}

struct text_list settings_peer_urls(const struct settings *settings)
{
    return settings->store->peer_urls;
}

const struct setting_pair *setting_map_find(const struct setting_map *map, const char *key)
{
    return map_find(map, key);
}
