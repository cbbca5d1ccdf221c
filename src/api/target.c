#include "target.h"

#include <stdlib.h>

static bool is_listed(const struct api *api, const char *app, const char *id)
{
    struct served served = {0};
    bool listed = registry_get(api->options.registry, app, id, clock_now(), &served, NULL) == ERR_OK;
    served_release(&served);
    return listed;
}

static bool try_spelling(struct target *target, const struct api *api, const char *ending, bool plus_is_space)
{
    struct buf spelling = {0};
    buf_printf(&spelling, "%s%s", target->id, ending);
    for (size_t i = 0; plus_is_space && i < spelling.len; i++)
        spelling.data[i] = (char)(spelling.data[i] == '+' ? ' ' : spelling.data[i]);
    if (spelling.failed || !is_listed(api, target->app, spelling.data)) {
        buf_free(&spelling);
        return false;
    }
    buf_free(&target->respelt);
    target->respelt = spelling;
    target->id = spelling.data;
    return true;
}

/* Some clients leave an id's slashes raw, and Steeltoe writes its spaces as plus signs. */
bool target_open(struct target *target, struct http_request *request, const struct api *api)
{
    *target = (struct target){.app = text_upper(http_param(request, "app")), .id = http_param(request, "id")};
    if (target->app == NULL) {
        http_reply_out_of_memory(request);
        return false;
    }
    if (http_has_trailing_slash(request))
        try_spelling(target, api, "/", false);
    if (strchr(target->id, '+') != NULL && !is_listed(api, target->app, target->id))
        try_spelling(target, api, "", true);
    return true;
}

void target_close(struct target *target)
{
    free(target->app);
    buf_free(&target->respelt);
}

bool target_absorb(struct target *target, const struct api *api, const char *ending)
{
    return !is_listed(api, target->app, target->id) && try_spelling(target, api, ending, false);
}
