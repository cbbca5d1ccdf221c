#include "muster/dashboard/dashboard.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "assets.h"
#include "muster/base/hash.h"
#include "muster/base/text.h"
#include "muster/http/reply.h"
#include "muster/http/request.h"

#define ROOT_MARK "{{root}}"

/* The hash is that of the one script inside index.html. When that changes, the browser's console names the new one. */
#define POLICY                                                                                                         \
    "default-src 'none'; script-src 'self' 'sha256-ZynJHATwoYgPSIrD2WuJXVAZX8MezLrdJr85fyXZ9Vw='; style-src 'self'; "  \
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                \
    "require-trusted-types-for 'script'; trusted-types 'none'"

struct dashboard {
    struct buf page;
};

static const char *find_asset(const char *name)
{
    const struct dashboard_asset *asset = dashboard_assets;
    while (asset->name != NULL && strcmp(asset->name, name) != 0)
        asset++;
    return asset->text;
}

/* NULL for the page itself, which is no use unfilled. */
static const char *type_of(const char *name)
{
    static const struct {
        const char *ending, *type;
    } types[] = {
        {".js", "text/javascript; charset=utf-8"}, {".css", "text/css; charset=utf-8"}, {".svg", "image/svg+xml"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(strrchr(name, '.'), types[i].ending) == 0)
            return types[i].type;
    return NULL;
}

/* The page reaches the API by a relative path, since only the browser knows what a proxy has put in front. */
static void fill_page(struct buf *page, const char *path)
{
    const char *text = find_asset("index.html"), *mark = strstr(text, ROOT_MARK);
    buf_add(page, text, (size_t)(mark - text));
    for (const char *at = path; *at != '\0'; at++)
        if (at[0] == '/' && at[1] != '/')
            buf_add_text(page, "../");
    buf_add_text(page, mark + strlen(ROOT_MARK));
}

struct dashboard *dashboard_new(const struct dashboard_options *options)
{
    struct dashboard *dashboard = calloc(1, sizeof *dashboard);
    if (dashboard == NULL)
        return NULL;
    fill_page(&dashboard->page, options->path);
    if (!dashboard->page.failed)
        return dashboard;
    dashboard_free(dashboard);
    return NULL;
}

void dashboard_free(struct dashboard *dashboard)
{
    if (dashboard == NULL)
        return;
    buf_free(&dashboard->page);
    free(dashboard);
}

static void reply_file(struct http_request *request, const char *type, const char *text)
{
    char etag[sizeof "\"0123456789abcdef\""];
    snprintf(etag, sizeof etag, "\"%016" PRIx64 "\"", hash_stable(text, strlen(text)));
    http_reply_header(request, "Cache-Control", "no-cache");
    http_reply_header(request, "Content-Security-Policy", POLICY);
    http_reply_header(request, "Referrer-Policy", "same-origin");
    http_reply_header(request, "X-Content-Type-Options", "nosniff");
    http_reply_text(request, 200, type, text);
    http_reply_etag(request, etag);
}

void dashboard_serve(struct http_request *request, void *ctx)
{
    const struct dashboard *dashboard = ctx;
    const char *name = http_param(request, "file");
    if (name == NULL)
        reply_file(request, "text/html; charset=utf-8", dashboard->page.data);
    else if (find_asset(name) != NULL && type_of(name) != NULL)
        reply_file(request, type_of(name), find_asset(name));
    else
        http_reply_empty(request, 404);
}
