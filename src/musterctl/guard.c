/* guard: shows one node's eviction guard, or ends its hold. */
#include "ctl.h"

#include <inttypes.h>

#include "output.h"
#include "pages.h"

static void describe_guard(const char *url, const json_t *guard)
{
    bool holding = json_is_true(json_object_get(guard, "holding"));
    ctl_say("The guard on %s is %s.", url, holding ? "holding: no instance is evicted" : "not holding");
    ctl_say("Late leases: %" PRId64 " of %" PRId64 ".", ctl_number_of(guard, "late"), ctl_number_of(guard, "leases"));
    if (!holding)
        return;
    struct buf until = {0};
    ctl_add_time(&until, ctl_number_of(guard, "until"));
    ctl_say("It lets go by %s. If those instances are really gone, run `musterctl guard release`.", buf_text(&until));
    buf_free(&until);
}

static enum err release_guard(struct ctl *ctl, const json_t *guard, struct errmsg *why)
{
    struct request request = {.method = "POST", .routes = ROUTES_MUSTER, .pinned = true};
    ctl_request_path(&request, "guard/release", NULL);
    enum err rc = ctl_ask(&ctl->servers, &request, why);
    ctl_request_free(&request);
    if (rc != ERR_OK)
        return rc;
    const char *url = ctl_current(&ctl->servers)->url;
    bool held = json_is_true(json_object_get(guard, "holding"));
    if (ctl->json)
        return ctl_print_json(json_pack("{ss sb}", "server", url, "released", held), why);
    ctl_say("The guard on %s %s.", url,
            held ? "is released: instances whose lease has ended now go" : "was not holding");
    return ERR_OK;
}

enum err ctl_guard(struct ctl *ctl, struct errmsg *why)
{
    const char *action = ctl->call->operands[0];
    if (action != NULL && strcmp(action, "release") != 0)
        return err_set(why, ERR_INVALID, "guard takes the word release, or nothing");
    json_t *cluster;
    enum err rc = ctl_get(&ctl->servers, "cluster", "guard", &cluster, why);
    json_t *guard = json_object_get(cluster, "guard");
    if (rc == ERR_OK && action != NULL)
        rc = release_guard(ctl, guard, why);
    else if (rc == ERR_OK && ctl->json)
        rc = ctl_print_json(json_incref(guard), why);
    else if (rc == ERR_OK)
        describe_guard(ctl_current(&ctl->servers)->url, guard);
    json_decref(cluster);
    return rc;
}
