#include "muster/registry/key.h"

#include <stdlib.h>
#include <string.h>

#include "muster/base/hash.h"

struct key *key_new(const char *app, const char *id)
{
    size_t app_size = strlen(app) + 1, id_size = strlen(id) + 1;
    struct key *key = malloc(offsetof(struct key, app) + app_size + id_size);
    if (key == NULL)
        return NULL;
    atomic_init(&key->refs, 1);
    key->kind = key_kind_of(app);
    key->size = (uint32_t)(app_size + id_size);
    memcpy(key->app, app, app_size);
    key->id = memcpy(key->app + app_size, id, id_size);
    key->digest = hash_stable(key->app, key->size);
    return key;
}

bool key_equal(const struct key *a, const struct key *b)
{
    return a->size == b->size && memcmp(a->app, b->app, a->size) == 0;
}

struct key *key_ref(struct key *key)
{
    atomic_fetch_add(&key->refs, 1);
    return key;
}

void key_unref(struct key *key)
{
    if (key != NULL && atomic_fetch_sub(&key->refs, 1) == 1)
        free(key);
}
