#include "schema.h"

const char *const schema_action_names[SCHEMA_ACTION_COUNT] = {
    [ACTION_ADDED] = "ADDED",
    [ACTION_MODIFIED] = "MODIFIED",
    [ACTION_DELETED] = "DELETED",
};

const char *const schema_text_names[INSTANCE_TEXT_COUNT] = {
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

const char *schema_stated_id(const struct instance_fields *fields, const char *id)
{
    const char *given = fields->text[INSTANCE_ID];
    return given == NULL && pairs_find(fields->metadata, "instanceId") != NULL ? id : given;
}
