/* The log's settings, and a line for each change with its source. */
#include "node.h"

#include "muster/base/text.h"
#include "muster/registry/group.h"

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

static void log_change(struct journal *journal, const struct change *change)
{
    const struct author *author = &change->author;
    bool from_peer = author->origin == ORIGIN_MUSTER_PEER || author->origin == ORIGIN_JAVA_PEER;
    const char *from = from_peer ? (*author->address ? " through the peer at " : " through a peer")
                                 : (*author->address ? " from " : "");
    const char *as = *author->user ? " as " : "";
    if (key_is_group(change->key) && change->cause != CAUSE_RETENTION)
        log_limited(&journal->limit, LOG_LEVEL_INFO, "the auto-scaling group %s was %s%s%s%s%s", change->key->id,
                    change->cause == CAUSE_OVERRIDE ? "disabled" : "enabled", from, author->address, as, author->user);
    else if (change->type != CHANGE_UNLISTED && author->origin != ORIGIN_DISK)
        log_limited(&journal->limit, LOG_LEVEL_INFO, "%s/%s %s (%s)%s%s%s%s", change->key->app, change->key->id,
                    what_happened(change), status_name(change->served.status), from, author->address, as, author->user);
}

void journal_catch_up(struct journal *journal, struct registry *registry)
{
    uint64_t head = registry_head(registry);
    pthread_mutex_lock(&journal->lock);
    while (journal->logged < head) {
        struct change changes[32];
        size_t count;
        if (!log_enabled(LOG_LEVEL_INFO) ||
            registry_read_changes(registry, journal->logged, changes, COUNT_OF(changes), &count) != ERR_OK) {
            journal->logged = head;
            break;
        }
        for (size_t i = 0; i < count; i++) {
            log_change(journal, &changes[i]);
            change_release(&changes[i]);
        }
        journal->logged += count;
    }
    pthread_mutex_unlock(&journal->lock);
}
