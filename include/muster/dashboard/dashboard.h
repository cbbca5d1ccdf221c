/* dashboard.h: serves the dashboard's page and its assets. Thread-safe. */
#pragma once
#include "muster/http/route.h"

struct dashboard_options {
    const char *path; /* below the context path: "" or "/a/b" */
};

struct dashboard;

/* Keeps nothing of the options. NULL means out of memory. */
struct dashboard *dashboard_new(const struct dashboard_options *options);
void dashboard_free(struct dashboard *dashboard); /* accepts NULL */

/* The page, or the asset that the `file` parameter names. `ctx` is the dashboard. */
void dashboard_serve(struct http_request *request, void *ctx);
