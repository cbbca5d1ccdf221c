/* The change log, and its followers. */
#include "table.h"

#include "muster/base/text.h"

enum change_cause cause_of_request(enum request_kind kind)
{
    static const enum change_cause causes[REQUEST_KINDS] = {
        [REQUEST_REGISTRATION] = CAUSE_REGISTRATION,         [REQUEST_OVERRIDE] = CAUSE_OVERRIDE,
        [REQUEST_OVERRIDE_REMOVAL] = CAUSE_OVERRIDE_REMOVAL, [REQUEST_EDIT] = CAUSE_EDIT,
        [REQUEST_CANCELLATION] = CAUSE_CANCELLATION,         [REQUEST_RULE] = CAUSE_RULE};
    return causes[kind];
}

static const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

bool change_attribution(const struct change *change, struct attribution *attribution)
{
    struct stamp stamp = change->authorship.stamp;
    if (change->finding != NULL) {
        *attribution = (struct attribution){.user = "", .address = "", .node = "", .reason = change->finding->data};
        return true;
    }
    if (!stamp_exists(stamp))
        return false;
    if (change->rule != NULL) {
        const struct rule_fields *rule = &change->rule->fields;
        *attribution = (struct attribution){stamp,
                                            REQUEST_RULE,
                                            change->served.status,
                                            or_empty(rule->user),
                                            or_empty(rule->address),
                                            or_empty(rule->node),
                                            or_empty(rule->reason)};
        return true;
    }
    struct attribution_list list;
    attributions_unpack(change->authorship.attributions, &list);
    const struct attribution *found = attribution_find(&list, stamp);
    if (found != NULL)
        *attribution = *found;
    return found != NULL;
}

void change_release(struct change *change)
{
    attributions_unref(change->authorship.attributions);
    change->authorship.attributions = NULL;
    served_release(&change->served);
    key_unref(change->key);
    rule_unref(change->rule);
    blob_unref(change->finding);
    change->finding = NULL;
    change->key = NULL;
    change->rule = NULL;
}

static struct change change_copy(const struct change *change)
{
    struct change copy = *change;
    key_ref(copy.key);
    attributions_ref(copy.authorship.attributions);
    rule_ref(copy.rule);
    if (copy.finding != NULL)
        blob_ref(copy.finding);
    copy.served = served_copy(&change->served);
    return copy;
}

static size_t bytes_held(const struct change *change)
{
    const struct instance *instance = change->served.instance;
    size_t bytes = change->authorship.attributions != NULL ? change->authorship.attributions->len : 0;
    if (instance == NULL)
        return bytes + (change->rule != NULL ? change->rule->size : 0);
    return bytes + instance->size + (instance->own != NULL ? instance->own->size : 0);
}

static void forget_oldest(struct registry *registry)
{
    struct change *oldest = &registry->log[++registry->forgotten % registry->options.log_capacity];
    registry->log_bytes -= bytes_held(oldest);
    change_release(oldest);
}

void change_log_append(struct registry *registry, struct change change)
{
    size_t capacity = registry->options.log_capacity;
    registry->log_bytes += bytes_held(&change);
    while (registry->head - registry->forgotten == capacity ||
           (registry->log_bytes > REGISTRY_LOG_BYTES && registry->forgotten < registry->head))
        forget_oldest(registry);
    change.sequence = registry->head + 1;
    registry->log[change.sequence % capacity] = change;
    registry->head = change.sequence;
}

uint64_t registry_head(struct registry *registry)
{
    return registry->head;
}

enum err registry_read_changes(struct registry *registry, uint64_t after, struct change *changes, size_t max,
                               size_t *count)
{
    size_t capacity = registry->options.log_capacity;
    *count = 0;
    table_lock(registry);
    bool reachable = after <= registry->head && after >= registry->forgotten;
    while (reachable && *count < max && after < registry->head)
        changes[(*count)++] = change_copy(&registry->log[++after % capacity]);
    table_unlock(registry);
    return reachable ? ERR_OK : ERR_NOT_FOUND;
}

/* ---- Followers ---- */

void follower_init(struct follower *follower, struct registry *registry)
{
    follower->registry = registry;
    follower->sequence = registry_head(registry);
}

/* The link that points to `follower`, or else the last one. */
static _Atomic(struct follower *) *link_to(struct follower *follower)
{
    _Atomic(struct follower *) *link = &follower->registry->followers;
    while (*link != NULL && *link != follower)
        link = &(*link)->next;
    return link;
}

void follower_subscribe(struct follower *follower)
{
    table_lock(follower->registry);
    *link_to(follower) = follower;
    table_unlock(follower->registry);
}

void follower_start(struct follower *follower, struct registry *registry)
{
    follower_init(follower, registry);
    follower_subscribe(follower);
}

void follower_unsubscribe(struct follower *follower)
{
    if (follower->registry == NULL)
        return;
    _Atomic(struct follower *) *link = link_to(follower);
    *link = atomic_exchange(&follower->next, NULL);
}

void followers_wake(struct registry *registry)
{
    for (struct follower *follower = registry->followers; follower != NULL; follower = follower->next) {
        if (follower->wake != NULL) {
            follower->wake(follower->ctx);
            continue;
        }
        pthread_mutex_lock(follower->lock);
        follower_catch_up(follower); /* after an error, the next write tries again */
        pthread_mutex_unlock(follower->lock);
    }
}

static enum err apply_some(struct follower *follower)
{
    struct change changes[32];
    size_t count;
    follower->lost =
        registry_read_changes(follower->registry, follower->sequence, changes, COUNT_OF(changes), &count) != ERR_OK;
    enum err rc = ERR_OK;
    for (size_t i = 0; i < count; i++) {
        if (rc == ERR_OK && (rc = follower->apply(follower->ctx, &changes[i])) == ERR_OK)
            follower->sequence = changes[i].sequence;
        change_release(&changes[i]);
    }
    return rc;
}

enum err follower_try_catch_up(struct follower *follower, size_t most)
{
    uint64_t start = follower->sequence, goal = registry_head(follower->registry);
    enum err rc = ERR_OK;
    while (rc == ERR_OK && (follower->lost || follower->sequence < goal))
        rc = follower->lost || follower->sequence - start >= most ? ERR_TIMEOUT : apply_some(follower);
    return rc;
}

enum err follower_catch_up(struct follower *follower)
{
    enum err rc;
    while ((rc = follower_try_catch_up(follower, SIZE_MAX)) != ERR_OK && follower->lost) {
        follower->sequence = registry_head(follower->registry);
        if (follower->resync != NULL && (rc = follower->resync(follower->ctx)) != ERR_OK)
            break;
        follower->lost = false;
    }
    return rc;
}
