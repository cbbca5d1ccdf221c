#include "read_instance.h"

#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

#include "loose.h"
#include "muster/base/text.h"
#include "schema.h"

#define DEFAULT_RENEWAL_INTERVAL_S 30

/* An instance whose text still lies in the tree and the reader. */
struct draft {
    struct instance_fields fields;
    struct served served;
    const char *app, *id;
    bool has_data_center, has_data_center_name;
    struct pair *amazon_pairs; /* with room for one more */
};

static void read_texts(struct loose_object root, struct draft *draft)
{
    const char **text = draft->fields.text;
    for (size_t i = 0; i < INSTANCE_TEXT_COUNT; i++)
        text[i] = loose_text(root, schema_text_names[i]);
    text[INSTANCE_APP_GROUP] = loose_upper(root.reader, text[INSTANCE_APP_GROUP]);
    const char *sid = text[INSTANCE_SID];
    if (sid != NULL && (strcmp(sid, "na") == 0 || strcmp(sid, "unknown") == 0))
        text[INSTANCE_SID] = NULL;
    draft->app = loose_upper(root.reader, loose_text(root, "app"));
    if (draft->app == NULL)
        loose_refuse(root, "app", "the application's name");
}

/* A number that is there but blank is 0, as in Java: the default would name a port that nobody chose. */
static void read_port_number(struct loose_object object, const char *name, struct port *port)
{
    if (!loose_int32(object, name, &port->number) && json_is_string(json_object_get(object.json, name)))
        port->number = 0;
}

static struct port read_port(struct loose_object root, const char *name, struct port port)
{
    const json_t *given = json_object_get(root.json, name);
    if (!json_is_object(given) && !json_is_array(given)) {
        read_port_number(root, name, &port);
        return port;
    }
    struct loose_object parts = loose_child(root, name);
    if (json_object_size(given) >
        (size_t)(json_object_get(given, "$") != NULL) + (json_object_get(given, "@enabled") != NULL))
        loose_fail(root.reader, ERR_INVALID, "%s may hold only '$' (the number) and '@enabled'", name);
    if (json_is_null(json_object_get(given, "$")))
        port.number = 0;
    read_port_number(parts, "$", &port);
    loose_flag(parts, "@enabled", &port.enabled);
    return port;
}

static int32_t read_seconds(struct loose_object lease, const char *name, int32_t fallback)
{
    int32_t seconds;
    return loose_int32(lease, name, &seconds) && seconds > 0 ? seconds : fallback;
}

static void read_lease(struct loose_object root, struct draft *draft)
{
    struct loose_object lease = loose_child(root, "leaseInfo");
    draft->fields.renewal_interval_s = read_seconds(lease, "renewalIntervalInSecs", DEFAULT_RENEWAL_INTERVAL_S);
    draft->fields.duration_s = read_seconds(lease, "durationInSecs", INSTANCE_DEFAULT_DURATION_S);
    draft->served.registered_at = loose_time(lease, "registrationTimestamp");
    draft->served.renewed_at = loose_time(lease, "lastRenewalTimestamp");
    draft->served.evicted_at = loose_time(lease, "evictionTimestamp");
    draft->served.up_since = loose_time(lease, "serviceUpTimestamp");
}

/* Returns the items of `*pairs`, with room for one more. */
static struct pair *read_map(struct loose_object map, struct pairs *pairs)
{
    struct pair *items = loose_allocate(map.reader, (json_object_size(map.json) + 1) * sizeof *items);
    *pairs = (struct pairs){items, 0};
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)map.json, name, value) {
        if (strcmp(name, SCHEMA_CLASS_KEY) == 0)
            continue;
        const char *text = json_is_null(value) ? "null" : loose_text(map, name);
        if (items != NULL && text != NULL)
            items[pairs->count++] = (struct pair){name, text};
    }
    return items;
}

/* The name alone decides. Java cannot write a record whose class disagrees with it. */
static void read_data_center(struct loose_object root, struct draft *draft)
{
    const char *names[DATA_CENTER_AMAZON + 1];
    for (enum data_center center = 0; center < COUNT_OF(names); center++)
        names[center] = data_center_name(center);
    struct loose_object info = loose_child(root, "dataCenterInfo");
    size_t index = DATA_CENTER_MY_OWN;
    draft->has_data_center = info.json != NULL;
    draft->has_data_center_name = loose_choice(info, "name", names, COUNT_OF(names), &index);
    draft->fields.data_center = (enum data_center)index;
    if (index == DATA_CENTER_AMAZON)
        draft->amazon_pairs =
            read_map(loose_child(info, "dataCenterInfo.metadata"), &draft->fields.data_center_metadata);
}

static void read_state(struct loose_object root, struct served *served)
{
    /* Go's client writes an unset status as "", which must not draw traffic. */
    served->status = json_is_string(json_object_get(root.json, "status")) ? STATUS_UNKNOWN : STATUS_UP;
    loose_status(root, "status", &served->status);
    served->reported = served->status;
    served->override = STATUS_UNKNOWN;
    loose_status(root, "overriddenStatus", &served->override);
    if (served->override == STATUS_UNKNOWN)
        loose_status(root, "overriddenstatus", &served->override);

    size_t action = ACTION_ADDED;
    loose_choice(root, "actionType", schema_action_names, SCHEMA_ACTION_COUNT, &action);
    served->action = (enum action)action;
    served->dirty = loose_dirty(root);
    served->updated_at = loose_time(root, "lastUpdatedTimestamp");
}

static void read_draft(struct loose_object root, struct draft *draft)
{
    struct instance_fields *fields = &draft->fields;
    read_texts(root, draft);
    fields->port = read_port(root, "port", (struct port){7001, true});
    fields->secure_port = read_port(root, "securePort", (struct port){7002, false});
    fields->country_id = 1;
    loose_int32(root, "countryId", &fields->country_id);
    read_data_center(root, draft);
    read_lease(root, draft);
    read_map(loose_child(root, "metadata"), &fields->metadata);
    read_state(root, &draft->served);
}

static bool has_text(const char *text)
{
    ucs4_t c;
    for (const uint8_t *at = (const uint8_t *)text; at != NULL && (at = u8_next(&c, at)) != NULL;)
        if (!uc_is_space(c))
            return true;
    return false;
}

/* The id of Spring Cloud's first clients, which had no field for it. NULL if there is none. */
static const char *id_from_metadata(struct loose *reader, const struct instance_fields *fields)
{
    const char *id = pairs_find(fields->metadata, "instanceId"), *host = fields->text[INSTANCE_HOST_NAME];
    if (id == NULL || !has_text(id))
        return NULL;
    if (host == NULL || !has_text(host) || text_starts_with(id, host))
        return id;
    size_t size = strlen(host) + strlen(id) + sizeof ":";
    char *joined = loose_allocate(reader, size);
    if (joined != NULL)
        snprintf(joined, size, "%s:%s", host, id);
    return joined;
}

/* An XML client renews under its host name whatever its metadata says, since Java derives an id only from JSON. */
static void settle_id(struct loose *reader, struct draft *draft, enum wire_format format)
{
    struct instance_fields *fields = &draft->fields;
    if (fields->text[INSTANCE_ID] == NULL && format == WIRE_JSON)
        fields->text[INSTANCE_ID] = id_from_metadata(reader, fields);
    draft->id = fields->text[INSTANCE_ID];
    if (text_is_empty(draft->id))
        draft->id = pairs_find(fields->data_center_metadata, SCHEMA_AMAZON_ID);
    if (text_is_empty(draft->id))
        draft->id = fields->text[INSTANCE_HOST_NAME];
    fields->text[INSTANCE_ID] = schema_stated_id(fields, draft->id);
}

/* Java's checks, in its order and its words. */
static enum err check_as_java(const struct draft *draft, const char *path_app, struct errmsg *why)
{
    if (text_is_empty(draft->id))
        return err_set(why, ERR_INVALID, "Missing instanceId");
    if (text_is_empty(draft->fields.text[INSTANCE_HOST_NAME]))
        return err_set(why, ERR_INVALID, "Missing hostname");
    if (text_is_empty(draft->fields.text[INSTANCE_IP_ADDRESS]))
        return err_set(why, ERR_INVALID, "Missing ip address");
    if (text_is_empty(draft->app))
        return err_set(why, ERR_INVALID, "Missing appName");
    if (path_app != NULL && strcmp(path_app, draft->app) != 0)
        return err_set(why, ERR_INVALID, "Mismatched appName, expecting %.200s but was %.200s", path_app, draft->app);
    if (!draft->has_data_center)
        return err_set(why, ERR_INVALID, "Missing dataCenterInfo");
    if (!draft->has_data_center_name)
        return err_set(why, ERR_INVALID, "Missing dataCenterInfo Name");
    return ERR_OK;
}

static enum err settle_amazon_id(struct draft *draft, bool required, struct errmsg *why)
{
    struct pairs *pairs = &draft->fields.data_center_metadata;
    if (draft->amazon_pairs == NULL || !text_is_empty(pairs_find(*pairs, SCHEMA_AMAZON_ID)))
        return ERR_OK;
    if (required)
        return err_set(why, ERR_INVALID,
                       "DataCenterInfo of type class com.netflix.appinfo.AmazonInfo must contain a valid id");
    size_t place = 0;
    while (place < pairs->count && strcmp(pairs->items[place].name, SCHEMA_AMAZON_ID) != 0)
        place++;
    draft->amazon_pairs[place] = (struct pair){SCHEMA_AMAZON_ID, draft->id};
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

static enum err check_draft(struct draft *draft, const char *path_app, bool require_amazon_id, struct errmsg *why)
{
    enum err rc;
    if ((rc = check_as_java(draft, path_app, why)) != ERR_OK ||
        (rc = settle_amazon_id(draft, require_amazon_id, why)) != ERR_OK ||
        (rc = check_addressable("instanceId", draft->id, why)) != ERR_OK ||
        (rc = check_addressable("app", draft->app, why)) != ERR_OK ||
        (rc = wire_check_metadata(draft->fields.metadata, why)) != ERR_OK)
        return rc;
    return wire_check_metadata(draft->fields.data_center_metadata, why);
}

static enum err pack_draft(struct draft *draft, struct served *served, struct errmsg *why)
{
    struct key *key = key_new(draft->app, draft->id);
    if (key != NULL)
        draft->served.instance = instance_new(key, &draft->fields);
    key_unref(key);
    if (draft->served.instance == NULL)
        return err_nomem(why);
    *served = draft->served;
    return ERR_OK;
}

enum err read_instance(const json_t *json, const struct wire_registration *request, struct served *served,
                       bool *undecodable, struct errmsg *why)
{
    struct loose reader = {.why = why};
    struct draft draft = {0};
    *served = (struct served){0};
    read_draft(loose_root(&reader, json, "instance"), &draft);
    settle_id(&reader, &draft, request->format);
    /* Java's XML reader makes nothing of a data centre without a name. */
    draft.has_data_center &= request->format == WIRE_JSON || draft.has_data_center_name;
    const char *path_app = loose_upper(&reader, request->app);
    *undecodable = reader.rc != ERR_OK;
    if (reader.rc == ERR_OK)
        reader.rc = check_draft(&draft, path_app, request->require_amazon_id, why);
    if (reader.rc == ERR_OK)
        reader.rc = pack_draft(&draft, served, why);
    return loose_finish(&reader);
}

enum err wire_read_instance(const json_t *object, struct served *served, struct errmsg *why)
{
    bool undecodable;
    return read_instance(object, &(struct wire_registration){.format = WIRE_JSON}, served, &undecodable, why);
}
