/* filter.h: which instances a request asks for. It belongs to one request, and borrows from it. */
#pragma once
#include "muster/http/route.h"
#include "muster/registry/served.h"

#define FILTER_METADATA "metadata."

struct filter {
    const struct http_request *request;
    char *app, *search; /* in upper case, or NULL. The caller applies `app`, by where it starts and stops */
    const char *zone;
    bool by_status;
    enum status status;
    bool failed; /* memory ran out, so an answer of filter_admits may have been wrong */
};

/* False means that the request has been answered. Follow with filter_free, whatever the result. */
bool filter_open(struct filter *filter, struct http_request *request);
void filter_free(struct filter *filter);

bool filter_admits(struct filter *filter, const struct served *served);
