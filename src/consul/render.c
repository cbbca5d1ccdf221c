#include "render.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <strings.h>

#include "muster/base/text.h"
#include "muster/catalog/endpoint.h"

/* ---- Tags: the metadata `tags`, a comma list in which `\,` stands for a comma ---- */

static const char *tags_of(const struct served *served)
{
    const char *tags = pairs_find(served->instance->common->metadata, "tags");
    return tags != NULL ? tags : "";
}

/* Takes the next tag from `*list`, without the space around it. */
static bool next_tag(const char **list, struct buf *tag)
{
    const char *at = *list + strspn(*list, ", \t\r\n");
    tag->len = 0;
    for (; *at != '\0' && *at != ','; at++) {
        at += at[0] == '\\' && at[1] == ',';
        buf_add_char(tag, *at);
    }
    while (tag->len > 0 && isspace((unsigned char)tag->data[tag->len - 1]))
        tag->data[--tag->len] = '\0';
    *list = at;
    return tag->len > 0;
}

/* ---- One instance ---- */

struct writer {
    struct buf *out;
    struct buf scratch;
    const struct served *served;
    const char *app;
    char *service; /* the name of `app` */
};

static void writer_close(struct writer *writer)
{
    writer->out->failed |= writer->scratch.failed;
    buf_free(&writer->scratch);
    free(writer->service);
}

/* Tells whether the instance is the first of its service. */
static bool writer_move(struct writer *writer, const struct catalog_item *item)
{
    writer->served = &item->served;
    if (writer->app != NULL && strcmp(writer->app, item->key->app) == 0)
        return false;
    free(writer->service);
    writer->service = service_name(writer->app = item->key->app);
    writer->out->failed |= writer->service == NULL;
    return true;
}

/* Adds `before` as it is, and then a string. */
static void add_text(struct writer *writer, const char *before, const char *text)
{
    buf_add_text(writer->out, before);
    buf_add_json_string(writer->out, text != NULL ? text : "");
}

static void add_tags(struct writer *writer, const char *before)
{
    buf_printf(writer->out, "%s[", before);
    const char *list = tags_of(writer->served);
    for (const char *comma = ""; next_tag(&list, &writer->scratch); comma = ",")
        add_text(writer, comma, writer->scratch.data);
    buf_add_char(writer->out, ']');
}

/* The members of a service. In the catalogue's flat entries, `prefix` is "Service". */
static void add_service(struct writer *writer, const char *prefix)
{
    struct buf *out = writer->out;
    struct endpoint endpoint = endpoint_of(writer->served);
    struct pairs metadata = writer->served->instance->common->metadata;
    buf_printf(out, "\"%sID\":", prefix);
    add_text(writer, "", writer->served->instance->key->id);
    add_text(writer, *prefix != '\0' ? ",\"ServiceName\":" : ",\"Service\":", writer->service);
    buf_printf(out, ",\"%sAddress\":", prefix);
    add_text(writer, "", instance_ip(writer->served->instance));
    buf_printf(out, ",\"%sPort\":%u,\"%sWeights\":{\"Passing\":%u,\"Warning\":1},\"%sTags\":", prefix,
               (unsigned)endpoint.port, prefix, (unsigned)endpoint.weight, prefix);
    add_tags(writer, "");
    buf_printf(out, ",\"%sMeta\":{", prefix);
    for (size_t i = 0; i < metadata.count; i++) {
        add_text(writer, i > 0 ? "," : "", metadata.items[i].name);
        add_text(writer, ":", metadata.items[i].value);
    }
    buf_add_char(out, '}');
}

static void add_node_members(struct writer *writer)
{
    add_text(writer, "\"Node\":", writer->served->instance->host);
    add_text(writer, ",\"Address\":", instance_ip(writer->served->instance));
    add_text(writer, ",\"Datacenter\":", DATACENTER);
}

static void add_check_members(struct writer *writer)
{
    const struct served *served = writer->served;
    writer->scratch.len = 0;
    buf_printf(&writer->scratch, "service:%s", served->instance->key->id);
    add_text(writer, "\"Node\":", writer->served->instance->host);
    add_text(writer, ",\"CheckID\":", writer->scratch.failed ? "" : writer->scratch.data);
    add_text(writer, ",\"ServiceID\":", served->instance->key->id);
    add_text(writer, ",\"ServiceName\":", writer->service);
    add_text(writer, ",\"Status\":", served->status == STATUS_UP ? "passing" : "critical");
    add_text(writer, ",\"Output\":", status_name(served->status));
}

/* Traefik reads a service again only when the list of checks differs, so a check has all that it routes by. */
static void add_check(struct writer *writer)
{
    buf_add_char(writer->out, '{');
    add_check_members(writer);
    add_tags(writer, ",\"ServiceTags\":");
    writer->scratch.len = 0;
    buf_printf(&writer->scratch, "%s:%u", instance_ip(writer->served->instance),
               (unsigned)endpoint_of(writer->served).port);
    add_text(writer, ",\"Notes\":", writer->scratch.failed ? "" : writer->scratch.data);
    buf_add_char(writer->out, '}');
}

static void add_catalog_entry(struct writer *writer)
{
    buf_add_char(writer->out, '{');
    add_node_members(writer);
    buf_add_char(writer->out, ',');
    add_service(writer, "Service");
    buf_add_char(writer->out, '}');
}

static void add_health_entry(struct writer *writer)
{
    buf_add_text(writer->out, "{\"Node\":{");
    add_node_members(writer);
    buf_add_text(writer->out, "},\"Service\":{");
    add_service(writer, "");
    buf_add_text(writer->out, "},\"Checks\":[{");
    add_check_members(writer);
    buf_add_text(writer->out, "}]}");
}

/* ---- Lists of instances ---- */

static bool has_tag(struct writer *writer, const char *wanted, size_t len)
{
    for (const char *list = tags_of(writer->served); next_tag(&list, &writer->scratch);)
        if (writer->scratch.len == len && strncasecmp(writer->scratch.data, wanted, len) == 0)
            return true;
    return false;
}

static bool is_wanted(struct writer *writer, const char *variant)
{
    if (*variant != WANT_ANY && *variant != (writer->served->status == STATUS_UP ? WANT_PASSING : WANT_CRITICAL))
        return false;
    for (const char *tag = variant + 1, *end; (end = strchr(tag, TAG_END)) != NULL; tag = end + 1)
        if (!has_tag(writer, tag, (size_t)(end - tag)))
            return false;
    return true;
}

static void render_list(struct buf *out, const struct snapshot *instances, const char *variant,
                        void (*add)(struct writer *writer))
{
    struct writer writer = {.out = out};
    struct snapshot_cursor at = {0};
    size_t count = 0;
    buf_add_char(out, '[');
    for (const struct catalog_item *item; (item = snapshot_next(instances, &at)) != NULL;) {
        writer_move(&writer, item);
        if (!is_wanted(&writer, variant))
            continue;
        buf_add_text(out, count++ > 0 ? "," : "");
        add(&writer);
    }
    buf_add_char(out, ']');
    writer_close(&writer);
}

void consul_render_catalog(struct buf *out, const struct snapshot *instances, const char *variant)
{
    render_list(out, instances, variant, add_catalog_entry);
}

void consul_render_health(struct buf *out, const struct snapshot *instances, const char *variant)
{
    render_list(out, instances, variant, add_health_entry);
}

void consul_render_checks(struct buf *out, const struct snapshot *instances, const char *variant)
{
    render_list(out, instances, variant, add_check);
}

/* ---- Lists in which each name stands once. `seen` is a JSON object, used as a set ---- */

static bool is_new(struct writer *writer, json_t *seen, const char *name)
{
    if (json_object_get(seen, name) != NULL)
        return false;
    writer->out->failed |= json_object_set_new_nocheck(seen, name, json_null()) != 0;
    return true;
}

void consul_render_services(struct buf *out, const struct snapshot *instances, const char *variant)
{
    (void)variant;
    struct writer writer = {.out = out};
    struct snapshot_cursor at = {0};
    json_t *seen = json_object();
    size_t count = 0;
    buf_add_char(out, '{');
    for (const struct catalog_item *item; (item = snapshot_next(instances, &at)) != NULL;) {
        if (writer_move(&writer, item)) {
            add_text(&writer, count++ > 0 ? "]," : "", writer.service);
            buf_add_text(out, ":[");
            json_object_clear(seen);
        }
        for (const char *list = tags_of(writer.served); next_tag(&list, &writer.scratch);)
            if (is_new(&writer, seen, writer.scratch.data))
                add_text(&writer, json_object_size(seen) > 1 ? "," : "", writer.scratch.data);
    }
    buf_add_text(out, count > 0 ? "]}" : "}");
    json_decref(seen);
    writer_close(&writer);
}

void consul_render_nodes(struct buf *out, const struct snapshot *instances, const char *variant)
{
    (void)variant;
    struct writer writer = {.out = out};
    struct snapshot_cursor at = {0};
    json_t *seen = json_object();
    buf_add_char(out, '[');
    for (const struct catalog_item *item; (item = snapshot_next(instances, &at)) != NULL;) {
        writer.served = &item->served;
        if (!is_new(&writer, seen, item->served.instance->host))
            continue;
        buf_add_text(out, json_object_size(seen) > 1 ? ",{" : "{");
        add_node_members(&writer);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
    json_decref(seen);
    writer_close(&writer);
}
