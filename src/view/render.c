#include "render.h"

#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "muster/view/view.h"

/* A reply up to this size becomes one blob, which is the cheapest to send. A larger one stays in pieces, so that a
 * change copies little and slow readers of different versions share most of it. */
#define MAX_JOINED_BYTES ((size_t)256 << 10)

/* What comes before an instance in a reply, and so which punctuation it needs. */
enum predecessor { AFTER_HEAD, AFTER_SAME_APPLICATION, AFTER_OTHER_APPLICATION };

struct piece {
    struct blob *bytes;
    struct gzip_sum sum;          /* only if compressed */
    uint64_t fingerprint;         /* of its chunk */
    enum predecessor predecessor; /* of its first instance */
    uint64_t primer, ending;      /* from write_primer, for the instance before it and its own last one; or 0 */
    mono_ms stale_at;
};

struct renderer {
    struct rendering *rendering;
    struct wire_style style;
    char hash[WIRE_HASH_SIZE];
    struct wire_summary summary;
    bool compressed;
    struct pieces old, made;
    size_t old_passed; /* the old pieces before this one are taken over or outdated */
    struct buf text, primer;
    struct gzip gzip;
    struct gzip_sum sum;
    struct rope *rope;
};

void pieces_release(struct pieces *pieces, struct budget *budget)
{
    for (size_t i = 0; i < pieces->count; i++)
        blob_unref(pieces->items[i].bytes);
    budget_release(budget, pieces->count * sizeof *pieces->items);
    free(pieces->items);
    *pieces = (struct pieces){0};
}

/* ---- One chunk ---- */

static enum predecessor predecessor_of(const struct snapshot *snapshot, size_t at, size_t offset)
{
    if (at == 0 && offset == 0)
        return AFTER_HEAD;
    const struct catalog_chunk *chunk = snapshot->chunks[at], *earlier = snapshot->chunks[offset > 0 ? at : at - 1];
    const struct catalog_item *before = earlier->items[(offset > 0 ? offset : earlier->count) - 1];
    return strcmp(before->key->app, chunk->items[offset]->key->app) == 0 ? AFTER_SAME_APPLICATION
                                                                         : AFTER_OTHER_APPLICATION;
}

static void write_instance(struct renderer *renderer, enum predecessor predecessor, const struct served *served)
{
    enum wire_root root = renderer->rendering->root;
    if (predecessor == AFTER_OTHER_APPLICATION)
        wire_render_application_close(&renderer->text, &renderer->style, root);
    if (predecessor != AFTER_HEAD)
        wire_render_separator(&renderer->text, &renderer->style);
    if (predecessor != AFTER_SAME_APPLICATION)
        wire_render_application_open(&renderer->text, &renderer->style, root, served->instance->key->app);
    wire_render_instance(&renderer->text, &renderer->style, root, served);
}

/* Returns its last instance, as written. */
static struct served write_chunk(struct renderer *renderer, size_t at)
{
    const struct snapshot *snapshot = &renderer->rendering->snapshot;
    const struct catalog_chunk *chunk = snapshot->chunks[at];
    struct served batch[64]; /* borrows the items' documents */
    buf_clear(&renderer->text);
    for (size_t start = 0; start < chunk->count; start += COUNT_OF(batch)) {
        size_t count = MIN(chunk->count - start, COUNT_OF(batch));
        for (size_t i = 0; i < count; i++)
            batch[i] = chunk->items[start + i]->served;
        if (!renderer->style.compact)
            catalog_refresh_renewals(renderer->rendering->catalog, batch, count);
        for (size_t i = 0; i < count; i++)
            write_instance(renderer, predecessor_of(snapshot, at, start + i), &batch[i]);
    }
    return batch[(chunk->count - 1) % COUNT_OF(batch)];
}

/* Compressing a piece's first instance from nothing takes as many bytes as fifteen more, so the compressor is primed
 * with the instance before. Its lease time is blanked: the piece that holds it can then be refreshed without the next
 * one. Returns a hash of the primer, or 0 if memory ran out. */
static uint64_t write_primer(struct renderer *renderer, const struct served *served)
{
    struct buf *primer = &renderer->primer;
    buf_clear(primer);
    wire_render_instance(primer, &renderer->style, renderer->rendering->root, served);
    wire_blank_renewals(primer);
    return primer->failed ? 0 : hash_seeded(primer->data, primer->len);
}

static uint64_t last_ending(const struct pieces *pieces)
{
    return pieces->count > 0 ? pieces->items[pieces->count - 1].ending : 0;
}

static void compress_piece(struct renderer *renderer, size_t at, const struct served *last, struct piece *piece)
{
    const struct catalog_chunk *earlier = at > 0 ? renderer->rendering->snapshot.chunks[at - 1] : NULL;
    piece->ending = write_primer(renderer, last);
    piece->primer = earlier != NULL ? write_primer(renderer, &earlier->items[earlier->count - 1]->served) : 0;
    if (piece->primer != last_ending(&renderer->made)) /* its lease time had another number of digits */
        piece->primer = 0;
    if (piece->primer == 0)
        buf_clear(&renderer->primer);
    piece->bytes = gzip_part(&renderer->gzip, &renderer->primer, &renderer->text);
    piece->sum = gzip_sum_of(&renderer->text);
}

/* At random, so that chunks which were rendered together do not go stale together. The compact form has no leases. */
static mono_ms choose_stale_time(struct renderer *renderer)
{
    struct rendering *rendering = renderer->rendering;
    if (renderer->style.compact)
        return MONO_NEVER;
    return rendering->now + random_between(&rendering->random, VIEW_MAX_LEASE_AGE / 2, VIEW_MAX_LEASE_AGE);
}

static void render_piece(struct renderer *renderer, size_t at, struct piece *piece)
{
    struct served last = write_chunk(renderer, at);
    if (renderer->compressed)
        compress_piece(renderer, at, &last, piece);
    else
        piece->bytes = blob_from_buf(&renderer->text);
    piece->stale_at = choose_stale_time(renderer);
    renderer->rendering->chunks_rendered++;
    if (piece->bytes != NULL)
        blob_charge(piece->bytes, renderer->rendering->budget);
}

/* Chunks keep their order, so the search goes on from the last one found. */
static bool reuse_piece(struct renderer *renderer, struct piece *piece)
{
    size_t at = renderer->old_passed;
    while (at < renderer->old.count && renderer->old.items[at].fingerprint != piece->fingerprint)
        at++;
    if (at == renderer->old.count)
        return false;
    renderer->old_passed = at + 1;
    struct piece *old = &renderer->old.items[at];
    bool fits =
        old->predecessor == piece->predecessor && (old->primer == 0 || old->primer == last_ending(&renderer->made));
    if (!fits || old->stale_at <= renderer->rendering->now)
        return false;
    *piece = *old;
    old->bytes = NULL;
    return true;
}

static bool add_chunk(struct renderer *renderer, size_t at)
{
    struct rendering *rendering = renderer->rendering;
    struct piece piece = {.fingerprint = rendering->snapshot.chunks[at]->fingerprint,
                          .predecessor = predecessor_of(&rendering->snapshot, at, 0)};
    if (!reuse_piece(renderer, &piece))
        render_piece(renderer, at, &piece);
    if (piece.bytes == NULL)
        return false;
    renderer->made.items[renderer->made.count++] = piece;
    rope_add(renderer->rope, piece.bytes);
    if (renderer->compressed)
        gzip_sum_append(&renderer->sum, piece.sum);
    rendering->stale_at = MIN(rendering->stale_at, piece.stale_at);
    return true;
}

/* ---- The reply ---- */

/* Takes over the caller's reference. */
static bool rope_take(struct rope *rope, struct blob *part)
{
    if (part == NULL)
        return false;
    rope_add(rope, part);
    blob_unref(part);
    return true;
}

static bool add_head(struct renderer *renderer)
{
    if (renderer->rendering->root == WIRE_ROOT_LISTING)
        wire_render_listing_open(&renderer->text, &renderer->style, &renderer->summary);
    if (!renderer->compressed)
        return rope_take(renderer->rope, blob_from_buf(&renderer->text));
    renderer->sum = gzip_sum_of(&renderer->text);
    return rope_take(renderer->rope, gzip_head(&renderer->gzip, &renderer->text));
}

static bool add_tail(struct renderer *renderer)
{
    buf_clear(&renderer->text);
    if (!renderer->summary.empty)
        wire_render_application_close(&renderer->text, &renderer->style, renderer->rendering->root);
    if (renderer->rendering->root == WIRE_ROOT_LISTING)
        wire_render_listing_close(&renderer->text, &renderer->style, &renderer->summary);
    if (!renderer->compressed)
        return rope_take(renderer->rope, blob_from_buf(&renderer->text));
    gzip_sum_append(&renderer->sum, gzip_sum_of(&renderer->text));
    return rope_take(renderer->rope, gzip_tail(&renderer->gzip, &renderer->text, renderer->sum));
}

static bool add_everything(struct renderer *renderer)
{
    bool ok = add_head(renderer);
    for (size_t i = 0; ok && i < renderer->rendering->snapshot.chunk_count; i++)
        ok = add_chunk(renderer, i);
    return ok && add_tail(renderer);
}

static struct rope *rope_join(const struct rope *rope)
{
    struct rope *joined = rope_new(1);
    if (joined == NULL || !rope_take(joined, blob_new(NULL, rope->len))) {
        rope_unref(joined);
        return NULL;
    }
    for (size_t i = 0, at = 0; i < rope->count; at += rope->parts[i++]->len)
        memcpy(joined->parts[0]->data + at, rope->parts[i]->data, rope->parts[i]->len);
    return joined;
}

struct rope *render_reply(struct rendering *rendering, struct pieces *pieces)
{
    size_t count = rendering->snapshot.chunk_count;
    struct renderer renderer = {
        .rendering = rendering,
        .style.format = rendering->form & FORM_XML ? WIRE_XML : WIRE_JSON,
        .style.compact = rendering->form & FORM_COMPACT,
        .style.own_id = rendering->own_id,
        .summary = {.version = rendering->version, .hash = renderer.hash, .empty = count == 0},
        .compressed = rendering->form & FORM_GZIP,
        .old = *pieces,
        .made.items = malloc((count + 1) * sizeof(struct piece)),
        .rope = rope_new(count + 2),
    };
    wire_hash(renderer.hash, rendering->hashed.by_status);
    rendering->stale_at = MONO_NEVER;
    struct rope *body = NULL;
    if (renderer.made.items != NULL && renderer.rope != NULL && add_everything(&renderer))
        body = renderer.rope->len > MAX_JOINED_BYTES ? rope_ref(renderer.rope) : rope_join(renderer.rope);
    if (body != NULL)
        rope_charge(body, rendering->budget);

    *pieces = renderer.made;
    budget_charge(rendering->budget, pieces->count * sizeof(struct piece));
    if (count <= 1) /* a single piece is not kept: almost any change would outdate it */
        pieces_release(pieces, rendering->budget);
    pieces_release(&renderer.old, rendering->budget);
    rope_unref(renderer.rope);
    buf_free(&renderer.text);
    buf_free(&renderer.primer);
    gzip_release(&renderer.gzip);
    return body;
}
