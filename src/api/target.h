/* target.h: which instance a request's path means. */
#pragma once
#include "handlers.h"

struct target {
    char *app;
    const char *id;
    struct buf respelt; /* holds `id` if the path's text had to be read another way */
};

/* False means that the request has been answered. Otherwise follow with target_close. */
bool target_open(struct target *target, struct http_request *request, const struct api *api);
void target_close(struct target *target);

/* For a path that ends in "/status" or the like: if that ending is really the end of a listed id, takes that id. */
bool target_absorb(struct target *target, const struct api *api, const char *ending);
