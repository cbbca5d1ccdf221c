/* A client's write is answered once the store has committed it, or has given up on the disk. */
#include "handlers.h"

#include <stdlib.h>

#include "muster/store/store.h"

/* The end of the wait is timed apart: if the whole process was paused, the store has had no chance yet. */
#define LAST_CHANCE SECONDS(1)

struct owed_answer {
    uint64_t sequence;
    mono_ms deadline;
    unsigned status;
};

static void settle_and_answer(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    const struct owed_answer *owed = http_state(request);
    store_settle(api->options.store, owed->sequence, owed->deadline);
    http_reply_empty(request, owed->status);
}

/* A request cannot park again once the server stops or the client has closed its half, so a worker waits for it. */
static void on_wake(struct http_request *request, enum http_wake why, void *ctx)
{
    if (why == HTTP_WAKE_RAISED || why == HTTP_WAKE_DEADLINE)
        settle_and_answer(request, ctx);
    else
        http_defer(request, HTTP_POOL_WRITE, settle_and_answer);
}

static void park(struct http_request *request, const struct api *api, mono_ms deadline, http_continuation *then)
{
    const struct owed_answer *owed = http_state(request);
    http_park(request, (struct http_wait){api->options.committed, owed->sequence - 1, deadline}, then);
}

static void on_first_wake(struct http_request *request, enum http_wake why, void *ctx)
{
    if (why != HTTP_WAKE_DEADLINE) {
        on_wake(request, why, ctx);
        return;
    }
    struct owed_answer *owed = http_state(request);
    owed->deadline = clock_now().mono + LAST_CHANCE;
    park(request, ctx, owed->deadline, on_wake);
}

static bool must_wait(const struct api *api, const struct write *write)
{
    return write->author.origin == ORIGIN_CLIENT && store_delays_writes(api->options.store) &&
           write->sequence > watermark_value(api->options.committed);
}

void api_acknowledge(struct http_request *request, const struct api *api, const struct write *write, unsigned status)
{
    if (!must_wait(api, write)) {
        http_reply_empty(request, status);
        return;
    }
    struct owed_answer *owed = malloc(sizeof *owed);
    if (owed == NULL) {
        http_reply_out_of_memory(request);
        return;
    }
    *owed = (struct owed_answer){write->sequence, clock_now().mono + STORE_PATIENCE, status};
    http_set_state(request, owed, free);
    park(request, api, owed->deadline - LAST_CHANCE, on_first_wake);
}
