/* A client's write is answered once the store has committed it, or has given up on the disk. The request is parked
 * meanwhile, even if its client leaves or the server stops, so no thread ever waits for the disk. */
#include "handlers.h"

#include <stdlib.h>

#include "muster/store/store.h"

/* The end of the wait is timed apart: if the whole process was paused, the store has had no chance yet. */
#define LAST_PART SECONDS(1)

struct pending_reply {
    uint64_t sequence;
    unsigned status;
    json_t *document; /* or NULL for no body */
    bool in_last_part;
};

static void send_reply(struct http_request *request, const struct pending_reply *reply)
{
    if (reply->document != NULL)
        json_reply(request, reply->status, json_incref(reply->document));
    else
        http_reply_empty(request, reply->status);
}

static void pending_free(void *reply)
{
    json_decref(((struct pending_reply *)reply)->document);
    free(reply);
}

static http_continuation on_wake;

static void wait_for_commit(struct http_request *request, const struct api *api, mono_ms time)
{
    const struct pending_reply *reply = http_state(request);
    struct http_wait wait = {api->options.committed, reply->sequence - 1, clock_now().mono + time};
    http_park_uninterruptible(request, wait, on_wake);
}

static void on_wake(struct http_request *request, enum http_wake why, void *ctx)
{
    const struct api *api = ctx;
    struct pending_reply *reply = http_state(request);
    if (why == HTTP_WAKE_DEADLINE && !reply->in_last_part) {
        reply->in_last_part = true;
        wait_for_commit(request, api, LAST_PART);
        return;
    }
    if (why == HTTP_WAKE_DEADLINE)
        store_time_out(api->options.store, reply->sequence);
    send_reply(request, reply);
}

static bool must_wait(const struct api *api, const struct write *write)
{
    return write->author.origin == ORIGIN_CLIENT && store_delays_writes(api->options.store) &&
           write->sequence > watermark_value(api->options.committed);
}

static void acknowledge(struct http_request *request, const struct api *api, const struct write *write,
                        struct pending_reply reply)
{
    if (!must_wait(api, write)) {
        send_reply(request, &reply);
        return;
    }
    struct pending_reply *kept = malloc(sizeof *kept);
    if (kept == NULL) {
        http_reply_out_of_memory(request);
        return;
    }
    *kept = (struct pending_reply){write->sequence, reply.status, .document = json_incref(reply.document)};
    http_set_state(request, kept, pending_free);
    wait_for_commit(request, api, STORE_COMMIT_TIMEOUT - LAST_PART);
}

void api_acknowledge(struct http_request *request, const struct api *api, const struct write *write, unsigned status)
{
    acknowledge(request, api, write, (struct pending_reply){.status = status});
}

void api_acknowledge_json(struct http_request *request, const struct api *api, const struct write *write,
                          json_t *document)
{
    acknowledge(request, api, write, (struct pending_reply){.status = 200, .document = document});
    json_decref(document);
}
