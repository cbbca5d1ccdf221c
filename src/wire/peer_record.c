#include "peer_record.h"

#include "muster/wire/registration.h"
#include "muster/wire/render.h"
#include "muster/wire/rule.h"
#include "peer_attributions.h"

static void write_stamp(struct buf *out, const char *opening, struct stamp stamp)
{
    char node[PEER_ID_SIZE];
    peer_format_id(node, stamp.node);
    buf_add_text(out, opening);
    buf_add_char(out, '[');
    buf_add_int(out, stamp.time);
    buf_add_text(out, ",\"");
    buf_add_text(out, node);
    buf_add_text(out, "\"]");
}

static void write_number(struct buf *out, const char *opening, int64_t number)
{
    buf_add_text(out, opening);
    buf_add_int(out, number);
}

static void write_registration(struct buf *out, const struct registration *registration, struct ages ages)
{
    write_stamp(out, ",\"registration\":{\"stamp\":", registration->stamp);
    if (stamp_exists(registration->edit))
        write_stamp(out, ",\"edit\":", registration->edit);
    write_number(out, ",\"age\":", ages.lease);
    buf_add_text(out, ages.restored ? ",\"restored\":true" : "");
    buf_add_text(out, ages.listed ? "" : ",\"evicted\":true");
    buf_add_text(out, registration->report_missing ? ",\"reportMissing\":true" : "");

    struct served served = {.instance = registration->instance,
                            .status = registration->reported,
                            .override = STATUS_UNKNOWN,
                            .dirty = registration->dirty};
    buf_add_text(out, ",\"instance\":");
    wire_render_instance(out, &(struct wire_style){.format = WIRE_JSON}, WIRE_ROOT_LISTING, &served);
    buf_add_char(out, '}');
}

void peer_record_write(struct buf *out, const struct replica *replica)
{
    const struct record parts = record_to_parts(&replica->record), *record = &parts;
    buf_add_text(out, "{\"app\":");
    buf_add_json_string(out, record->key->app);
    buf_add_text(out, ",\"id\":");
    buf_add_json_string(out, record->key->id);
    write_number(out, ",\"idle\":", replica->ages.idle);
    if (replica->ages.kept)
        write_number(out, ",\"age\":", replica->ages.lease);
    if (stamp_exists(record->cancellation.stamp)) {
        write_stamp(out, ",\"cancellation\":{\"stamp\":", record->cancellation.stamp);
        write_number(out, ",\"dirty\":", record->cancellation.dirty);
        buf_add_char(out, '}');
    }
    if (stamp_exists(record->override.stamp)) {
        write_stamp(out, ",\"override\":{\"stamp\":", record->override.stamp);
        write_number(out, ",\"dirty\":", record->override.dirty);
        buf_printf(out, ",\"status\":\"%s\"}", status_name(record->override.status));
    }
    if (record->registration.instance != NULL)
        write_registration(out, &record->registration, replica->ages);
    peer_attributions_write(out, record->attributions);
    if (record->key->kind == RECORD_RULE) {
        buf_add_text(out, ",\"rule\":");
        wire_write_rule(out, replica->record.ruling.rule);
    }
    buf_add_char(out, '}');
}

static bool read_number(const json_t *value, int64_t max, int64_t *number)
{
    *number = json_integer_value(value);
    return json_is_integer(value) && *number >= 0 && *number <= max;
}

static bool read_stamp(const json_t *value, struct stamp *stamp)
{
    const char *node = json_string_value(json_array_get(value, 1));
    return read_number(json_array_get(value, 0), PEER_TIME_MAX, &stamp->time) && stamp_exists(*stamp) && node != NULL &&
           peer_parse_id(node, &stamp->node);
}

static bool read_stamp_and_dirty(const json_t *part, struct stamp *stamp, int64_t *dirty)
{
    return read_stamp(json_object_get(part, "stamp"), stamp) &&
           read_number(json_object_get(part, "dirty"), INT64_MAX, dirty);
}

static bool read_override(const json_t *part, struct override *override)
{
    const char *status = json_string_value(json_object_get(part, "status"));
    return read_stamp_and_dirty(part, &override->stamp, &override->dirty) && status != NULL &&
           status_parse(status, &override->status);
}

static enum err read_registration(const json_t *part, struct replica *replica, struct errmsg *why)
{
    struct registration *registration = &replica->record.registration;
    const json_t *edit = json_object_get(part, "edit");
    if (!read_stamp(json_object_get(part, "stamp"), &registration->stamp) ||
        (edit != NULL && !read_stamp(edit, &registration->edit)) ||
        !read_number(json_object_get(part, "age"), PEER_TIME_MAX, &replica->ages.lease))
        return err_set(why, ERR_INVALID, "registration has a bad stamp, edit or age");
    replica->ages.restored = json_is_true(json_object_get(part, "restored"));
    replica->ages.listed = !json_is_true(json_object_get(part, "evicted"));
    registration->report_missing = json_is_true(json_object_get(part, "reportMissing"));

    struct served served;
    enum err rc = wire_read_instance(json_object_get(part, "instance"), &served, why);
    if (rc != ERR_OK)
        return rc;
    registration->instance = served.instance;
    registration->reported = served.status;
    registration->dirty = served.dirty;
    const struct key *own = served.instance->key, *named = replica->record.key;
    if (served.dirty == DIRTY_ABSENT || !key_equal(own, named))
        return err_set(why, ERR_INVALID, "registration.instance lacks its lastDirtyTimestamp or has another id");
    return ERR_OK;
}

static enum err read_parts(const json_t *object, struct replica *replica, struct errmsg *why)
{
    struct record *record = &replica->record;
    if (!read_number(json_object_get(object, "idle"), PEER_TIME_MAX, &replica->ages.idle))
        return err_set(why, ERR_INVALID, "idle is no age");
    const json_t *part = json_object_get(object, "cancellation");
    if (part != NULL && !read_stamp_and_dirty(part, &record->cancellation.stamp, &record->cancellation.dirty))
        return err_set(why, ERR_INVALID, "cancellation has a bad stamp or dirty");
    if ((part = json_object_get(object, "override")) != NULL && !read_override(part, &record->override))
        return err_set(why, ERR_INVALID, "override has a bad stamp, dirty or status");
    part = json_object_get(object, "registration");
    if (part != NULL && record->key->kind != RECORD_INSTANCE)
        return err_set(why, ERR_INVALID, "a rule or group has no registration");
    if (part != NULL)
        return read_registration(part, replica, why);
    const json_t *age = json_object_get(object, "age");
    replica->ages.kept = age != NULL;
    if (age != NULL && !read_number(age, PEER_TIME_MAX, &replica->ages.lease))
        return err_set(why, ERR_INVALID, "age has a bad value");
    return ERR_OK;
}

enum err peer_record_read(const json_t *object, struct replica *replica, struct errmsg *why)
{
    *replica = (struct replica){0};
    const char *app = json_string_value(json_object_get(object, "app"));
    const char *id = json_string_value(json_object_get(object, "id"));
    if (app == NULL || id == NULL || strlen(app) + strlen(id) + 2 > KEY_SIZE_MAX)
        return err_set(why, ERR_INVALID, "a record's app or id is missing or too long");
    if ((replica->record.key = key_new(app, id)) == NULL)
        return err_nomem(why);
    enum err rc = read_parts(object, replica, why);
    if (replica->record.key->kind == RECORD_RULE && rc == ERR_OK)
        rc = wire_read_ruling(json_object_get(object, "rule"), &replica->record, why);
    else if (replica->record.key->kind == RECORD_RULE)
        record_from_parts(&replica->record, NULL);
    if (rc == ERR_OK && replica->record.key->kind == RECORD_INSTANCE)
        replica->record.attributions = peer_attributions_read(object);
    return rc == ERR_OK ? rc : err_set(why, rc, "record %.100s/%.100s: %s", app, id, why->text);
}
