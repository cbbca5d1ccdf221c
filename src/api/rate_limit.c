#include "rate_limit.h"

#include <math.h>

void rate_limiter_init(struct rate_limiter *limiter, const struct rate_limit_options *options, mono_ms now)
{
    *limiter = (struct rate_limiter){.options = *options, .filled_at = now};
    limiter->fetch_tokens = limiter->full_fetch_tokens = (double)options->burst;
    pthread_mutex_init(&limiter->lock, NULL);
}

void rate_limiter_destroy(struct rate_limiter *limiter)
{
    pthread_mutex_destroy(&limiter->lock);
}

/* Spring's clients send no name, and are as standard as Netflix's own. */
static bool is_exempt(const struct rate_limit_options *options, const char *client)
{
    if (client == NULL || options->throttle_standard)
        return !options->throttle_standard;
    for (size_t i = 0; i < options->privileged_count; i++)
        if (strcmp(client, options->privileged[i]) == 0)
            return true;
    return strcmp(client, "DefaultClient") == 0 || strcmp(client, "DefaultServer") == 0;
}

static double refill(double tokens, int64_t rate, int64_t burst, mono_ms elapsed)
{
    return rate > 0 ? fmin((double)burst, tokens + (double)rate * (double)elapsed / 1000) : (double)burst;
}

bool rate_limiter_admit(struct rate_limiter *limiter, const char *client, bool full, mono_ms now)
{
    const struct rate_limit_options *options = &limiter->options;
    if (!options->enabled || options->burst <= 0 || is_exempt(options, client))
        return true;
    pthread_mutex_lock(&limiter->lock);
    mono_ms elapsed = now > limiter->filled_at ? now - limiter->filled_at : 0;
    limiter->filled_at += elapsed;
    limiter->fetch_tokens = refill(limiter->fetch_tokens, options->fetch_rate, options->burst, elapsed);
    limiter->full_fetch_tokens = refill(limiter->full_fetch_tokens, options->full_fetch_rate, options->burst, elapsed);
    bool admitted = limiter->fetch_tokens >= 1 && (!full || limiter->full_fetch_tokens >= 1);
    limiter->fetch_tokens -= admitted;
    limiter->full_fetch_tokens -= admitted && full;
    pthread_mutex_unlock(&limiter->lock);
    return admitted;
}
