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

void events_of_change(const struct change *change, event_fn *tell, void *ctx)
{
    if (change->type == CHANGE_UNLISTED || change->author.origin == ORIGIN_DISK)
        return;
    const char *const *document = change->served.instance->fields.text;
    bool is_author = change->author.origin == ORIGIN_CLIENT;
    tell(ctx, &(struct history_event){.time = change->time,
                                      .last_heartbeat = change->served.renewed_at,
                                      .text = {[HISTORY_APP] = change->key->app,
                                               [HISTORY_ID] = change->key->id,
                                               [HISTORY_ADDRESS] = change->author.address,
                                               [HISTORY_USER] = change->author.user,
                                               [HISTORY_TYPE] = types[change->type],
                                               [HISTORY_CAUSE] = causes[change->cause],
                                               [HISTORY_STATUS] = status_name(change->served.status),
                                               [HISTORY_ORIGIN] = origins[change->author.origin],
                                               [HISTORY_HOST] = document[INSTANCE_HOST_NAME],
                                               [HISTORY_IP] = document[INSTANCE_IP_ADDRESS],
                                               [HISTORY_AUTHOR] = is_author ? change->author.user : NULL,
                                               [HISTORY_AUTHOR_ADDRESS] = is_author ? change->author.address : NULL}});
}
