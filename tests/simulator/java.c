#include "java.h"

#include "history.h"
#include "java_sender.h"
#include "muster/base/text.h"
#include "muster/wire/render.h"

#define JAVA_SWEEP_INTERVAL SECONDS(10)

static struct {
    struct server *server;
    struct event sweep;
    struct held {
        bool listed;
        struct served record; /* tasks still refer to it after a cancel */
        enum status override; /* in the map of overrides */
        mono_ms expiry;
    } instances[MAX_SUBJECTS];
} java;

static struct held *held_for(const struct key *key)
{
    return &java.instances[instance_number(key)];
}

static void replicate(enum wire_action action, const struct held *held, bool replicated)
{
    if (!replicated)
        java_send(action, (int)(held - java.instances));
}

static enum status rule_chain(const struct held *held, enum status candidate, bool replicated)
{
    if (candidate != STATUS_UP && candidate != STATUS_OUT_OF_SERVICE)
        return candidate;
    if (held->override != STATUS_UNKNOWN)
        return held->override;
    enum status old = held->record.status;
    return !replicated && held->listed && (old == STATUS_UP || old == STATUS_OUT_OF_SERVICE) ? old : candidate;
}

static void renew(struct held *held, int terms)
{
    held->expiry = world.now + terms * SECONDS(held->record.instance->common->duration_s);
}

static enum err do_register(const struct served *given, bool replicated)
{
    struct held *held = held_for(given->instance->key);
    int64_t dirty = given->dirty != DIRTY_ABSENT ? given->dirty : server_now(java.server).wall;
    bool stale = held->listed && held->record.dirty > dirty;
    struct served next = served_copy(stale ? &held->record : given);
    next.dirty = stale ? next.dirty : dirty;
    if (held->override == STATUS_UNKNOWN)
        held->override = next.override;
    next.override = held->override;
    next.status = rule_chain(held, next.status, replicated);
    served_release(&held->record);
    held->record = next;
    held->listed = true;
    renew(held, 1);
    replicate(WIRE_REGISTER, held, replicated);
    return ERR_OK;
}

static enum err do_heartbeat(struct held *held, int64_t dirty, enum status override, bool replicated)
{
    if (!held->listed || rule_chain(held, held->record.status, replicated) == STATUS_UNKNOWN)
        return ERR_NOT_FOUND;
    held->record.status = rule_chain(held, held->record.status, replicated);
    renew(held, 2);
    replicate(WIRE_HEARTBEAT, held, replicated);
    if (!replicated)
        history_add_java_renewal(java.server, (int)(held - java.instances));
    if (dirty > held->record.dirty && override != STATUS_UNKNOWN)
        held->override = held->record.override = override;
    if (dirty > held->record.dirty)
        return ERR_NOT_FOUND;
    return replicated && dirty != DIRTY_ABSENT && dirty < held->record.dirty ? ERR_CONFLICT : ERR_OK;
}

static enum err do_cancel(struct held *held, bool replicated)
{
    held->override = STATUS_UNKNOWN;
    if (!held->listed)
        return ERR_NOT_FOUND;
    held->listed = false;
    replicate(WIRE_CANCEL, held, replicated);
    return ERR_OK;
}

static enum err do_status(struct held *held, const struct wire_batch_item *item, bool replicated)
{
    if (!held->listed)
        return ERR_NOT_FOUND;
    renew(held, 2);
    bool sets = item->action == WIRE_STATUS_UPDATE;
    if (sets ? item->status != held->record.status : held->override != STATUS_UNKNOWN) {
        held->override = held->record.override = sets ? item->status : STATUS_UNKNOWN;
        held->record.status = item->status;
        held->record.dirty = item->dirty > held->record.dirty ? item->dirty : held->record.dirty;
    }
    replicate(item->action, held, replicated);
    return ERR_OK;
}

static enum err apply(const struct wire_batch_item *item, bool replicated)
{
    struct held *held = held_for(item->key);
    if (item->action == WIRE_REGISTER)
        return do_register(item->served, replicated);
    if (item->action == WIRE_HEARTBEAT)
        return do_heartbeat(held, item->dirty, item->override, replicated);
    return item->action == WIRE_CANCEL ? do_cancel(held, replicated) : do_status(held, item, replicated);
}

enum err java_ask(const struct request *request, const struct served *given)
{
    static const enum wire_action actions[] = {
        [VERB_REGISTER] = WIRE_REGISTER,   [VERB_RENEW] = WIRE_HEARTBEAT,         [VERB_CANCEL] = WIRE_CANCEL,
        [VERB_DRAIN] = WIRE_STATUS_UPDATE, [VERB_RESTORE] = WIRE_DELETE_OVERRIDE,
    };
    struct key *key = instance_key(request->number);
    const struct held *held = held_for(key);
    /* To peers, a metadata PUT is the stored record registering again. */
    if (request->verb == VERB_EDIT && held->listed)
        return do_register(&held->record, false);
    if (request->verb >= COUNT_OF(actions))
        return ERR_NOT_FOUND;
    struct wire_batch_item item = {actions[request->verb], key, request->dirty, request->status, STATUS_UNKNOWN, given};
    return apply(&item, false);
}

struct wire_batch_item java_item(enum wire_action action, int number)
{
    const struct held *held = &java.instances[number];
    const struct served *record = &held->record;
    return (struct wire_batch_item){action,         instance_key(number), record->dirty,
                                    record->status, held->override,       record};
}

void java_adopt(const struct served *entity)
{
    if (entity->override != STATUS_UNKNOWN)
        held_for(entity->instance->key)->override = entity->override;
    do_register(entity, true);
}

struct serving {
    struct buf *reply;
    struct java_claims *claims;
};

static void take_item(void *ctx, const struct wire_batch_item *item, const char *problem)
{
    const struct serving *serving = ctx;
    must(item != NULL && problem == NULL);
    enum err rc = apply(item, true);
    if (rc == ERR_CONFLICT) {
        serving->claims->revives |= 1U << instance_number(item->key);
        wire_reply_add(serving->reply, 409, &held_for(item->key)->record);
    } else {
        wire_reply_add(serving->reply, rc == ERR_OK ? 200 : 404, NULL);
    }
}

static void render_listing(struct buf *out, struct java_claims *claims)
{
    const struct wire_style style = {.format = WIRE_JSON};
    struct wire_summary summary = {.version = 1, .hash = ""};
    wire_render_listing_open(out, &style, &summary);
    for (int number = 0; number < world.plan.subjects; number++) {
        if (!java.instances[number].listed)
            continue;
        if (claims->revives != 0)
            wire_render_separator(out, &style);
        claims->revives |= 1U << number;
        wire_render_application_open(out, &style, WIRE_ROOT_LISTING, instance_key(number)->app);
        wire_render_instance(out, &style, WIRE_ROOT_LISTING, &java.instances[number].record);
        wire_render_application_close(out, &style, WIRE_ROOT_LISTING);
    }
    wire_render_listing_close(out, &style, &summary);
}

void java_serve(struct call *call, struct java_claims *claims)
{
    call->status = 200;
    if (strcmp(call->path, PEER_PATH_JAVA_BATCH "/") == 0) {
        wire_reply_open(&call->reply);
        struct serving serving = {&call->reply, claims};
        must(wire_read_batch(call->body.data, call->body.len, NULL, take_item, &serving, NULL) == ERR_OK);
        wire_reply_close(&call->reply);
    } else if (strcmp(call->path, "apps/") == 0) {
        render_listing(&call->reply, claims);
    } else {
        call->status = text_starts_with(call->path, "asg/") ? 400 : 404;
    }
}

static void sweep(struct event *event)
{
    event_schedule(event, world.now + JAVA_SWEEP_INTERVAL);
    for (struct held *held = java.instances; held < java.instances + MAX_SUBJECTS; held++)
        if (held->listed && world.now > held->expiry)
            do_cancel(held, true);
}

void java_start(struct server *server)
{
    java.server = server;
    for (size_t i = 0; i < MAX_SUBJECTS; i++)
        java.instances[i] = (struct held){.override = STATUS_UNKNOWN};
    java.sweep = (struct event){.run = sweep, .on = server};
    event_schedule(&java.sweep, world.now + JAVA_SWEEP_INTERVAL);
    java_sender_start(server);
}

void java_kill(void)
{
    java_sender_stop();
    event_cancel(&java.sweep);
    for (size_t i = 0; i < MAX_SUBJECTS; i++)
        served_release(&java.instances[i].record);
}
