#include "reader.h"

static struct reader {
    mono_ms delta_until; /* after that, a delta may lack changes that this reader has not seen */
    struct served copy[MAX_INSTANCES];
} readers[MAX_SERVERS];

bool served_alike(const struct served *a, const struct served *b)
{
    if (a->instance == NULL || b->instance == NULL)
        return a->instance == b->instance;
    return a->status == b->status && a->override == b->override && a->dirty == b->dirty &&
           instance_equal(a->instance, b->instance);
}

struct served served_at(const struct server *server, int number, struct lease *lease)
{
    const struct key *key = instance_key(number);
    struct served served = {0};
    registry_get(server->node.registry, key->app, key->id, server_now(server), &served, lease);
    return served;
}

static enum err apply(void *copy, const struct served *served, struct errmsg *why)
{
    (void)why;
    struct served *held = &((struct served *)copy)[instance_number(served->instance->key)];
    served_release(held);
    if (served->action != ACTION_DELETED)
        *held = served_copy(served);
    return ERR_OK;
}

struct wire_listing reader_apply(struct served copy[MAX_INSTANCES], const struct rope *body)
{
    struct buf text = {0};
    for (size_t i = 0; i < body->count; i++)
        buf_add(&text, body->parts[i]->data, body->parts[i]->len);
    struct wire_listing listing;
    struct wire_listing_reader callbacks = {.instance = apply, .context = copy};
    must(wire_read_listing(text.data, text.len, &callbacks, &listing, NULL) == ERR_OK);
    buf_free(&text);
    return listing;
}

static struct wire_listing fetch(struct reader *reader, const struct server *server, enum view_kind kind)
{
    struct view_reply reply;
    must(view_read(server->node.view, &(struct view_query){.kind = kind}, server_now(server), &reply) == ERR_OK);
    struct wire_listing listing = reader_apply(reader->copy, reply.body);
    rope_unref(reply.body);
    return listing;
}

void reader_poll(const struct server *server)
{
    struct reader *reader = &readers[server->index];
    bool by_delta = world.now < reader->delta_until;
    if (!by_delta)
        reader_forget(server);
    struct wire_listing listing = fetch(reader, server, by_delta ? VIEW_DELTA : VIEW_ALL);
    totals.deltas += by_delta;
    reader->delta_until = world.now + DELTA_RETENTION;

    size_t counts[STATUS_COUNT] = {0};
    for (int i = 0; i < MAX_SUBJECTS + world.plan.ballast; i++) {
        struct served served = served_at(server, i, NULL);
        if (!served_alike(&served, &reader->copy[i]))
            fail("listing plus deltas is not the listing: instance %d on node %d", i, server->index);
        counts[served.status] += served.instance != NULL;
        served_release(&served);
    }
    char hash[WIRE_HASH_SIZE];
    wire_hash(hash, counts);
    if (strcmp(hash, listing.hash) != 0)
        fail("node %d gives the hash %s for %s", server->index, listing.hash, hash);
}

void reader_forget(const struct server *server)
{
    struct reader *reader = &readers[server->index];
    reader->delta_until = 0;
    for (size_t i = 0; i < MAX_INSTANCES; i++)
        served_release(&reader->copy[i]);
}
