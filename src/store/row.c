#include "row.h"

#include <stdlib.h>

#include "muster/base/hash.h"
#include "muster/wire/json.h"
#include "muster/wire/rule.h"

_Static_assert(STATUS_COUNT == 5 && INSTANCE_TEXT_COUNT == 12 && DATA_CENTER_AMAZON == 2,
               "rows hold these by number, so a change needs a new version of the format");

enum text_form { TEXT_UNSET, TEXT_FOLLOWS, TEXT_IS_ID };

static int64_t checksum_of(const struct row *row, const struct key *key)
{
    uint64_t attributions = row->attributions_len > 0 ? hash_stable(row->attributions, row->attributions_len) : 0;
    return (int64_t)(hash_stable(row->bytes, row->len) ^ attributions ^ key->digest ^ (uint64_t)row->saved_at);
}

/* ---- Writing ---- */

static void put_number(struct buf *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buf_add_char(out, (char)(number | 0x80));
    buf_add_char(out, (char)number);
}

static void put_text(struct buf *out, const char *text)
{
    buf_add(out, text, strlen(text) + 1);
}

static void put_stamp(struct buf *out, struct stamp stamp)
{
    put_number(out, stamp.time);
    put_number(out, stamp.node);
}

static void put_port(struct buf *out, struct port port)
{
    put_number(out, (uint32_t)port.number);
    put_number(out, port.enabled);
}

static void put_pairs(struct buf *out, struct pairs pairs)
{
    put_number(out, pairs.count);
    for (size_t i = 0; i < pairs.count; i++) {
        put_text(out, pairs.items[i].name);
        put_text(out, pairs.items[i].value);
    }
}

static void put_instance(struct buf *out, const struct instance *instance)
{
    struct instance_unpacked unpacked;
    const struct instance_fields *fields = instance_unpack(instance, &unpacked);
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++) {
        const char *text = fields->text[i];
        enum text_form form = text == NULL ? TEXT_UNSET : text == instance->key->id ? TEXT_IS_ID : TEXT_FOLLOWS;
        put_number(out, form);
        if (form == TEXT_FOLLOWS)
            put_text(out, text);
    }
    put_port(out, fields->port);
    put_port(out, fields->secure_port);
    put_number(out, (uint32_t)fields->country_id);
    put_number(out, fields->renewal_interval_s);
    put_number(out, fields->duration_s);
    put_number(out, fields->data_center);
    put_pairs(out, fields->data_center_metadata);
    put_pairs(out, fields->metadata);
}

static void put_registration(struct buf *out, const struct registration *registration, struct ages ages)
{
    put_stamp(out, registration->stamp);
    put_stamp(out, registration->edit);
    put_number(out, registration->dirty);
    put_number(out, registration->reported);
    put_number(out, registration->report_missing);
    put_number(out, ages.lease);
    put_number(out, ages.listed);
    put_instance(out, registration->instance);
}

struct row row_encode(const struct replica *replica, wall_ms now, struct buf *scratch)
{
    const struct record parts = record_to_parts(&replica->record), *record = &parts;
    buf_clear(scratch);
    put_number(scratch, replica->ages.idle);
    put_stamp(scratch, record->cancellation.stamp);
    put_number(scratch, record->cancellation.dirty);
    put_stamp(scratch, record->override.stamp);
    put_number(scratch, record->override.dirty);
    put_number(scratch, record->override.status);
    if (record->registration.instance != NULL)
        put_registration(scratch, &record->registration, replica->ages);
    if (record->key->kind == RECORD_RULE)
        wire_write_rule(scratch, replica->record.ruling.rule);

    struct row row = {record->key->app, record->key->id, now, .bytes = buf_text(scratch), .len = scratch->len};
    row.attributions = record->attributions != NULL ? record->attributions->bytes : "";
    row.attributions_len = record->attributions != NULL ? record->attributions->len : 0;
    row.checksum = checksum_of(&row, record->key);
    return row;
}

/* ---- Reading ---- */

/* Remembers its first error, and then yields harmless values. */
struct row_reader {
    const char *at, *end;
    enum err rc;
};

static void give_up(struct row_reader *in, enum err rc)
{
    in->at = in->end;
    in->rc = in->rc != ERR_OK ? in->rc : rc;
}

static uint64_t take_number(struct row_reader *in, uint64_t max)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end && number <= max; shift += 7) {
        unsigned char byte = (unsigned char)*in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80 && number <= max)
            return number;
    }
    give_up(in, ERR_INVALID);
    return 0;
}

static int64_t take_time(struct row_reader *in)
{
    return (int64_t)take_number(in, INT64_MAX);
}

static const char *take_text(struct row_reader *in)
{
    const char *text = in->at, *nul = memchr(text, '\0', (size_t)(in->end - text));
    if (nul == NULL) {
        give_up(in, ERR_INVALID);
        return "";
    }
    in->at = nul + 1;
    return text;
}

static struct stamp take_stamp(struct row_reader *in)
{
    wall_ms time = take_time(in);
    return (struct stamp){time, take_number(in, UINT64_MAX)};
}

static struct port take_port(struct row_reader *in)
{
    int32_t number = (int32_t)take_number(in, UINT32_MAX);
    return (struct port){number, take_number(in, 1)};
}

/* The caller frees the items. */
static struct pairs take_pairs(struct row_reader *in)
{
    size_t count = take_number(in, (uint64_t)(in->end - in->at));
    struct pair *items = count > 0 ? malloc(count * sizeof *items) : NULL;
    if (count > 0 && items == NULL)
        give_up(in, ERR_NOMEM);
    for (size_t i = 0; items != NULL && i < count; i++) {
        items[i].name = take_text(in);
        items[i].value = take_text(in);
    }
    return (struct pairs){items, count};
}

static struct instance *take_instance(struct row_reader *in, struct key *key)
{
    struct instance_fields fields;
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++) {
        enum text_form form = take_number(in, TEXT_IS_ID);
        fields.text[i] = form == TEXT_UNSET ? NULL : form == TEXT_IS_ID ? key->id : take_text(in);
    }
    fields.port = take_port(in);
    fields.secure_port = take_port(in);
    fields.country_id = (int32_t)take_number(in, UINT32_MAX);
    fields.renewal_interval_s = (int32_t)take_number(in, INT32_MAX);
    fields.duration_s = (int32_t)take_number(in, INT32_MAX);
    fields.data_center = take_number(in, DATA_CENTER_AMAZON);
    fields.data_center_metadata = take_pairs(in);
    fields.metadata = take_pairs(in);
    if (fields.text[INSTANCE_HOST_NAME] == NULL || fields.text[INSTANCE_IP_ADDRESS] == NULL)
        give_up(in, ERR_INVALID);

    struct instance *instance = in->rc == ERR_OK ? instance_new(key, &fields) : NULL;
    if (instance == NULL)
        give_up(in, ERR_NOMEM);
    free((void *)fields.data_center_metadata.items);
    free((void *)fields.metadata.items);
    return instance;
}

static void take_registration(struct row_reader *in, struct replica *replica)
{
    struct registration *registration = &replica->record.registration;
    registration->stamp = take_stamp(in);
    registration->edit = take_stamp(in);
    registration->dirty = take_time(in);
    registration->reported = take_number(in, STATUS_COUNT - 1);
    registration->report_missing = take_number(in, 1);
    replica->ages.lease = take_time(in);
    replica->ages.listed = take_number(in, 1);
    registration->instance = take_instance(in, replica->record.key);
}

/* Rules are few, so they are kept as JSON. A group of format 1 or 2 has none. */
static enum err take_rule(struct row_reader *in, struct record *record)
{
    json_t *object = NULL;
    enum err rc = in->rc;
    if (in->at < in->end)
        rc = wire_json_parse(in->at, (size_t)(in->end - in->at), NULL, &object, &(struct errmsg){0});
    if (rc == ERR_OK)
        rc = wire_read_ruling(object, record, NULL);
    else
        record_from_parts(record, NULL);
    json_decref(object);
    return rc == ERR_TOO_LARGE ? ERR_INVALID : rc;
}

static enum err take_replica(struct row_reader *in, struct replica *replica)
{
    struct record *record = &replica->record;
    replica->ages.idle = take_time(in);
    record->cancellation.stamp = take_stamp(in);
    record->cancellation.dirty = take_time(in);
    record->override.stamp = take_stamp(in);
    record->override.dirty = take_time(in);
    record->override.status = take_number(in, STATUS_COUNT - 1);
    if (record->key->kind == RECORD_RULE)
        return take_rule(in, record);
    if (in->at < in->end)
        take_registration(in, replica);
    return in->at == in->end ? in->rc : ERR_INVALID;
}

enum err row_decode(const struct row *row, struct replica *replica)
{
    *replica = (struct replica){.record.key = key_new(row->app, row->id)};
    if (replica->record.key == NULL)
        return ERR_NOMEM;
    enum err rc = ERR_INVALID;
    if (row->checksum == checksum_of(row, replica->record.key))
        rc = take_replica(&(struct row_reader){row->bytes, row->bytes + row->len, ERR_OK}, replica);
    if (rc == ERR_OK)
        rc = attributions_load(row->attributions, row->attributions_len, &replica->record.attributions);
    if (rc != ERR_OK)
        record_release(&replica->record);
    return rc;
}
