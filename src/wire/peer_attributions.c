#include "peer_attributions.h"

#include "muster/base/text.h"
#include "muster/wire/peer_message.h"
#include "peer_record.h"

static const char *const kinds[REQUEST_KINDS] = {
    [REQUEST_REGISTRATION] = "registration",         [REQUEST_OVERRIDE] = "override",
    [REQUEST_OVERRIDE_REMOVAL] = "override-removal", [REQUEST_EDIT] = "edit",
    [REQUEST_CANCELLATION] = "cancellation",         [REQUEST_RULE] = "rule",
};

static void write_item(struct buf *out, const struct attribution *item)
{
    char node[PEER_ID_SIZE];
    peer_format_id(node, item->stamp.node);
    const char *const texts[] = {node,       kinds[item->kind], status_name(item->status), item->user, item->address,
                                 item->node, item->reason};
    buf_add_char(out, '[');
    buf_add_int(out, item->stamp.time);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        buf_add_char(out, ',');
        buf_add_json_string(out, texts[i]);
    }
    buf_add_char(out, ']');
}

void peer_attributions_write(struct buf *out, const struct attributions *packed)
{
    if (packed == NULL)
        return;
    struct attribution_list list;
    attributions_unpack(packed, &list);
    buf_add_text(out, ",\"attributions\":{\"requests\":[");
    for (size_t i = 0; i < list.count; i++) {
        buf_add_text(out, i > 0 ? "," : "");
        write_item(out, &list.items[i]);
    }
    buf_add_char(out, ']');
    if (list.since != 0)
        buf_printf(out, ",\"status\":\"%s\",\"since\":%lld", status_name(list.status), (long long)list.since);
    const struct attribution *setter = attribution_find(&list, list.setter);
    if (setter != NULL)
        buf_printf(out, ",\"setter\":%td", setter - list.items);
    buf_add_char(out, '}');
}

static bool is_time(json_int_t time)
{
    return time > 0 && time <= PEER_TIME_MAX;
}

/* Without JSON_STRICT, a later release may add to the array. */
static bool read_item(json_t *array, struct attribution *item)
{
    json_int_t time;
    const char *node, *kind, *status;
    if (json_unpack(array, "[Isssssss]", &time, &node, &kind, &status, &item->user, &item->address, &item->node,
                    &item->reason) != 0)
        return false;
    item->stamp.time = time;
    for (item->kind = 0; item->kind < REQUEST_KINDS && strcmp(kinds[item->kind], kind) != 0;)
        item->kind++;
    return is_time(time) && peer_parse_id(node, &item->stamp.node) && item->kind < REQUEST_KINDS &&
           status_parse(status, &item->status);
}

struct attributions *peer_attributions_read(const json_t *record)
{
    const json_t *object = json_object_get(record, "attributions");
    if (!json_is_object(object))
        return NULL;
    const json_t *requests = json_object_get(object, "requests"), *setter = json_object_get(object, "setter");
    const char *status = json_string_value(json_object_get(object, "status"));
    json_int_t since = json_integer_value(json_object_get(object, "since"));

    struct attribution_list list = {0};
    if (is_time(since) && status != NULL && status_parse(status, &list.status))
        list.since = since;
    for (size_t i = 0; i < json_array_size(requests) && i < ATTRIBUTIONS_MAX; i++) {
        struct attribution item;
        if (!read_item(json_array_get(requests, i), &item))
            continue;
        attribution_add(&list, &item);
        if (json_is_integer(setter) && json_integer_value(setter) == (json_int_t)i)
            list.setter = item.stamp;
    }
    return attributions_pack(&list);
}
