#include "events.h"

#include <string.h>

#include "muster/base/text.h"

static const char *const types[] = {
    [CHANGE_REGISTERED] = "registered",
    [CHANGE_UPDATED] = "updated",
    [CHANGE_CANCELLED] = "cancelled",
    [CHANGE_EVICTED] = "evicted",
};

static const char *const causes[] = {
    [CAUSE_REGISTRATION] = "registration",
    [CAUSE_OVERRIDE] = "override",
    [CAUSE_OVERRIDE_REMOVAL] = "override-removal",
    [CAUSE_EDIT] = "edit",
    [CAUSE_CANCELLATION] = "cancellation",
    [CAUSE_LEASE] = "lease",
    [CAUSE_RETENTION] = "retention",
    [CAUSE_GROUP] = "group",
    [CAUSE_CHECK] = "check",
    [CAUSE_RULE] = "rule",
    [CAUSE_RULE_SET] = "rule-set",
    [CAUSE_RULE_REMOVAL] = "rule-removal",
    [CAUSE_RULE_EXPIRY] = "rule-expiry",
};

static const char *const origins[] = {
    [ORIGIN_CLIENT] = "client",         [ORIGIN_MUSTER_PEER] = "muster-peer",
    [ORIGIN_JAVA_PEER] = "eureka-peer", [ORIGIN_DISK] = "disk",
    [ORIGIN_SWEEP] = "sweep",
};

const char *history_type_name(enum change_type type)
{
    return types[type];
}

const char *history_cause_name(enum change_cause cause)
{
    return causes[cause];
}

const char *history_origin_name(enum origin origin)
{
    return origins[origin];
}

static bool is_among(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] != NULL && strcmp(words[i], word) == 0)
            return true;
    return false;
}

bool event_has_known_words(const struct history_event *event)
{
    const char *type = event->text[HISTORY_TYPE], *cause = event->text[HISTORY_CAUSE];
    if (!is_among(event->text[HISTORY_ORIGIN], origins, COUNT_OF(origins)))
        return false;
    if (strcmp(type, HISTORY_TYPE_GUARD) == 0)
        return strcmp(cause, HISTORY_CAUSE_RELEASE) == 0;
    bool of_instance =
        is_among(type, types, COUNT_OF(types)) && status_parse(event->text[HISTORY_STATUS], &(enum status){0});
    return (of_instance || strcmp(type, HISTORY_TYPE_RULE) == 0) && is_among(cause, causes, COUNT_OF(causes));
}

/* What all events of one change have in common. */
static struct history_event event_about(const struct change *change)
{
    struct history_event event = {.time = change->time,
                                  .last_heartbeat = change->served.renewed_at,
                                  .text = {[HISTORY_ADDRESS] = change->author.address,
                                           [HISTORY_USER] = change->author.user,
                                           [HISTORY_ORIGIN] = origins[change->author.origin],
                                           [HISTORY_RULE] = change->rule != NULL ? change->rule->fields.name : NULL}};
    if (change->key->kind == RECORD_INSTANCE) {
        event.text[HISTORY_APP] = change->key->app;
        event.text[HISTORY_ID] = change->key->id;
    }
    if (change->served.instance != NULL) {
        event.text[HISTORY_HOST] = change->served.instance->host;
        event.text[HISTORY_IP] = instance_ip(change->served.instance);
    }
    return event;
}

static void name_author(struct history_event *event, const struct attribution *request)
{
    event->requested_at = request->stamp.time;
    event->text[HISTORY_AUTHOR] = request->user;
    event->text[HISTORY_AUTHOR_ADDRESS] = request->address;
    event->text[HISTORY_NODE] = request->node;
    event->text[HISTORY_REASON] = request->reason;
}

static struct history_event main_event(const struct change *change)
{
    struct history_event event = event_about(change);
    bool of_rule = change->key->kind == RECORD_RULE;
    event.text[HISTORY_TYPE] = of_rule ? HISTORY_TYPE_RULE : types[change->type];
    event.text[HISTORY_CAUSE] = causes[change->cause];
    event.text[HISTORY_STATUS] = of_rule ? NULL : status_name(change->served.status);
    struct attribution request;
    if (change_attribution(change, &request))
        name_author(&event, &request);
    return event;
}

/* For a request that came along with the change, or that no listing here has shown. */
static struct history_event event_of_request(const struct change *change, const struct attribution *request)
{
    bool entered =
        request->kind == REQUEST_REGISTRATION && change->type != CHANGE_UPDATED && change->type != CHANGE_CANCELLED;
    enum change_type type = request->kind == REQUEST_CANCELLATION ? CHANGE_CANCELLED
                            : entered                             ? CHANGE_REGISTERED
                                                                  : CHANGE_UPDATED;
    struct history_event event = event_about(change);
    event.text[HISTORY_TYPE] = types[type];
    event.text[HISTORY_CAUSE] = causes[cause_of_request(request->kind)];
    event.text[HISTORY_STATUS] = status_name(request->status);
    name_author(&event, request);
    return event;
}

static void tell_of_instance(const struct change *change, event_fn *tell, void *ctx)
{
    const struct authorship *authorship = &change->authorship;
    struct attribution_list list;
    attributions_unpack(authorship->attributions, &list);
    struct history_event events[ATTRIBUTIONS_MAX + 1];
    size_t count = 0, earlier = 0;
    bool shown = change->type != CHANGE_UNLISTED;
    for (size_t i = 0; i < list.count; i++) {
        const struct attribution *request = &list.items[i];
        int order = stamp_compare(request->stamp, authorship->stamp);
        bool in_vain = request->kind == REQUEST_CANCELLATION && request->status == STATUS_UNKNOWN;
        if ((authorship->news & 1U << i) == 0 || (order == 0 && shown) || in_vain)
            continue;
        events[count++] = event_of_request(change, request);
        earlier += order < 0;
    }
    if (shown) {
        memmove(&events[earlier + 1], &events[earlier], (count++ - earlier) * sizeof *events);
        events[earlier] = main_event(change);
        /* What is served now is the outcome of the later requests too. */
        const struct attribution *request = attribution_find(&list, authorship->stamp);
        if (request != NULL && earlier + 1 < count)
            events[earlier].text[HISTORY_STATUS] = status_name(request->status);
    }
    for (size_t i = 0; i < count; i++)
        tell(ctx, &events[i]);
}

void events_of_change(const struct change *change, event_fn *tell, void *ctx)
{
    if (change->author.origin == ORIGIN_DISK || change->cause == CAUSE_RETENTION)
        return;
    if (change->key->kind == RECORD_INSTANCE) {
        tell_of_instance(change, tell, ctx);
        return;
    }
    struct history_event event = main_event(change);
    tell(ctx, &event);
}
