#include "muster/catalog/endpoint.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "muster/base/text.h"

static uint16_t usable_port(struct port port)
{
    return port.enabled && port.number > 0 && port.number <= UINT16_MAX ? (uint16_t)port.number : 0;
}

static uint16_t weight_of(const struct instance *instance)
{
    const char *text = pairs_find(instance->common->metadata, "weight");
    int64_t weight;
    return text != NULL && text_to_int(text, &weight) && weight > 0 ? (uint16_t)MIN(weight, UINT16_MAX) : 1;
}

struct endpoint endpoint_of(const struct served *served)
{
    const struct instance *instance = served->instance;
    uint16_t plain = usable_port(instance->common->port), secure = usable_port(instance->common->secure_port);
    struct endpoint endpoint = {
        .port = plain != 0 ? plain : secure, .weight = weight_of(instance), .zone = instance_zone(instance)};
    endpoint.has_address =
        address_parse(instance_ip(instance), &endpoint.address) && !address_is_unspecified(&endpoint.address);
    return endpoint;
}

char *service_name(const char *app)
{
    char *lower = text_lower(app);
    char *back = lower != NULL ? text_upper(lower) : NULL;
    if (back == NULL || strcmp(back, app) != 0) {
        free(lower);
        lower = back != NULL ? strdup(app) : NULL;
    }
    free(back);
    return lower;
}
