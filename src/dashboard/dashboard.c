#include "muster/dashboard/dashboard.h"

#include <stdlib.h>

#include "muster/http/reply.h"

struct dashboard {
    struct dashboard_options options;
};

struct dashboard *dashboard_new(const struct dashboard_options *options)
{
    struct dashboard *dashboard = malloc(sizeof *dashboard);
    if (dashboard != NULL)
        dashboard->options = *options;
    return dashboard;
}

void dashboard_free(struct dashboard *dashboard)
{
    free(dashboard);
}

void dashboard_serve(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_empty(request, 404);
}
