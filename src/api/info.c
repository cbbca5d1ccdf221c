/* /actuator/info: the `info.*` settings as nested objects, and the version. */
#include "handlers.h"

#include <stdlib.h>

#include "json_reply.h"
#include "muster/base/version.h"

static json_t *child_object(json_t *object, const char *name)
{
    if (!json_is_object(json_object_get(object, name)))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static bool set_dotted(json_t *object, const char *name, const char *value)
{
    char *parts = strdup(name), *rest = parts, *part = strsep(&rest, ".");
    for (; rest != NULL; part = strsep(&rest, "."))
        object = child_object(object, part);
    bool set = json_object_set_new(object, part, json_string(value)) == 0;
    free(parts);
    return set;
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
