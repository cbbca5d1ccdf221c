#include "mesh.h"

#include "muster/base/heap.h"
#include "muster/base/log.h"
#include "muster/dispatch/queue.h"

#define STEP 50

struct peer_link {
    struct member *from, *to;
    struct peer *peer; /* NULL unless it is open */
    struct dispatch_queue *queues[WORKER_ROLES];
};

static const char *const urls[MESH_MAX] = {"http://0/", "http://1/", "http://2/"};

static struct {
    size_t count;
    struct member members[MESH_MAX];
    struct peer_link links[MESH_MAX * MESH_MAX];
} mesh;

static struct peer_link *open_link(struct driver *driver, struct peer *peer, const char *url,
                                   const struct dispatch_options options[WORKER_ROLES])
{
    struct member *from = OWNER_OF(driver, struct member, driver), *to = &mesh.members[url[strlen("http://")] - '0'];
    struct peer_link *link = &mesh.links[(from - mesh.members) * MESH_MAX + (to - mesh.members)];
    *link = (struct peer_link){from, to, peer, {0}};
    for (size_t role = 0; role < WORKER_ROLES; role++)
        link->queues[role] = dispatch_queue_new(&options[role]);
    return link;
}

static void close_link(struct peer_link *link)
{
    for (size_t role = 0; role < WORKER_ROLES; role++)
        dispatch_queue_free(link->queues[role]);
    link->peer = NULL;
}

static enum err submit(struct peer_link *link, enum worker_role role, const struct dispatch_task *task, mono_ms now)
{
    return dispatch_queue_submit(link->queues[role], task, now);
}

static void resume(struct peer_link *link, enum worker_role role)
{
    dispatch_queue_resume(link->queues[role]);
}

static void answer_as_java(const struct member *member, struct call *call)
{
    bool listing = strcmp(call->path, "apps/") == 0;
    if (listing && member->listing_hangs != NULL)
        member->listing_hangs(mesh.members);
    call->status = listing || text_starts_with(call->path, PEER_PATH_JAVA_BATCH) ? 200 : 404;
    buf_add_text(&call->reply, listing ? member->java_listing : "{\"responseList\":[]}");
}

static void answer(const struct member *member, struct call *call)
{
    static const struct {
        const char *path;
        inbound_fn *answer;
    } routes[] = {{PEER_PATH_HELLO, inbound_hello},
                  {PEER_PATH_CHANGES, inbound_changes},
                  {PEER_PATH_DIGESTS, inbound_digests},
                  {PEER_PATH_RECORDS, inbound_records},
                  {PEER_PATH_LEASES, inbound_leases}};
    const char *query = strchr(call->path, '=');
    struct inbound request = {member->cluster, buf_text(&call->body), call->body.len,
                              .sender = query ? query + 1 : NULL};
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (text_starts_with(call->path, routes[i].path))
            call->status = routes[i].answer(&request, &call->reply, NULL) == ERR_OK ? 200 : 400;
    assert_int_equal(call->status, 200);
}

static enum err make_call(struct peer_link *link, enum worker_role role, struct call *call, struct errmsg *why)
{
    struct member *to = link->to;
    if (link->from->cannot_call[to - mesh.members] || (to->cluster == NULL && to->java_listing == NULL))
        return err_set(why, ERR_IO, "no route");
    if (to->loses_a_listing && strcmp(call->path, "apps/") == 0) {
        to->loses_a_listing = false;
        buf_add_text(&call->reply, "{");
        mesh_run(call->read_timeout);
        return err_set(why, ERR_TIMEOUT, "no answer");
    }
    if (to->refusals_left > 0 && strcmp(call->path, PEER_PATH_CHANGES) == 0) {
        to->refusals_left--;
        call->status = to->refusal;
        return ERR_OK;
    }
    (to->java_listing != NULL ? answer_as_java : answer)(to, call);
    link->from->sync_bytes += role == WORKER_SYNC ? call->body.len + call->reply.len : 0;
    if (to != link->from && to->calls_left > 0 && --to->calls_left == 0)
        for (size_t i = 0; i < mesh.count; i++)
            mesh_link(to, &mesh.members[i], false);
    return ERR_OK;
}

static struct moment read_clock(struct clock *clock)
{
    return OWNER_OF(clock, struct member, clock)->site.now;
}

static void opening(void *ctx, bool copied)
{
    struct member *member = ctx;
    member->openings++;
    member->copied = copied;
}

struct member *mesh_open(size_t count)
{
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
    mesh.count = count;
    for (size_t i = 0; i < count; i++)
        mesh.members[i] = (struct member){
            .site = site_open(i + 1),
            .clock.now = read_clock,
            .driver = {open_link, close_link, submit, resume, .call = make_call},
        };
    return mesh.members;
}

void mesh_close(void)
{
    for (size_t i = 0; i < mesh.count; i++) {
        cluster_free(mesh.members[i].cluster);
        site_close(&mesh.members[i].site);
    }
}

void mesh_start(struct member *member, bool restored)
{
    member->cluster = cluster_new(&(struct cluster_options){
        .registry = member->site.registry,
        .clock = &member->clock,
        .driver = &member->driver,
        .node_id = (uint64_t)(member - mesh.members) + 1,
        .probe_interval = MESH_PROBE,
        .renewal_delay = 500,
        .renewal_expiry = SECONDS(30),
        .change_expiry = SECONDS(30), /* so that what a longer cut loses is left to repair */
        .max_queued = 10000,
        .max_message = 8 << 20,
        .max_wait = MESH_MAX_WAIT,
        .restored = restored,
        .opening = opening,
        .opening_ctx = member,
    });
    require(member->cluster != NULL);
    assert_int_equal(cluster_set_peers(member->cluster, urls, mesh.count, NULL), ERR_OK);
}

struct member *mesh_open_started(size_t count)
{
    struct member *members = mesh_open(count);
    for (size_t i = 0; i < count; i++)
        mesh_start(&members[i], false);
    mesh_run(0);
    return members;
}

void mesh_link(struct member *a, struct member *b, bool works)
{
    a->cannot_call[b - mesh.members] = b->cannot_call[a - mesh.members] = !works;
}

static bool take_turn(struct peer_link *link, enum worker_role role)
{
    if (link->peer == NULL)
        return false;
    mono_ms now = link->from->site.now.mono;
    const struct dispatch_batch *batch = dispatch_queue_take(link->queues[role], now);
    if (batch != NULL)
        dispatch_queue_finish(link->queues[role], batch, peer_process(link->peer, role, batch), now);
    return batch != NULL;
}

static void work(void)
{
    for (bool busy = true; busy;) {
        busy = false;
        for (size_t i = 0; i < COUNT_OF(mesh.links) * WORKER_ROLES; i++)
            busy |= take_turn(&mesh.links[i / WORKER_ROLES], i % WORKER_ROLES);
    }
}

static void step(struct member *member)
{
    site_wait(&member->site, STEP);
    if (member->cluster == NULL)
        return;
    cluster_check_wait(member->cluster);
    if (member->site.now.mono % MESH_PROBE == 0)
        cluster_probe(member->cluster);
}

void mesh_run(mono_ms time)
{
    for (work(); time > 0; time -= STEP) {
        for (size_t i = 0; i < mesh.count; i++)
            step(&mesh.members[i]);
        work();
    }
}
