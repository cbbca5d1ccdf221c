#include "muster/wire/batch.h"

#include "decode.h"
#include "muster/base/text.h"
#include "muster/wire/json.h"
#include "muster/wire/registration.h"
#include "write_instance.h"

#define REQUEST_LIST "replicationList"
#define REPLY_LIST "responseList"

static const char *const action_names[] = {
    [WIRE_REGISTER] = "Register",
    [WIRE_HEARTBEAT] = "Heartbeat",
    [WIRE_CANCEL] = "Cancel",
    [WIRE_STATUS_UPDATE] = "StatusUpdate",
    [WIRE_DELETE_OVERRIDE] = "DeleteStatusOverride",
};

static struct writer open_item(struct buf *out)
{
    static const struct wire_style style = {.format = WIRE_JSON, .for_java = true};
    if (out->len > 0 && out->data[out->len - 1] != '[')
        buf_add_char(out, ',');
    struct writer writer = writer_start(out, &style, 0);
    writer_open_item(&writer, "item");
    return writer;
}

void wire_batch_open(struct buf *out)
{
    buf_add_text(out, "{\"" REQUEST_LIST "\":[");
}

void wire_batch_add(struct buf *out, const struct wire_batch_item *item)
{
    struct writer writer = open_item(out);
    writer_text(&writer, "appName", item->key->app);
    writer_text(&writer, "id", item->key->id);
    if (item->action != WIRE_CANCEL) {
        if (item->dirty != DIRTY_ABSENT)
            writer_number(&writer, "lastDirtyTimestamp", item->dirty);
        if (item->action == WIRE_HEARTBEAT && item->override != STATUS_UNKNOWN)
            writer_text(&writer, "overriddenStatus", status_name(item->override));
        writer_text(&writer, "status", status_name(item->status));
    }
    if (item->action == WIRE_REGISTER)
        write_instance(&writer, "instanceInfo", item->served);
    writer_text(&writer, "action", action_names[item->action]);
    writer_close(&writer, "item");
}

void wire_batch_close(struct buf *out)
{
    buf_add_text(out, "]}");
}

void wire_reply_open(struct buf *out)
{
    buf_add_text(out, "{\"" REPLY_LIST "\":[");
}

void wire_reply_add(struct buf *out, int status_code, const struct served *entity)
{
    struct writer writer = open_item(out);
    writer_number(&writer, "statusCode", status_code);
    if (out->len < WIRE_REPLY_ENTITY_BYTES)
        write_instance(&writer, "responseEntity", entity);
    writer_close(&writer, "item");
}

void wire_reply_close(struct buf *out)
{
    wire_batch_close(out);
}

struct envelope {
    struct wire_json list;
    size_t count;
};

static enum err open_envelope(const char *body, size_t len, const char *name, const struct wire_limits *limits,
                              struct envelope *envelope, struct errmsg *why)
{
    struct wire_json root;
    enum err rc = wire_json_open(body, len, limits, &root, why);
    if (rc != ERR_OK)
        return rc;
    if (!wire_json_member(root, name, &envelope->list) || !wire_json_is_array(envelope->list))
        return err_set(why, ERR_INVALID, "the body must be an object with the list '%s'", name);
    envelope->count = wire_json_count(envelope->list);
    if (envelope->count > WIRE_MAX_BATCH_ITEMS)
        return err_set(why, ERR_TOO_LARGE, "%s has more than the limit of %d items", name, WIRE_MAX_BATCH_ITEMS);
    return ERR_OK;
}

static void read_nested_instance(struct object item, const char *name, struct served *served)
{
    struct errmsg cause;
    enum err rc = wire_read_instance(json_object_get(item.json, name), served, &cause);
    if (rc != ERR_OK)
        decoder_fail(item.decoder, rc, "%s: %s", name, cause.text);
}

static const char *required_text(struct object item, const char *name)
{
    const char *text = decode_text(item, name);
    if (text_is_empty(text) || strlen(text) > WIRE_NAME_MAX)
        decoder_fail(item.decoder, ERR_INVALID, "%s must be text of 1 to %d bytes", name, WIRE_NAME_MAX);
    return text;
}

static void read_operation(struct object fields, struct wire_batch_item *item)
{
    size_t action = WIRE_HEARTBEAT;
    if (!decode_choice(fields, "action", action_names, COUNT_OF(action_names), &action))
        decode_refuse(fields, "action", "given");
    item->action = (enum wire_action)action;
    item->dirty = decode_dirty(fields);
    decode_status(fields, "overriddenStatus", &item->override);
    if (!decode_status(fields, "status", &item->status) && item->action == WIRE_STATUS_UPDATE)
        decode_refuse(fields, "status", "given");
}

/* Java registers the document under its own id, whatever the item's says. */
static void read_register(struct object fields, const char *app, struct wire_batch_item *item, struct served *served)
{
    read_nested_instance(fields, "instanceInfo", served);
    if (served->instance == NULL)
        return;
    item->served = served;
    item->key = key_ref(served->instance->key);
    if (strcmp(app, item->key->app) != 0)
        decoder_fail(fields.decoder, ERR_INVALID, "Mismatched appName, expecting %s but was %s", app, item->key->app);
}

/* The caller releases the key and `served`, also after a failure. */
static enum err read_request_item(const json_t *tree, struct wire_batch_item *item, struct served *served,
                                  struct errmsg *why)
{
    struct tree_decoder decoder = {.why = why};
    struct object fields = decode_root(&decoder, tree, "an item");
    read_operation(fields, item);
    const char *app = decoder_upper(&decoder, required_text(fields, "appName")), *id = required_text(fields, "id");
    if (decoder.rc == ERR_OK && item->action == WIRE_REGISTER)
        read_register(fields, app, item, served);
    else if (decoder.rc == ERR_OK && (item->key = key_new(app, id)) == NULL)
        decoder.rc = err_nomem(why);
    return decoder_finish(&decoder);
}

static enum err deliver_request_item(struct wire_json text, const struct wire_limits *limits, wire_batch_fn *each,
                                     void *context, struct errmsg *why)
{
    struct wire_batch_item item = {.status = STATUS_UNKNOWN, .override = STATUS_UNKNOWN};
    struct served served = {0};
    struct errmsg problem;
    json_t *tree;
    enum err rc = wire_json_load(text, limits, &tree, &problem);
    if (rc == ERR_OK)
        rc = read_request_item(tree, &item, &served, &problem);
    json_decref(tree);
    if (rc != ERR_NOMEM) /* which is no fault of the item's: the batch must come again */
        each(context, rc == ERR_OK ? &item : NULL, rc == ERR_OK ? NULL : problem.text);
    served_release(&served);
    key_unref(item.key);
    return rc == ERR_NOMEM ? err_nomem(why) : ERR_OK;
}

enum err wire_read_batch(const char *body, size_t len, const struct wire_limits *limits, wire_batch_fn *each,
                         void *context, struct errmsg *why)
{
    struct envelope envelope;
    enum err rc = open_envelope(body, len, REQUEST_LIST, limits, &envelope, why);
    for (struct wire_json text = {0}; rc == ERR_OK && wire_json_next(envelope.list, &text);)
        rc = deliver_request_item(text, limits, each, context, why);
    return rc;
}

static enum err read_reply_item(const json_t *tree, struct wire_reply_item *item, struct served *entity,
                                struct errmsg *why)
{
    struct tree_decoder decoder = {.why = why};
    struct object fields = decode_root(&decoder, tree, "an item");
    const json_t *given = json_object_get(tree, "responseEntity");
    if (!decode_int32(fields, "statusCode", &item->status_code))
        decode_refuse(fields, "statusCode", "given");
    else if (given != NULL && !json_is_null(given))
        read_nested_instance(fields, "responseEntity", entity);
    item->entity = entity->instance != NULL ? entity : NULL;
    return decoder_finish(&decoder);
}

static void deliver_reply_item(struct wire_json text, size_t index, const struct wire_limits *limits,
                               wire_reply_fn *each, void *context)
{
    struct wire_reply_item item = {.index = index};
    struct served entity = {0};
    struct errmsg problem;
    json_t *tree;
    if (wire_json_load(text, limits, &tree, &problem) != ERR_OK ||
        read_reply_item(tree, &item, &entity, &problem) != ERR_OK)
        item.problem = problem.text;
    json_decref(tree);
    each(context, &item);
    served_release(&entity);
}

enum err wire_read_reply(const char *body, size_t len, size_t expected, const struct wire_limits *limits,
                         wire_reply_fn *each, void *context, struct errmsg *why)
{
    struct envelope envelope;
    enum err rc = open_envelope(body, len, REPLY_LIST, limits, &envelope, why);
    if (rc == ERR_OK && envelope.count != expected)
        rc = err_set(why, ERR_INVALID, REPLY_LIST " has %zu items for the %zu sent", envelope.count, expected);
    size_t index = 0;
    for (struct wire_json text = {0}; rc == ERR_OK && wire_json_next(envelope.list, &text);)
        deliver_reply_item(text, index++, limits, each, context);
    return rc;
}
