/* The listed instances, as the change log gives them, and which node checks each. */
#include "state.h"

#include <endian.h>
#include <gnutls/crypto.h>
#include <stdlib.h>
#include <sys/param.h>

/* Findings name an instance by this alone. Clients choose their keys, so it is a hash for which none can be forged. */
uint64_t target_id(const struct key *key)
{
    uint64_t digest[4] = {0};
    gnutls_hash_fast(GNUTLS_DIG_SHA256, key->app, key->size, digest);
    return be64toh(digest[0]);
}

struct target *target_find(const struct checks *checks, uint64_t id)
{
    struct target *target;
    HASH_FIND(hh, checks->targets, &id, sizeof id, target);
    return target;
}

void target_enqueue(struct target *target, struct target **queue)
{
    if (target->queue == queue)
        return;
    if (target->queue != NULL)
        DL_DELETE2(*target->queue, target, prev_queued, next_queued);
    if (queue != NULL)
        DL_APPEND2(*queue, target, prev_queued, next_queued);
    target->queue = queue;
}

void target_mark_stale(struct checks *checks, struct target *target)
{
    target_enqueue(target, &checks->stale);
}

/* ---- Who checks it ---- */

/* Rendezvous hashing: a node that comes or goes moves only its own share. */
static uint64_t claim_of(uint64_t node, const struct target *target)
{
    uint64_t both[] = {htole64(node), htole64(target->id)};
    return hash_stable(both, sizeof both);
}

static void assign(struct checks *checks, struct target *target)
{
    size_t checkers = 0;
    uint64_t self = checks->options.node_id, former_owner = target->owner;
    target->covered = false;
    target->check = NULL;
    target->owner = 0;
    for (size_t i = 0; i < checks->member_count; i++) {
        const struct member *member = checks->members[i];
        const struct check *check = plan_check_for(member->plan, target->instance->key->app);
        struct probe_endpoint endpoint;
        target->covered |= check != NULL;
        if (check == NULL || target->reported != STATUS_UP ||
            plan_endpoint(member->plan, check, target->instance, &endpoint) != NULL)
            continue;
        if (member == own_member(checks))
            target->check = check;
        if (checkers++ == 0 || claim_of(member->node, target) > claim_of(target->owner, target)) {
            target->owner = member->node;
            target->recovery_time = check->passes * check->interval + check->timeout;
        }
    }
    target->probing.taken_over |= target->owner == self && former_owner != self && former_owner != 0;
    target->one_checker = checkers == 1;
    if (target->check == NULL)
        probing_stop(checks, target);
    target_mark_stale(checks, target);
}

void targets_assign(struct checks *checks)
{
    for (struct target *target = checks->targets; target != NULL; target = target->hh.next)
        assign(checks, target);
}

/* ---- The table ---- */

static struct application *open_application(struct checks *checks, const char *name)
{
    struct application *application;
    HASH_FIND_STR(checks->applications, name, application);
    if (application != NULL || (application = calloc(1, sizeof *application + strlen(name) + 1)) == NULL)
        return application;
    memcpy(application->name, name, strlen(name) + 1);
    HASH_ADD_STR(checks->applications, name, application);
    if (HASH_ADDED(hh, application))
        return application;
    free(application);
    return NULL;
}

static void close_application(struct checks *checks, struct application *application)
{
    if (application == NULL || application->targets != NULL)
        return;
    HASH_DEL(checks->applications, application);
    free(application);
}

static struct target *add_target(struct checks *checks, const struct key *key, uint64_t id)
{
    struct application *application = open_application(checks, key->app);
    struct target *target = application != NULL ? malloc(sizeof *target) : NULL;
    if (target != NULL) {
        *target = (struct target){.id = id, .state = CHECK_NONE, .application = application};
        HASH_ADD(hh, checks->targets, id, sizeof id, target);
    }
    if (target == NULL || !HASH_ADDED(hh, target)) {
        free(target);
        close_application(checks, application);
        return NULL;
    }
    DL_APPEND(application->targets, target);
    return target;
}

static void remove_target(struct checks *checks, struct target *target)
{
    probing_stop(checks, target);
    DL_DELETE(target->application->targets, target);
    verdict_withdraw(checks, target);
    target_enqueue(target, NULL);
    close_application(checks, target->application);
    HASH_DEL(checks->targets, target);
    instance_unref(target->instance);
    free(target);
}

/* When an echo of what has been listed so far ends. A quarter more allows for a slow fetch. */
static mono_ms echo_end(const struct checks *checks, const struct target *before)
{
    return before != NULL ? MIN(before->echo_until, checks->now.mono + checks->options.fetch_interval * 5 / 4) : 0;
}

/* A new registration starts with no past, so that a restarted service is not held down. */
static enum err update_target(struct checks *checks, const struct served *served)
{
    uint64_t id = target_id(served->instance->key);
    struct target *target = target_find(checks, id);
    mono_ms echo_until = echo_end(checks, target);
    bool is_new = target == NULL || target->registration != served->registration;
    if (is_new && target != NULL)
        remove_target(checks, target);
    if (is_new && (target = add_target(checks, served->instance->key, id)) == NULL)
        return ERR_NOMEM;
    instance_unref(target->instance);
    target->instance = instance_ref(served->instance);
    target->registration = served->registration;
    target->reported = served->reported;
    target->would_be_up = served->status == STATUS_UP || served->reason == STATUS_BY_CHECK;
    target->seen = true;
    target->echo_until =
        served->status == STATUS_DOWN || served->status == STATUS_OUT_OF_SERVICE ? MONO_NEVER : echo_until;
    if (is_new)
        target->inherited_echo_until = echo_until;
    if (served->reason == STATUS_BY_REPORT)
        target->held = VERDICT_NONE;
    else if (served->reason == STATUS_BY_CHECK)
        target->held = served->status == STATUS_DOWN ? VERDICT_DOWN : VERDICT_UNKNOWN;
    assign(checks, target);
    return ERR_OK;
}

enum err targets_apply(void *ctx, const struct change *change)
{
    struct checks *checks = ctx;
    if (change->type == CHANGE_REGISTERED || change->type == CHANGE_UPDATED)
        return update_target(checks, &change->served);
    struct target *target = change->type != CHANGE_UNLISTED ? target_find(checks, target_id(change->key)) : NULL;
    if (target != NULL)
        remove_target(checks, target);
    return ERR_OK;
}

struct resync {
    struct checks *checks;
    enum err rc;
};

static void visit(void *ctx, const struct served *served, const struct lease *lease)
{
    (void)lease;
    struct resync *resync = ctx;
    if (resync->rc == ERR_OK)
        resync->rc = update_target(resync->checks, served);
}

enum err targets_resync(void *ctx)
{
    struct resync resync = {ctx, ERR_OK};
    struct checks *checks = ctx;
    struct target *target, *next;
    HASH_ITER(hh, checks->targets, target, next)
        target->seen = false;
    registry_visit(checks->options.registry, checks->now, visit, &resync);
    HASH_ITER(hh, checks->targets, target, next)
        if (!target->seen && resync.rc == ERR_OK)
            remove_target(checks, target);
    return resync.rc;
}

void targets_clear(struct checks *checks)
{
    while (checks->targets != NULL)
        remove_target(checks, checks->targets);
}
