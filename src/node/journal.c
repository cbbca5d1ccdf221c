#include "journal.h"

#include <stdio.h>
#include <stdlib.h>

#include "muster/base/log.h"
#include "muster/registry/follower.h"
#include "muster/store/history.h"

/* Lines for one cause in ten seconds: a large deploy fits, and journald's own limit is not reached. */
#define BURST 1000

struct journal {
    pthread_mutex_t lock;
    struct follower follower;
    struct log_limit limits[CHANGE_CAUSES]; /* by cause, so that a flood of one kind hides no other */
};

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
        [CAUSE_RULE] = "followed a rule",
        [CAUSE_CHECK] = "followed its health check",
    };
    if (change->type != CHANGE_EVICTED)
        return by_cause[change->cause];
    return change->cause == CAUSE_LEASE ? "was evicted, as its lease ended"
                                        : "was evicted, as it has outgrown the room here";
}

/* Who sent it and, if that was a peer, who asked there; and why. */
static void describe_author(char *out, size_t size, const struct author *author, const struct attribution *request)
{
    bool from_peer = author->origin == ORIGIN_MUSTER_PEER || author->origin == ORIGIN_JAVA_PEER;
    const char *from = from_peer ? (*author->address ? " through the peer at " : " through a peer")
                                 : (*author->address ? " from " : "");
    char *at = out + snprintf(out, size, "%s%s%s%s", from, author->address, *author->user ? " as " : "", author->user);
    if (author->origin != ORIGIN_CLIENT && *request->node != '\0')
        at +=
            snprintf(at, size - (size_t)(at - out), ", asked at %.80s%s%.80s%s%.80s", request->node,
                     *request->address ? " from " : "", request->address, *request->user ? " as " : "", request->user);
    snprintf(at, size - (size_t)(at - out), "%s%s", *request->reason ? ": " : "", request->reason);
}

#define AUTHOR_FIELDS(author, request)                                                                                 \
    "address", (author)->address, "user", (author)->user, "author", (request)->user, "authorAddress",                  \
        (request)->address, "node", (request)->node, "reason", (request)->reason

static bool is_worth_a_line(const struct change *change)
{
    bool switched = change->key->kind == RECORD_RULE && change->cause != CAUSE_RETENTION;
    return change->author.origin != ORIGIN_DISK && (switched || change->type != CHANGE_UNLISTED);
}

static void log_rule(const struct change *change, const struct attribution *request, const char *by)
{
    const char *name = change->key->id;
    bool set = change->cause == CAUSE_RULE_SET;
    if (key_is_group(change->key))
        log_event(LOG_LEVEL_INFO, LOG_FIELDS("group", name, AUTHOR_FIELDS(&change->author, request)),
                  "the auto-scaling group %.1024s was %s%s", name, set ? "disabled" : "enabled", by);
    else if (change->cause == CAUSE_RULE_EXPIRY)
        log_event(LOG_LEVEL_INFO, LOG_FIELDS("rule", name), "the rule %s has expired", name);
    else
        log_event(LOG_LEVEL_INFO, LOG_FIELDS("rule", name, AUTHOR_FIELDS(&change->author, request)),
                  "the rule %s was %s%s", name, set ? "set" : "removed", by);
}

/* Names are cut at the length that a client may use, so that none pushes the author off the line. */
static void log_change(const struct change *change)
{
    const struct author *author = &change->author;
    const struct key *key = change->key;
    struct attribution request = {.user = "", .address = "", .node = "", .reason = ""};
    change_attribution(change, &request);
    char by[1024];
    describe_author(by, sizeof by, author, &request);
    if (key->kind == RECORD_RULE) {
        log_rule(change, &request, by);
        return;
    }
    const char *status = status_name(change->served.status);
    log_event(LOG_LEVEL_INFO,
              LOG_FIELDS("type", history_type_name(change->type), "cause", history_cause_name(change->cause), "app",
                         key->app, "id", key->id, "status", status, "origin", history_origin_name(author->origin),
                         AUTHOR_FIELDS(author, &request)),
              "%.1024s/%.1024s %s (%s)%s", key->app, key->id, what_happened(change), status, by);
}

static enum err take_change(void *ctx, const struct change *change)
{
    struct journal *journal = ctx;
    if (log_enabled(LOG_LEVEL_INFO) && is_worth_a_line(change) &&
        log_limit_admits(&journal->limits[change->cause], BURST, LOG_LEVEL_INFO))
        log_change(change);
    return ERR_OK;
}

struct journal *journal_new(struct registry *registry)
{
    struct journal *journal = malloc(sizeof *journal);
    if (journal == NULL)
        return NULL;
    *journal = (struct journal){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .follower = {.apply = take_change, .ctx = journal, .lock = &journal->lock}};
    follower_start(&journal->follower, registry);
    return journal;
}

void journal_free(struct journal *journal)
{
    if (journal != NULL)
        follower_unsubscribe(&journal->follower);
    free(journal);
}
