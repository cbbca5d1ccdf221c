#include "handlers.h"

#include <inttypes.h>

/* The sample's `renewals` counts all since the start; what is kept is the difference from the sample before. */
static void activity_record(struct activity *activity, struct sample sample)
{
    pthread_mutex_lock(&activity->lock);
    sample.renewals -= activity->renewals;
    activity->renewals += sample.renewals;
    activity->ring[activity->taken++ % ACTIVITY_SAMPLES] = sample;
    pthread_mutex_unlock(&activity->lock);
}

static void activity_describe(struct activity *activity, struct buf *out)
{
    buf_printf(out, "{\"intervalMs\":%" PRId64 ",\"samples\":[", API_ACTIVITY_INTERVAL);
    pthread_mutex_lock(&activity->lock);
    uint64_t first = activity->taken > ACTIVITY_SAMPLES ? activity->taken - ACTIVITY_SAMPLES : 0;
    for (uint64_t i = first; i < activity->taken; i++) {
        const struct sample *sample = &activity->ring[i % ACTIVITY_SAMPLES];
        buf_printf(out, "%s{\"time\":%" PRId64 ",\"instances\":%zu,\"up\":%zu,\"renewals\":%" PRIu64 "}",
                   i > first ? "," : "", sample->time, sample->instances, sample->up, sample->renewals);
    }
    pthread_mutex_unlock(&activity->lock);
    buf_add_text(out, "]}");
}

enum err api_sample_activity(struct api *api)
{
    struct moment now = clock_now();
    struct status_counts counts;
    enum err rc = catalog_count(api->options.catalog, now, &counts);
    if (rc != ERR_OK)
        return rc;
    struct sample sample = {.time = now.wall,
                            .up = counts.by_status[STATUS_UP],
                            .renewals = registry_stats(api->options.registry).renewals};
    for (size_t i = 0; i < STATUS_COUNT; i++)
        sample.instances += counts.by_status[i];
    activity_record(&api->activity, sample);
    return ERR_OK;
}

void api_activity(struct http_request *request, void *ctx)
{
    struct api *api = ctx;
    if (!api_require_ready(request, api))
        return;
    struct buf body = {0};
    activity_describe(&api->activity, &body);
    json_reply_text(request, 200, &body);
}
