/* schema.h: the names and rules of an instance's document that reading and writing share. No state. */
#pragma once
#include "muster/registry/served.h"

/* Java takes this key of a map for its type, so it is never metadata. */
#define SCHEMA_CLASS_KEY "@class"
#define SCHEMA_AMAZON_ID "instance-id"

static const char *const schema_action_names[] = {
    [ACTION_ADDED] = "ADDED",
    [ACTION_MODIFIED] = "MODIFIED",
    [ACTION_DELETED] = "DELETED",
};

static const char *const schema_text_names[INSTANCE_TEXT_COUNT] = {
    [INSTANCE_ID] = "instanceId",
    [INSTANCE_HOST_NAME] = "hostName",
    [INSTANCE_IP_ADDRESS] = "ipAddr",
    [INSTANCE_SID] = "sid",
    [INSTANCE_APP_GROUP] = "appGroupName",
    [INSTANCE_HOME_PAGE_URL] = "homePageUrl",
    [INSTANCE_STATUS_PAGE_URL] = "statusPageUrl",
    [INSTANCE_HEALTH_CHECK_URL] = "healthCheckUrl",
    [INSTANCE_SECURE_HEALTH_CHECK_URL] = "secureHealthCheckUrl",
    [INSTANCE_VIP] = "vipAddress",
    [INSTANCE_SECURE_VIP] = "secureVipAddress",
    [INSTANCE_ASG_NAME] = "asgName",
};

/* The instanceId to write for the instance whose identity is `id`, or NULL. Spring derives an absent one from the
 * metadata each time it reads or writes a record, so a record with that key states its id. */
static inline const char *schema_stated_id(const struct instance_fields *fields, const char *id)
{
    const char *given = fields->text[INSTANCE_ID];
    return given == NULL && pairs_find(fields->metadata, "instanceId") != NULL ? id : given;
}
