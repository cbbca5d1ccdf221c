#include "reader.h"

#include "muster/wire/listing.h"

static struct reader {
    mono_ms delta_until; /* after that, a delta may lack changes that this reader has not seen */
    struct served copy[MAX_INSTANCES];
} readers[MAX_NODES];

bool served_alike(const struct served *a, const struct served *b)
{
    if (a->instance == NULL || b->instance == NULL)
        return a->instance == b->instance;
    return a->status == b->status && a->override == b->override && a->dirty == b->dirty &&
           instance_equal(a->instance, b->instance);
}

struct served served_at(const struct node *node, int number, struct lease *lease)
{
    const struct key *key = instance_key(number);
    struct served served = {0};
    registry_get(node->registry, key->app, key->id, node_now(node), &served, lease);
    return served;
}

static enum err apply(void *ctx, const struct served *served, struct errmsg *why)
{
    (void)why;
    struct served *held = &((struct reader *)ctx)->copy[instance_number(served->instance->key)];
    served_release(held);
    if (served->action != ACTION_DELETED)
        *held = served_copy(served);
    return ERR_OK;
}

static struct wire_listing fetch(struct reader *reader, const struct node *node, enum view_kind kind)
{
    struct view_reply reply;
    must(view_read(node->view, &(struct view_query){.kind = kind}, node_now(node), &reply) == ERR_OK);
    struct buf text = {0};
    for (size_t i = 0; i < reply.body->count; i++)
        buf_add(&text, reply.body->parts[i]->data, reply.body->parts[i]->len);
    rope_unref(reply.body);

    struct wire_listing listing;
    struct wire_listing_reader callbacks = {.instance = apply, .context = reader};
    must(wire_read_listing(text.data, text.len, &callbacks, &listing, NULL) == ERR_OK);
    buf_free(&text);
    return listing;
}

void reader_poll(const struct node *node)
{
    struct reader *reader = &readers[node->index];
    bool by_delta = world.now < reader->delta_until;
    if (!by_delta)
        reader_forget(node);
    struct wire_listing listing = fetch(reader, node, by_delta ? VIEW_DELTA : VIEW_ALL);
    totals.deltas += by_delta;
    reader->delta_until = world.now + DELTA_RETENTION;

    size_t counts[STATUS_COUNT] = {0};
    for (int i = 0; i < (world.plan.ballast ? MAX_INSTANCES : MAX_SUBJECTS); i++) {
        struct served served = served_at(node, i, NULL);
        if (!served_alike(&served, &reader->copy[i]))
            fail("listing plus deltas is not the listing: instance %d on node %d", i, node->index);
        counts[served.status] += served.instance != NULL;
        served_release(&served);
    }
    char hash[WIRE_HASH_SIZE];
    wire_hash(hash, counts);
    if (strcmp(hash, listing.hash) != 0)
        fail("node %d gives the hash %s for %s", node->index, listing.hash, hash);
}

void reader_forget(const struct node *node)
{
    struct reader *reader = &readers[node->index];
    reader->delta_until = 0;
    for (size_t i = 0; i < MAX_INSTANCES; i++)
        served_release(&reader->copy[i]);
}
