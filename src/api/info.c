/* /actuator/info: the `info.*` settings as nested objects, and the version. */
#include "handlers.h"

#include "json_reply.h"
#include "muster/base/version.h"

static bool set_dotted(json_t *object, const char *name, const char *value)
{
    for (const char *dot; (dot = strchr(name, '.')) != NULL; name = dot + 1) {
        size_t len = (size_t)(dot - name);
        if (!json_is_object(json_object_getn(object, name, len)) &&
            json_object_setn_new(object, name, len, json_object()) != 0)
            return false;
        object = json_object_getn(object, name, len);
    }
    return json_object_set_new(object, name, json_string(value)) == 0;
}

void api_info(struct http_request *request, void *ctx)
{
    struct pairs info = ((const struct api *)ctx)->options.info;
    json_t *document = json_object();
    bool complete = set_dotted(document, "muster.version", MUSTER_VERSION);
    for (size_t i = 0; complete && i < info.count; i++)
        complete = set_dotted(document, info.items[i].name, info.items[i].value);
    json_reply(request, 200, complete ? json_incref(document) : NULL);
    json_decref(document);
}
