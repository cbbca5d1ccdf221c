#include "history.h"

#include "reader.h"
#include "weather.h"

#define CHANGE_TRANSIT 50      /* "peers show it within milliseconds" */
#define RENEWAL_TRANSIT 1200   /* a renewal waits for its batch, and a Java server's may need two exchanges */
#define COMMIT_TIME SECONDS(2) /* until a peer's change is on the disk */
#define STAMP_CREEP 20         /* writes within one millisecond raise stamps above the clock */

struct history histories[MAX_SUBJECTS];

void history_begin(void)
{
    for (struct history *history = histories; history < histories + MAX_SUBJECTS; history++) {
        history->count = 0;
        history->alive_at = history->revived_at = history->overruled_at = HISTORY_NEVER;
    }
}

static void add(int number, const struct node *node, struct deed deed)
{
    struct history *history = &histories[number];
    must(history->count < MAX_DEEDS);
    deed.time = world.now;
    deed.node = node;
    history->deeds[history->count++] = deed;
    if (!is_java(node) && (deed.kind == DEED_REGISTER || deed.kind == DEED_RENEW))
        history->alive_at = world.now;
}

static int64_t highest_dirty(const struct history *history)
{
    int64_t highest = 0;
    for (const struct deed *deed = history->deeds; deed < history->deeds + history->count; deed++)
        highest = deed->dirty > highest ? deed->dirty : highest;
    return highest;
}

static void add_registration(const struct node *node, const struct request *request, const struct served *before,
                             const struct served *given)
{
    struct history *history = &histories[request->number];
    struct served after = served_at(node, request->number, NULL);
    bool outranked = request->dirty != DIRTY_ABSENT && before->instance != NULL && before->dirty > request->dirty;
    if (before->instance == NULL && (request->backdated || after.dirty < highest_dirty(history)))
        history->overruled_at = world.now;
    add(request->number, node,
        (struct deed){DEED_REGISTER, .dirty = request->dirty != DIRTY_ABSENT ? request->dirty : after.dirty,
                      .serial = document_serial(given->instance),
                      .outranked_by = outranked ? document_serial(after.instance) : 0});
    served_release(&after);
}

void history_add(const struct node *node, const struct request *request, enum err rc, const struct served *before,
                 const struct served *given)
{
    enum verb verb = request->verb;
    if (verb == VERB_REGISTER)
        add_registration(node, request, before, given);
    else if (verb == VERB_RENEW && before->instance != NULL)
        add(request->number, node, (struct deed){.kind = DEED_RENEW});
    else if (verb == VERB_CANCEL)
        add(request->number, node,
            (struct deed){DEED_CANCEL, .override = STATUS_UNKNOWN,
                          .serial = before->instance != NULL ? document_serial(before->instance) : 0});
    else if ((verb == VERB_DRAIN || verb == VERB_RESTORE) && rc == ERR_OK)
        add(request->number, node,
            (struct deed){DEED_OVERRIDE, .override = verb == VERB_DRAIN ? request->status : STATUS_UNKNOWN});
}

void history_add_java_renewal(const struct node *node, int number)
{
    add(number, node, (struct deed){.kind = DEED_RENEW});
}

bool history_may_outrank(mono_ms time, const struct deed *deed)
{
    return time >= deed->time - world.plan.skew - STAMP_CREEP;
}

/* Whether it had reached the node by `when`, sent by the one that took it. Back-off ends within the repair time. */
static bool was_pushed(const struct deed *deed, const struct node *node, mono_ms transit, mono_ms when)
{
    mono_ms safe = deed->time + transit + COMMIT_TIME;
    if (deed->node == node)
        return deed->time <= when;
    return !world.plan.tiny_queues && deed->time + transit <= when &&
           weather_was_steady(deed->node, node, deed->time - REPAIR_TIME, safe);
}

static bool could_compare(const struct node *node, const struct node *peer, mono_ms since)
{
    return peer != node && peer->running && node->ready_at < since && peer->ready_at < since &&
           weather_was_steady(node, peer, since, world.now);
}

bool history_write_is_known(const struct deed *deed, const struct node *node)
{
    if (node->wiped_at < deed->time && was_pushed(deed, node, CHANGE_TRANSIT, world.now))
        return true;
    mono_ms since = world.now - REPAIR_TIME;
    EACH_MUSTER(peer)
        if (peer->wiped_at < deed->time && was_pushed(deed, peer, CHANGE_TRANSIT, since) &&
            could_compare(node, peer, since))
            return true;
    return false;
}

/* Heartbeats are not on the disk, so no crash may come between. */
bool history_renewal_is_known(const struct deed *deed, const struct node *node)
{
    if (node->crashed_at < deed->time && was_pushed(deed, node, RENEWAL_TRANSIT, world.now))
        return true;
    mono_ms last_round = world.now - PROBE_INTERVAL - CHANGE_TRANSIT;
    EACH_MUSTER(peer)
        if (peer->crashed_at < deed->time && was_pushed(deed, peer, RENEWAL_TRANSIT, last_round) &&
            could_compare(node, peer, last_round - REPAIR_TIME))
            return true;
    return false;
}
