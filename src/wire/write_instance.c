#include "write_instance.h"

#include "muster/base/text.h"
#include "schema.h"

static void write_field(struct writer *writer, const struct instance_fields *fields, enum instance_text field)
{
    writer_text(writer, schema_text_names[field], fields->text[field]);
}

static void write_id(struct writer *writer, const struct instance_fields *fields, const struct key *key)
{
    writer_text(writer, schema_text_names[INSTANCE_ID], schema_stated_id(fields, key->id));
}

static void write_ports(struct writer *writer, const struct instance_fields *fields)
{
    writer_port(writer, "port", fields->port);
    writer_port(writer, "securePort", fields->secure_port);
}

/* A metadata PUT can store the class key, which a registration drops. */
static bool is_metadata(const struct pair *pair)
{
    return strcmp(pair->name, SCHEMA_CLASS_KEY) != 0;
}

static bool is_compact_amazon_metadata(const struct pair *pair)
{
    static const char *const kept[] = {SCHEMA_AMAZON_ID, "public-ipv4", "public-hostname", "local-ipv4",
                                       "availability-zone"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (strcmp(pair->name, kept[i]) == 0)
            return true;
    return false;
}

static void write_pairs(struct writer *writer, struct pairs pairs, bool (*wanted)(const struct pair *))
{
    for (size_t i = 0; i < pairs.count; i++)
        if (wanted(&pairs.items[i]))
            writer_pair(writer, &pairs.items[i]);
}

static void write_metadata(struct writer *writer, struct pairs metadata)
{
    if (metadata.count == 0 || (metadata.count == 1 && !is_metadata(&metadata.items[0]))) {
        writer_empty_typed(writer, "metadata", "java.util.Collections$EmptyMap");
        return;
    }
    writer_open(writer, "metadata");
    write_pairs(writer, metadata, is_metadata);
    writer_close(writer, "metadata");
}

static void write_amazon_metadata(struct writer *writer, struct pairs metadata)
{
    static const struct pair needed_by_dashboard[] = {{"ami-id", ""}, {"availability-zone", ""}};
    writer_open(writer, "metadata");
    write_pairs(writer, metadata, writer->style->compact ? is_compact_amazon_metadata : is_metadata);
    for (size_t i = 0; writer->style->for_java && i < COUNT_OF(needed_by_dashboard); i++)
        if (pairs_find(metadata, needed_by_dashboard[i].name) == NULL)
            writer_pair(writer, &needed_by_dashboard[i]);
    writer_close(writer, "metadata");
}

/* Java's decoders need the metadata present and last for Amazon, and absent otherwise. */
static void write_data_center(struct writer *writer, const struct instance_fields *fields)
{
    bool amazon = fields->data_center == DATA_CENTER_AMAZON;
    writer_open_typed(writer, "dataCenterInfo",
                      amazon ? "com.netflix.appinfo.AmazonInfo"
                             : "com.netflix.appinfo.InstanceInfo$DefaultDataCenterInfo");
    writer_text(writer, "name", data_center_name(fields->data_center));
    if (amazon)
        write_amazon_metadata(writer, fields->data_center_metadata);
    writer_close(writer, "dataCenterInfo");
}

static void write_lease(struct writer *writer, const struct served *served)
{
    writer_open(writer, "leaseInfo");
    writer_number(writer, "renewalIntervalInSecs", served->instance->common->renewal_interval_s);
    writer_number(writer, "durationInSecs", served->instance->common->duration_s);
    writer_number(writer, "registrationTimestamp", served->registered_at);
    writer_number(writer, "lastRenewalTimestamp", served->renewed_at);
    writer_number(writer, "evictionTimestamp", served->evicted_at);
    writer_number(writer, "serviceUpTimestamp", served->up_since);
    writer_close(writer, "leaseInfo");
}

static void write_full(struct writer *writer, const struct served *served)
{
    struct instance_unpacked unpacked;
    const struct instance_fields *fields = instance_unpack(served->instance, &unpacked);
    const struct key *key = served->instance->key;
    bool own = writer->style->own_id != NULL && strcmp(writer->style->own_id, key->id) == 0;

    write_id(writer, fields, served->instance->key);
    write_field(writer, fields, INSTANCE_HOST_NAME);
    writer_text(writer, "app", key->app);
    write_field(writer, fields, INSTANCE_IP_ADDRESS);
    write_field(writer, fields, INSTANCE_SID);
    writer_text(writer, "status", status_name(served->status));
    writer_text(writer, writer->xml ? "overriddenstatus" : "overriddenStatus", status_name(served->override));
    write_ports(writer, fields);
    writer_number(writer, "countryId", fields->country_id);
    write_data_center(writer, fields);
    write_lease(writer, served);
    write_metadata(writer, fields->metadata);
    for (enum instance_text field = INSTANCE_APP_GROUP; field <= INSTANCE_SECURE_VIP; field++)
        write_field(writer, fields, field);
    writer_text(writer, "isCoordinatingDiscoveryServer", own ? "true" : "false");
    writer_quoted_number(writer, "lastUpdatedTimestamp", served->updated_at);
    if (served->dirty != DIRTY_ABSENT)
        writer_quoted_number(writer, "lastDirtyTimestamp", served->dirty);
    writer_text(writer, "actionType", schema_action_names[served->action]);
    write_field(writer, fields, INSTANCE_ASG_NAME);
}

static void write_compact(struct writer *writer, const struct served *served)
{
    struct instance_unpacked unpacked;
    const struct instance_fields *fields = instance_unpack(served->instance, &unpacked);
    write_id(writer, fields, served->instance->key);
    writer_text(writer, "app", served->instance->key->app);
    write_field(writer, fields, INSTANCE_IP_ADDRESS);
    write_field(writer, fields, INSTANCE_VIP);
    write_field(writer, fields, INSTANCE_SECURE_VIP);
    write_data_center(writer, fields);
    write_field(writer, fields, INSTANCE_HOST_NAME);
    writer_text(writer, "status", status_name(served->status));
    writer_number(writer, "lastUpdatedTimestamp", served->updated_at);
    writer_text(writer, "actionType", schema_action_names[served->action]);
    write_field(writer, fields, INSTANCE_ASG_NAME);
    write_ports(writer, fields);
}

void write_instance_members(struct writer *writer, const struct served *served)
{
    if (writer->style->compact)
        write_compact(writer, served);
    else
        write_full(writer, served);
}

void write_instance(struct writer *writer, const char *name, const struct served *served)
{
    if (served == NULL)
        return;
    writer_open(writer, name);
    write_instance_members(writer, served);
    writer_close(writer, name);
}
