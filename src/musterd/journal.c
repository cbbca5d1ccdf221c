/* The log's settings, and a line for each change with its source. */
#include "node.h"

#include <stdio.h>

#include "muster/base/text.h"
#include "muster/store/history.h"

/* Lines for one cause in ten seconds: a large deploy fits, and journald's own limit is not reached. */
#define BURST 1000

void journal_configure(const struct settings *settings)
{
    static const struct {
        const char *name;
        enum log_level level;
    } levels[] = {{"info", LOG_LEVEL_INFO},
                  {"warn", LOG_LEVEL_WARN},
                  {"error", LOG_LEVEL_ERROR},
                  {"fatal", LOG_LEVEL_ERROR},
                  {"off", LOG_LEVEL_OFF}};
    enum log_level level = LOG_LEVEL_DEBUG;
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (strcmp(settings->log_level, levels[i].name) == 0)
            level = levels[i].level;
    log_configure(level, strcmp(settings->log_format, "json") == 0 ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT);
    for (size_t i = 0; i < settings->warnings.count; i++)
        log_warn("%s", settings->warnings.items[i]);
}

static const char *what_happened(const struct change *change)
{
    static const char *const by_cause[] = {
        [CAUSE_REGISTRATION] = "registered",
        [CAUSE_OVERRIDE] = "got an override",
        [CAUSE_OVERRIDE_REMOVAL] = "lost its override",
        [CAUSE_EDIT] = "was edited",
        [CAUSE_CANCELLATION] = "was cancelled",
        [CAUSE_LEASE] = "is back, as a peer has heard from it",
        [CAUSE_GROUP] = "followed its auto-scaling group",
    };
    return change->type == CHANGE_EVICTED ? "was evicted, as its lease ended" : by_cause[change->cause];
}

static void describe_source(char *out, size_t size, const struct author *author)
{
    bool from_peer = author->origin == ORIGIN_MUSTER_PEER || author->origin == ORIGIN_JAVA_PEER;
    const char *from = from_peer ? (*author->address ? " through the peer at " : " through a peer")
                                 : (*author->address ? " from " : "");
    snprintf(out, size, "%s%s%s%s", from, author->address, *author->user ? " as " : "", author->user);
}

static bool is_news(const struct change *change)
{
    bool switched = change->cause == CAUSE_DISABLING || change->cause == CAUSE_ENABLING;
    return change->author.origin != ORIGIN_DISK && (switched || change->type != CHANGE_UNLISTED);
}

/* Names are cut at the length that a client may use, so that none pushes the source off the line. */
static void log_change(const struct change *change)
{
    const struct author *author = &change->author;
    const struct key *key = change->key;
    char source[sizeof *author + 32];
    describe_source(source, sizeof source, author);
    if (key->kind == RECORD_GROUP) {
        log_event(LOG_LEVEL_INFO, LOG_FIELDS("group", key->id, "address", author->address, "user", author->user),
                  "the auto-scaling group %.1024s was %s%s", key->id,
                  change->cause == CAUSE_DISABLING ? "disabled" : "enabled", source);
        return;
    }
    const char *status = status_name(change->served.status);
    log_event(LOG_LEVEL_INFO,
              LOG_FIELDS("type", history_type_name(change->type), "cause", history_cause_name(change->cause), "app",
                         key->app, "id", key->id, "status", status, "origin", history_origin_name(author->origin),
                         "address", author->address, "user", author->user),
              "%.1024s/%.1024s %s (%s)%s", key->app, key->id, what_happened(change), status, source);
}

static enum err take_change(void *ctx, const struct change *change)
{
    struct journal *journal = ctx;
    if (log_enabled(LOG_LEVEL_INFO) && is_news(change) &&
        log_limit_admits(&journal->limits[change->cause], BURST, LOG_LEVEL_INFO))
        log_change(change);
    return ERR_OK;
}

void journal_start(struct journal *journal, struct registry *registry)
{
    journal->follower = (struct follower){.apply = take_change, .ctx = journal, .lock = &journal->lock};
    follower_init(&journal->follower, registry);
    follower_subscribe(&journal->follower);
}
