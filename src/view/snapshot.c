#include "snapshot.h"

#include <stdlib.h>

#include "muster/base/text.h"

/* A reply up to this size becomes one blob, which is the cheapest to send. A larger one stays in pieces, so that a
 * change copies little and slow readers of different versions share most of it. */
#define MAX_JOINED_BYTES ((size_t)256 << 10)

struct renderer {
    struct snapshot *snapshot;
    struct wire_style style;
    char hash[WIRE_HASH_SIZE];
    struct wire_summary summary;
    bool compressed;
    struct buf text;
    struct gzip gzip;
    struct gzip_sum sum;
    struct rope *rope;
};

bool snapshot_pin(struct snapshot *snapshot, const struct list *list)
{
    if (list->chunk_count > 0 && (snapshot->chunks = malloc(list->chunk_count * sizeof list->chunks[0])) == NULL)
        return false;
    snapshot->chunk_count = list->chunk_count;
    for (size_t i = 0; i < list->chunk_count; i++)
        snapshot->chunks[i] = chunk_ref(list->chunks[i]);
    return true;
}

void snapshot_unpin(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        chunk_unref(snapshot->chunks[i]);
    free(snapshot->chunks);
}

static enum seam seam_between(const struct entry *before, const struct entry *after)
{
    return strcmp(before->key->app, after->key->app) == 0 ? SEAM_SAME_APPLICATION : SEAM_NEW_APPLICATION;
}

static enum seam seam_before_chunk(const struct snapshot *snapshot, size_t at)
{
    if (at == 0)
        return SEAM_START;
    const struct chunk *before = snapshot->chunks[at - 1];
    return seam_between(before->entries[before->count - 1], snapshot->chunks[at]->entries[0]);
}

static void write_instance(struct renderer *renderer, enum seam seam, const struct served *served)
{
    enum wire_root root = renderer->snapshot->root;
    if (seam == SEAM_NEW_APPLICATION)
        wire_render_application_close(&renderer->text, &renderer->style, root);
    if (seam != SEAM_START)
        wire_render_separator(&renderer->text, &renderer->style);
    if (seam != SEAM_SAME_APPLICATION)
        wire_render_application_open(&renderer->text, &renderer->style, root, served->instance->key->app);
    wire_render_instance(&renderer->text, &renderer->style, root, served);
}

static void write_chunk(struct renderer *renderer, const struct chunk *chunk, enum seam first_seam)
{
    struct served batch[64]; /* borrows the entries' documents */
    buf_clear(&renderer->text);
    for (size_t start = 0; start < chunk->count; start += COUNT_OF(batch)) {
        struct entry *const *entries = &chunk->entries[start];
        size_t count = chunk->count - start < COUNT_OF(batch) ? chunk->count - start : COUNT_OF(batch);
        for (size_t i = 0; i < count; i++)
            batch[i] = entries[i]->served;
        if (!renderer->style.compact)
            registry_refresh_renewals(renderer->snapshot->registry, batch, count);
        for (size_t i = 0, at = start; i < count; i++, at++)
            write_instance(renderer, at == 0 ? first_seam : seam_between(chunk->entries[at - 1], entries[i]),
                           &batch[i]);
    }
}

/* At random, so that chunks which were rendered together do not go stale together. The compact form has no leases. */
static mono_ms choose_stale_time(struct renderer *renderer)
{
    struct snapshot *snapshot = renderer->snapshot;
    if (renderer->style.compact)
        return MONO_NEVER;
    return snapshot->now + random_between(&snapshot->random, VIEW_MAX_LEASE_AGE / 2, VIEW_MAX_LEASE_AGE);
}

static struct piece *render_piece(struct renderer *renderer, const struct chunk *chunk, enum seam seam)
{
    struct piece *piece = malloc(sizeof *piece);
    if (piece == NULL)
        return NULL;
    write_chunk(renderer, chunk, seam);
    *piece = (struct piece){
        .bytes = renderer->compressed ? gzip_part(&renderer->gzip, &renderer->text) : blob_from_buf(&renderer->text),
        .sum = renderer->compressed ? gzip_sum_of(&renderer->text) : (struct gzip_sum){0},
        .seam = seam,
        .stale_at = choose_stale_time(renderer),
    };
    renderer->snapshot->chunks_rendered++;
    if (piece->bytes != NULL)
        return piece;
    free(piece);
    return NULL;
}

static bool add_chunk(struct renderer *renderer, size_t at)
{
    struct snapshot *snapshot = renderer->snapshot;
    struct chunk *chunk = snapshot->chunks[at];
    enum seam seam = seam_before_chunk(snapshot, at);
    const struct piece *piece = chunk->pieces[snapshot->form];
    if (piece == NULL || piece->seam != seam || piece->stale_at <= snapshot->now) {
        chunk_drop_piece(chunk, snapshot->form);
        if ((piece = chunk->pieces[snapshot->form] = render_piece(renderer, chunk, seam)) == NULL)
            return false;
    }
    rope_add(renderer->rope, piece->bytes);
    if (renderer->compressed)
        gzip_sum_append(&renderer->sum, piece->sum);
    if (piece->stale_at < snapshot->stale_at)
        snapshot->stale_at = piece->stale_at;
    return true;
}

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
    if (renderer->snapshot->root == WIRE_ROOT_LISTING)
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
        wire_render_application_close(&renderer->text, &renderer->style, renderer->snapshot->root);
    if (renderer->snapshot->root == WIRE_ROOT_LISTING)
        wire_render_listing_close(&renderer->text, &renderer->style, &renderer->summary);
    if (!renderer->compressed)
        return rope_take(renderer->rope, blob_from_buf(&renderer->text));
    gzip_sum_append(&renderer->sum, gzip_sum_of(&renderer->text));
    return rope_take(renderer->rope, gzip_tail(&renderer->gzip, &renderer->text, renderer->sum));
}

static bool add_everything(struct renderer *renderer)
{
    bool ok = add_head(renderer);
    for (size_t i = 0; ok && i < renderer->snapshot->chunk_count; i++)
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

static struct rope *snapshot_finish(struct snapshot *snapshot, struct rope *rope)
{
    snapshot->bytes_kept = rope->len;
    if (rope->len > MAX_JOINED_BYTES)
        return rope_ref(rope);
    if (snapshot->chunk_count == 1) /* whatever outdates the reply outdates its only piece */
        chunk_drop_piece(snapshot->chunks[0], snapshot->form);
    else
        snapshot->bytes_kept *= 2;
    return rope_join(rope);
}

struct rope *snapshot_render(struct snapshot *snapshot)
{
    struct renderer renderer = {
        .snapshot = snapshot,
        .style.format = snapshot->form & FORM_XML ? WIRE_XML : WIRE_JSON,
        .style.compact = snapshot->form & FORM_COMPACT,
        .style.own_id = snapshot->own_id,
        .summary = {.version = snapshot->version, .hash = renderer.hash, .empty = snapshot->chunk_count == 0},
        .compressed = snapshot->form & FORM_GZIP,
        .rope = rope_new(snapshot->chunk_count + 2),
    };
    wire_hash(renderer.hash, snapshot->hashed.by_status);
    snapshot->stale_at = MONO_NEVER;
    bool ok = renderer.rope != NULL && add_everything(&renderer);
    struct rope *body = ok ? snapshot_finish(snapshot, renderer.rope) : NULL;
    rope_unref(renderer.rope);
    buf_free(&renderer.text);
    gzip_release(&renderer.gzip);
    return body;
}
