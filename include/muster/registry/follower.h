/* follower.h: the one way to follow the registry's change log. A follower keeps its place in the log, is woken after
 * each write, and starts again from a snapshot if the log has dropped changes that it has not had.
 *
 * It lives inside its owner, and nothing here allocates. The owner's lock, or its one thread, guards it. That lock is
 * taken before the registry's. Callbacks may read the registry, but must not write to it. */
#pragma once
#include "muster/registry/registry.h"

struct follower {
    /* Takes one change, which is borrowed. One that is CHANGE_UNLISTED has no instance, and may be a group's. After an
     * error the same change is offered again. */
    enum err (*apply)(void *ctx, const struct change *change);
    /* Optional. Changes were lost: start again from the registry as it is now. All changes after `sequence` follow, so
     * some may already show in what this reads. After an error it is called again. */
    enum err (*resync)(void *ctx);
    void *ctx;

    /* A subscriber sets one of these two. Either is used in the writer's thread, which may be an event loop. */
    pthread_mutex_t *lock;   /* the writer takes it and catches the follower up, so the callbacks must be quick */
    void (*wake)(void *ctx); /* or the writer only calls this, and the owner catches up when it likes */

    uint64_t sequence; /* of the last change that it has had. The owner may set it */
    bool lost;         /* it needs a resync. The owner may set this to ask for one */

    /* Private. */
    struct registry *registry;
    _Atomic(struct follower *) next;
};

/* Puts it at the head of the log. */
void follower_init(struct follower *follower, struct registry *registry);

/* From now on, writes wake it. Thread-safe. */
void follower_subscribe(struct follower *follower);

/* Both of the above. */
void follower_start(struct follower *follower, struct registry *registry);

/* Only while no thread writes to the registry. Does nothing if it is not subscribed. */
void follower_unsubscribe(struct follower *follower);

/* Hands over every change that was made before the call. Returns the first error of a callback. */
enum err follower_catch_up(struct follower *follower);

/* The same for a caller that must be quick: ERR_TIMEOUT in place of a resync, or after about `most` changes. */
enum err follower_try_catch_up(struct follower *follower, size_t most);
