#include "muster/wire/registration.h"

#include <stdio.h>
#include <stdlib.h>
#include <uniconv.h>
#include <unictype.h>
#include <unistr.h>

#include "decode.h"
#include "muster/base/text.h"
#include "muster/wire/json.h"
#include "schema.h"
#include "xml_text.h"
#include "xml_tree.h"

#define DEFAULT_RENEWAL_INTERVAL_S 30
#define CANNOT_PARSE "cannot parse request body"
#define LATIN1 "ISO-8859-1"

/* An instance whose text still lies in the tree and the decoder. */
struct parsed_instance {
    struct instance_fields fields;
    struct served served;
    const char *app, *id;
    bool has_data_center, has_data_center_name;
    struct pair *amazon_pairs; /* with room for one more */
};

/* ---- Members ---- */

static void read_texts(struct object root, struct parsed_instance *parsed)
{
    const char **text = parsed->fields.text;
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++)
        text[i] = decode_text(root, schema_text_names[i]);
    text[INSTANCE_APP_GROUP] = decoder_upper(root.decoder, text[INSTANCE_APP_GROUP]);
    const char *sid = text[INSTANCE_SID];
    if (sid != NULL && (strcmp(sid, "na") == 0 || strcmp(sid, "unknown") == 0))
        text[INSTANCE_SID] = NULL;
    parsed->app = decoder_upper(root.decoder, decode_text(root, "app"));
    if (parsed->app == NULL)
        decode_refuse(root, "app", "the application's name");
}

/* A number that is there but blank is 0, as in Java: the default would name a port that nobody chose. */
static void read_port_number(struct object object, const char *name, struct port *port)
{
    if (!decode_int32(object, name, &port->number) && json_is_string(json_object_get(object.json, name)))
        port->number = 0;
}

static struct port read_port(struct object root, const char *name, struct port port)
{
    const json_t *given = json_object_get(root.json, name);
    if (!json_is_object(given) && !json_is_array(given)) {
        read_port_number(root, name, &port);
        return port;
    }
    struct object parts = decode_child(root, name);
    if (json_object_size(given) >
        (size_t)(json_object_get(given, "$") != NULL) + (json_object_get(given, "@enabled") != NULL))
        decoder_fail(root.decoder, ERR_INVALID, "%s may hold only '$' (the number) and '@enabled'", name);
    if (json_is_null(json_object_get(given, "$")))
        port.number = 0;
    read_port_number(parts, "$", &port);
    decode_flag(parts, "@enabled", &port.enabled);
    return port;
}

static int32_t read_seconds(struct object lease, const char *name, int32_t fallback)
{
    int32_t seconds;
    return decode_int32(lease, name, &seconds) && seconds > 0 ? seconds : fallback;
}

static void read_lease(struct object root, struct parsed_instance *parsed)
{
    struct object lease = decode_child(root, "leaseInfo");
    parsed->fields.renewal_interval_s = read_seconds(lease, "renewalIntervalInSecs", DEFAULT_RENEWAL_INTERVAL_S);
    parsed->fields.duration_s = read_seconds(lease, "durationInSecs", INSTANCE_DEFAULT_DURATION_S);
    parsed->served.registered_at = decode_time(lease, "registrationTimestamp");
    parsed->served.renewed_at = decode_time(lease, "lastRenewalTimestamp");
    parsed->served.evicted_at = decode_time(lease, "evictionTimestamp");
    parsed->served.up_since = decode_time(lease, "serviceUpTimestamp");
}

/* Returns the items of `*pairs`, with room for one more. */
static struct pair *read_map(struct object map, struct pairs *pairs)
{
    struct pair *items = decoder_allocate(map.decoder, (json_object_size(map.json) + 1) * sizeof *items);
    *pairs = (struct pairs){items, 0};
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)map.json, name, value) {
        if (strcmp(name, SCHEMA_CLASS_KEY) == 0)
            continue;
        const char *text = json_is_null(value) ? "null" : decode_text(map, name);
        if (items != NULL && text != NULL)
            items[pairs->count++] = (struct pair){name, text};
    }
    return items;
}

/* The name alone decides. Java cannot write a record whose class disagrees with it. */
static void read_data_center(struct object root, struct parsed_instance *parsed)
{
    const char *names[DATA_CENTER_AMAZON + 1];
    for (enum data_center center = 0; center < COUNT_OF(names); center++)
        names[center] = data_center_name(center);
    struct object info = decode_child(root, "dataCenterInfo");
    size_t index = DATA_CENTER_MY_OWN;
    parsed->has_data_center = info.json != NULL;
    parsed->has_data_center_name = decode_choice(info, "name", names, COUNT_OF(names), &index);
    parsed->fields.data_center = (enum data_center)index;
    if (index == DATA_CENTER_AMAZON)
        parsed->amazon_pairs =
            read_map(decode_child(info, "dataCenterInfo.metadata"), &parsed->fields.data_center_metadata);
}

static void read_state(struct object root, struct served *served)
{
    /* Go's client writes an unset status as "", which must not draw traffic. */
    served->status = json_is_string(json_object_get(root.json, "status")) ? STATUS_UNKNOWN : STATUS_UP;
    decode_status(root, "status", &served->status);
    served->reported = served->status;
    served->override = STATUS_UNKNOWN;
    decode_status(root, "overriddenStatus", &served->override);
    if (served->override == STATUS_UNKNOWN)
        decode_status(root, "overriddenstatus", &served->override);

    size_t action = ACTION_ADDED;
    decode_choice(root, "actionType", schema_action_names, COUNT_OF(schema_action_names), &action);
    served->action = (enum action)action;
    served->dirty = decode_dirty(root);
    served->updated_at = decode_time(root, "lastUpdatedTimestamp");
}

static void read_members(struct object root, struct parsed_instance *parsed)
{
    struct instance_fields *fields = &parsed->fields;
    read_texts(root, parsed);
    fields->port = read_port(root, "port", (struct port){7001, true});
    fields->secure_port = read_port(root, "securePort", (struct port){7002, false});
    fields->country_id = 1;
    decode_int32(root, "countryId", &fields->country_id);
    read_data_center(root, parsed);
    read_lease(root, parsed);
    read_map(decode_child(root, "metadata"), &fields->metadata);
    read_state(root, &parsed->served);
}

/* ---- Identity and checks ---- */

static bool has_text(const char *text)
{
    ucs4_t c;
    for (const uint8_t *at = (const uint8_t *)text; at != NULL && (at = u8_next(&c, at)) != NULL;)
        if (!uc_is_space(c))
            return true;
    return false;
}

/* The id of Spring Cloud's first clients, which had no field for it. NULL if there is none. */
static const char *id_from_metadata(struct tree_decoder *decoder, const struct instance_fields *fields)
{
    const char *id = pairs_find(fields->metadata, "instanceId"), *host = fields->text[INSTANCE_HOST_NAME];
    if (id == NULL || !has_text(id))
        return NULL;
    if (host == NULL || !has_text(host) || text_starts_with(id, host))
        return id;
    size_t size = strlen(host) + strlen(id) + sizeof ":";
    char *joined = decoder_allocate(decoder, size);
    if (joined != NULL)
        snprintf(joined, size, "%s:%s", host, id);
    return joined;
}

/* An XML client renews under its host name whatever its metadata says, since Java derives an id only from JSON. */
static void choose_id(struct tree_decoder *decoder, struct parsed_instance *parsed, enum wire_format format)
{
    struct instance_fields *fields = &parsed->fields;
    if (fields->text[INSTANCE_ID] == NULL && format == WIRE_JSON)
        fields->text[INSTANCE_ID] = id_from_metadata(decoder, fields);
    parsed->id = fields->text[INSTANCE_ID];
    if (text_is_empty(parsed->id))
        parsed->id = pairs_find(fields->data_center_metadata, SCHEMA_AMAZON_ID);
    if (text_is_empty(parsed->id))
        parsed->id = fields->text[INSTANCE_HOST_NAME];
    fields->text[INSTANCE_ID] = schema_stated_id(fields, parsed->id);
}

/* Java's checks, in its order and its words. */
static enum err check_as_java(const struct parsed_instance *parsed, const char *path_app, struct errmsg *why)
{
    if (text_is_empty(parsed->id))
        return err_set(why, ERR_INVALID, "Missing instanceId");
    if (text_is_empty(parsed->fields.text[INSTANCE_HOST_NAME]))
        return err_set(why, ERR_INVALID, "Missing hostname");
    if (text_is_empty(parsed->fields.text[INSTANCE_IP_ADDRESS]))
        return err_set(why, ERR_INVALID, "Missing ip address");
    if (text_is_empty(parsed->app))
        return err_set(why, ERR_INVALID, "Missing appName");
    if (path_app != NULL && strcmp(path_app, parsed->app) != 0)
        return err_set(why, ERR_INVALID, "Mismatched appName, expecting %.200s but was %.200s", path_app, parsed->app);
    if (!parsed->has_data_center)
        return err_set(why, ERR_INVALID, "Missing dataCenterInfo");
    if (!parsed->has_data_center_name)
        return err_set(why, ERR_INVALID, "Missing dataCenterInfo Name");
    return ERR_OK;
}

static enum err fill_amazon_id(struct parsed_instance *parsed, bool required, struct errmsg *why)
{
    struct pairs *pairs = &parsed->fields.data_center_metadata;
    if (parsed->amazon_pairs == NULL || !text_is_empty(pairs_find(*pairs, SCHEMA_AMAZON_ID)))
        return ERR_OK;
    if (required)
        return err_set(why, ERR_INVALID,
                       "DataCenterInfo of type class com.netflix.appinfo.AmazonInfo must contain a valid id");
    size_t place = 0;
    while (place < pairs->count && strcmp(pairs->items[place].name, SCHEMA_AMAZON_ID) != 0)
        place++;
    parsed->amazon_pairs[place] = (struct pair){SCHEMA_AMAZON_ID, parsed->id};
    pairs->count += place == pairs->count;
    return ERR_OK;
}

/* A heartbeat carries the name as a segment of its URL. */
static enum err check_addressable(const char *field, const char *name, struct errmsg *why)
{
    if (strlen(name) > WIRE_NAME_MAX)
        return err_set(why, ERR_INVALID, "%s is longer than the limit of %d bytes", field, WIRE_NAME_MAX);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return err_set(why, ERR_INVALID, "%s cannot be '%s', which no URL can name", field, name);
    return ERR_OK;
}

enum err wire_check_metadata(struct pairs changes, struct errmsg *why)
{
    if (changes.count > PAIRS_MAX)
        return err_set(why, ERR_INVALID, "metadata has more than the limit of %d entries", PAIRS_MAX);
    for (size_t i = 0; i < changes.count; i++) {
        const char *name = changes.items[i].name, *value = changes.items[i].value;
        if (strlen(name) > WIRE_NAME_MAX)
            return err_set(why, ERR_INVALID, "metadata key '%.60s...' is longer than the limit of %d bytes", name,
                           WIRE_NAME_MAX);
        if (!text_is_utf8(name, strlen(name)) || !text_is_utf8(value, strlen(value)))
            return err_set(why, ERR_INVALID, "metadata '%.60s' is not valid UTF-8", name);
    }
    return ERR_OK;
}

static enum err check_instance(struct parsed_instance *parsed, const char *path_app, bool require_amazon_id,
                               struct errmsg *why)
{
    enum err rc;
    if ((rc = check_as_java(parsed, path_app, why)) != ERR_OK ||
        (rc = fill_amazon_id(parsed, require_amazon_id, why)) != ERR_OK ||
        (rc = check_addressable("instanceId", parsed->id, why)) != ERR_OK ||
        (rc = check_addressable("app", parsed->app, why)) != ERR_OK ||
        (rc = wire_check_metadata(parsed->fields.metadata, why)) != ERR_OK)
        return rc;
    return wire_check_metadata(parsed->fields.data_center_metadata, why);
}

static enum err pack_instance(struct parsed_instance *parsed, struct served *served, struct errmsg *why)
{
    struct key *key = key_new(parsed->app, parsed->id);
    if (key != NULL)
        parsed->served.instance = instance_new(key, &parsed->fields);
    key_unref(key);
    if (parsed->served.instance == NULL)
        return err_nomem(why);
    *served = parsed->served;
    return ERR_OK;
}

/* `*undecodable` tells a member of the wrong kind from a failed check. */
static enum err read_instance(const json_t *json, const struct wire_registration *request, struct served *served,
                              bool *undecodable, struct errmsg *why)
{
    struct tree_decoder decoder = {.why = why};
    struct parsed_instance parsed = {0};
    *served = (struct served){0};
    read_members(decode_root(&decoder, json, "instance"), &parsed);
    choose_id(&decoder, &parsed, request->format);
    /* Java's XML decoder makes nothing of a data centre without a name. */
    parsed.has_data_center &= request->format == WIRE_JSON || parsed.has_data_center_name;
    const char *path_app = decoder_upper(&decoder, request->app);
    *undecodable = decoder.rc != ERR_OK;
    if (decoder.rc == ERR_OK)
        decoder.rc = check_instance(&parsed, path_app, request->require_amazon_id, why);
    if (decoder.rc == ERR_OK)
        decoder.rc = pack_instance(&parsed, served, why);
    return decoder_finish(&decoder);
}

enum err wire_read_instance(const json_t *object, struct served *served, struct errmsg *why)
{
    bool undecodable;
    return read_instance(object, &(struct wire_registration){.format = WIRE_JSON}, served, &undecodable, why);
}

/* ---- A request ---- */

static enum err parse_latin1_json(const struct wire_registration *request, json_t **tree, struct errmsg *why)
{
    size_t len = 0;
    uint8_t *text = u8_conv_from_encoding(LATIN1, iconveh_error, request->body, request->len, NULL, NULL, &len);
    enum err rc = text != NULL ? wire_json_parse((char *)text, len, request->limits, tree, why) : err_nomem(why);
    free(text);
    return rc;
}

static enum err parse_body(const struct wire_registration *request, json_t **tree, struct errmsg *why)
{
    if (request->len == 0)
        return err_set(why, ERR_INVALID, "it is empty");
    bool latin1 = request->latin1 && text_bom_len(request->body, request->len) == 0;
    if (request->format == WIRE_XML)
        return xml_tree_parse(request->body, request->len, latin1 ? LATIN1 : NULL, request->limits, tree, why);
    if (latin1)
        return parse_latin1_json(request, tree, why);
    return wire_json_parse(request->body, request->len, request->limits, tree, why);
}

static enum err read_tree(const json_t *tree, const struct wire_registration *request, struct served *served,
                          bool *undecodable, struct errmsg *why)
{
    const json_t *instance = json_object_get(tree, "instance");
    if (instance == NULL)
        return err_set(why, ERR_INVALID, "the root must be %s",
                       request->format == WIRE_XML ? "the element 'instance'" : "an object with the member 'instance'");
    return read_instance(instance, request, served, undecodable, why);
}

enum err wire_read_registration(const struct wire_registration *request, struct served *served, struct errmsg *why)
{
    json_t *tree = NULL;
    bool undecodable = true;
    *served = (struct served){0};
    enum err rc = parse_body(request, &tree, why);
    if (rc == ERR_OK)
        rc = read_tree(tree, request, served, &undecodable, why);
    json_decref(tree);
    if (rc != ERR_OK && rc != ERR_NOMEM && undecodable && why != NULL)
        err_write(why, CANNOT_PARSE ": %s", why->text);
    return rc;
}

bool wire_render_refusal(struct buf *out, enum wire_format format, const struct errmsg *why)
{
    if (!text_starts_with(why->text, CANNOT_PARSE)) {
        buf_add_text(out, why->text);
        return false;
    }
    if (format == WIRE_JSON) {
        buf_add_text(out, "{\"error\": ");
        buf_add_json_string(out, why->text);
        buf_add_char(out, '}');
    } else {
        buf_add_text(out, "<error><message>");
        xml_add_text(out, why->text);
        buf_add_text(out, "</message></error>");
    }
    return true;
}
