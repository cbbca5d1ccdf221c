/* Writes a peer message. */
#include <inttypes.h>

#include "peer_record.h"

void peer_builder_add_record(struct peer_builder *builder, const struct replica *replica)
{
    buf_add_text(&builder->records, builder->records.len > 0 ? "," : "");
    peer_record_write(&builder->records, replica);
}

void peer_builder_add_lease(struct peer_builder *builder, const struct key *key, struct ages ages)
{
    struct buf *out = &builder->leases;
    buf_add_text(out, out->len > 0 ? ",[" : "[");
    buf_add_json_string(out, key->app);
    buf_add_char(out, ',');
    buf_add_json_string(out, key->id);
    buf_add_char(out, ',');
    buf_add_int(out, ages.lease);
    buf_add_text(out, ages.restored ? ",true]" : "]");
}

size_t peer_builder_size(const struct peer_builder *builder)
{
    return builder->records.len + builder->leases.len;
}

static void add_id(struct buf *out, uint64_t id)
{
    char text[PEER_ID_SIZE];
    peer_format_id(text, id);
    buf_add(out, text, sizeof text - 1);
}

static void write_id(struct buf *out, const char *opening, uint64_t id)
{
    if (id == 0)
        return;
    buf_add_text(out, opening);
    add_id(out, id);
    buf_add_char(out, '"');
}

static void write_header(struct buf *out, const struct peer_header *header)
{
    buf_add_text(out, "{\"protocol\":");
    buf_add_int(out, PEER_PROTOCOL);
    buf_add_text(out, header->ready ? ",\"ready\":true,\"clock\":" : ",\"ready\":false,\"clock\":");
    buf_add_int(out, header->clock);
    write_id(out, ",\"node\":\"", header->node);
    write_id(out, ",\"to\":\"", header->to);
    write_id(out, ",\"digest\":\"", header->digest);
    write_id(out, ",\"evicted\":\"", header->evicted);
    if (header->done != 0)
        buf_printf(out, ",\"done\":%" PRId64, header->done);
}

/* One string, since a JSON value for each digest would take twenty times the memory. */
static void write_digests(struct buf *out, const struct numbers *digests)
{
    buf_add_text(out, ",\"digests\":\"");
    for (size_t i = 0; i < numbers_count(digests); i++)
        add_id(out, numbers_at(digests, i));
    buf_add_char(out, '"');
}

static void write_indexes(struct buf *out, const struct numbers *indexes)
{
    for (size_t i = 0; i < numbers_count(indexes); i++) {
        buf_add_text(out, i == 0 ? ",\"indexes\":[" : ",");
        buf_add_int(out, (int64_t)numbers_at(indexes, i));
    }
    buf_add_char(out, ']');
}

static void write_list(struct buf *out, const char *opening, const struct buf *items)
{
    if (items->len == 0)
        return;
    buf_add_text(out, opening);
    buf_add(out, items->data, items->len);
    buf_add_char(out, ']');
}

void peer_builder_finish(struct peer_builder *builder, struct buf *out)
{
    write_header(out, &builder->header);
    if (numbers_count(&builder->digests) > 0)
        write_digests(out, &builder->digests);
    if (numbers_count(&builder->indexes) > 0)
        write_indexes(out, &builder->indexes);
    write_list(out, ",\"leases\":[", &builder->leases);
    write_list(out, ",\"records\":[", &builder->records);
    buf_add_char(out, '}');
    out->failed |= builder->records.failed || builder->leases.failed || builder->digests.bytes.failed ||
                   builder->indexes.bytes.failed;
    peer_builder_free(builder);
}

void peer_builder_free(struct peer_builder *builder)
{
    buf_free(&builder->records);
    buf_free(&builder->leases);
    numbers_free(&builder->digests);
    numbers_free(&builder->indexes);
    *builder = (struct peer_builder){0};
}
