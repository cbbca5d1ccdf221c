#include "password_use.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "muster/base/hash.h"
#include "muster/base/text.h"

struct known_caller {
    struct login_caller caller;
    struct known_caller *prev, *next;
    UT_hash_handle hh;
};

struct password_use {
    atomic_size_t refs;
    wall_ms since;

    pthread_mutex_t lock; /* guards the rest */
    wall_ms last_used;
    bool crowded;
    struct known_caller *by_identity, *latest_first;
};

struct password_use *password_use_new(wall_ms now)
{
    struct password_use *use = malloc(sizeof *use);
    if (use != NULL)
        *use = (struct password_use){.refs = 1, .since = now, .lock = PTHREAD_MUTEX_INITIALIZER};
    return use;
}

struct password_use *password_use_ref(struct password_use *use)
{
    use->refs++;
    return use;
}

void password_use_unref(struct password_use *use)
{
    if (use == NULL || --use->refs > 0)
        return;
    HASH_CLEAR(hh, use->by_identity);
    for (struct known_caller *known = use->latest_first, *next; known != NULL; known = next) {
        next = known->next;
        free(known);
    }
    pthread_mutex_destroy(&use->lock);
    free(use);
}

/* A place that is in neither the table nor the list. NULL means out of memory. */
static struct known_caller *make_room(struct password_use *use)
{
    if (HASH_COUNT(use->by_identity) < LOGIN_MAX_CALLERS)
        return malloc(sizeof(struct known_caller));
    struct known_caller *oldest = use->latest_first->prev;
    HASH_DELETE(hh, use->by_identity, oldest);
    DL_DELETE(use->latest_first, oldest);
    use->crowded = true;
    return oldest;
}

static struct known_caller *add_caller(struct password_use *use, const struct login_caller *caller)
{
    struct known_caller *known = make_room(use);
    if (known == NULL)
        return NULL;
    known->caller = *caller;
    HASH_ADD(hh, use->by_identity, caller.identity, sizeof caller->identity, known);
    if (HASH_ADDED(hh, known))
        return known;
    free(known);
    return NULL;
}

void password_use_note(struct password_use *use, const char *address, const char *app, const char *agent, wall_ms now)
{
    struct login_caller caller = {.last_used = now};
    text_copy(caller.identity.address, sizeof caller.identity.address, address);
    text_copy(caller.identity.app, sizeof caller.identity.app, app);
    text_copy(caller.agent, sizeof caller.agent, agent);

    struct known_caller *known;
    pthread_mutex_lock(&use->lock);
    use->last_used = now;
    HASH_FIND(hh, use->by_identity, &caller.identity, sizeof caller.identity, known);
    if (known != NULL) {
        known->caller = caller;
        DL_DELETE(use->latest_first, known);
    } else {
        known = add_caller(use, &caller);
    }
    if (known != NULL)
        DL_PREPEND(use->latest_first, known);
    pthread_mutex_unlock(&use->lock);
}

void password_use_report(struct password_use *use, struct login_report *report)
{
    pthread_mutex_lock(&use->lock);
    report->since = use->since;
    report->last_used = use->last_used;
    report->crowded = use->crowded;
    report->caller_count = 0;
    for (const struct known_caller *known = use->latest_first; known != NULL; known = known->next)
        report->callers[report->caller_count++] = known->caller;
    pthread_mutex_unlock(&use->lock);
}
