#include "client.h"

#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <strings.h>

#include "muster/base/text.h"
#include "muster/config/flags.h"
#include "output.h"

#define REASON_SIZE 200

/* ---- A request ---- */

void ctl_request_path(struct request *request, const char *literal, const char *value)
{
    buf_add_text(&request->path, literal);
    if (value != NULL)
        transport_add_escaped(&request->path, value);
}

struct request ctl_api_request(const char *path)
{
    struct request request = {.method = "GET", .routes = ROUTES_MUSTER};
    ctl_request_path(&request, path, NULL);
    return request;
}

void ctl_request_instance(struct request *request, const char *app, const char *id)
{
    ctl_request_path(request, "apps/", app);
    ctl_request_path(request, "/", id);
}

void ctl_request_query(struct request *request, const char *name, const char *value)
{
    if (value == NULL)
        return;
    ctl_request_path(request, strchr(buf_text(&request->path), '?') != NULL ? "&" : "?", name);
    ctl_request_path(request, "=", value);
}

void ctl_request_number(struct request *request, const char *name, int64_t value)
{
    ctl_request_query(request, name, "");
    buf_add_int(&request->path, value);
}

void ctl_request_free(struct request *request)
{
    buf_free(&request->path);
    call_free(&request->call);
}

/* ---- One server ---- */

static const char *authority_of(const char *url)
{
    return strstr(url, "://") + strlen("://");
}

/* Leaves out the last segment, and the version that may follow it. */
static size_t root_length(const char *url)
{
    const char *path = strchr(authority_of(url), '/'), *last_slash = strrchr(url, '/');
    if (last_slash - path > 3 && strcmp(last_slash - 3, "/v2/") == 0)
        last_slash -= 3;
    return (size_t)((const char *)memrchr(path, '/', (size_t)(last_slash - path)) + 1 - url);
}

/* A client's URL may end in `for/NAME/only/A+B/live/`. Those would hide instances, and Muster's routes are not there.
 */
static void drop_caller_segments(struct buf *url)
{
    static const char *const endings[] = {"/live/", "/only/*/", "/for/*/"};
    for (size_t i = 0; i < COUNT_OF(endings) && !url->failed; i++) {
        char *path = strchr(authority_of(url->data), '/'), *slash = path;
        while ((slash = strchr(slash + 1, '/')) != NULL && fnmatch(endings[i], slash, FNM_PATHNAME) != 0)
            continue;
        if (slash != NULL) {
            slash[1] = '\0';
            url->len = (size_t)(slash + 1 - url->data);
        }
    }
}

static enum err split_url(struct server *server, const char *url, const char *userinfo, struct errmsg *why)
{
    const char *authority = authority_of(url), *at = strrchr(authority, '@'), *host = at != NULL ? at + 1 : authority;
    struct buf shown = {0};
    buf_printf(&shown, "%.*s%s%s", (int)(authority - url), url, host, strchr(host, '/')[1] == '\0' ? "eureka/" : "");
    drop_caller_segments(&shown);
    server->url = shown.data;
    if (at != NULL)
        buf_add(&server->userinfo, authority, (size_t)(host - authority));
    else
        buf_add_text(&server->userinfo, userinfo);
    return shown.failed || server->userinfo.failed ? err_nomem(why) : ERR_OK;
}

enum err ctl_server_open(struct server *server, const char *url, const char *name, const char *userinfo,
                         const struct transport_options *options, struct errmsg *why)
{
    *server = (struct server){0};
    if (split_url(server, url, userinfo, why) != ERR_OK)
        return ERR_NOMEM;
    server->root_len = root_length(server->url);
    const char *host = authority_of(server->url);
    struct buf root = {0};
    buf_printf(&root, "%.*s%s%.*s", (int)(host - server->url), server->url, buf_text(&server->userinfo),
               (int)(server->url + server->root_len - host), host);
    if (*name != '\0')
        buf_printf(&root, "#%s", name);
    server->transport = root.failed ? NULL : transport_new(root.data, options);
    buf_free(&root);
    return server->transport != NULL ? ERR_OK : err_nomem(why);
}

void ctl_server_close(struct server *server)
{
    transport_free(server->transport);
    buf_free(&server->userinfo);
    free(server->url);
}

bool ctl_url_is_secure(const char *url)
{
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

/* The transport gives only libcurl's message, so the cause is told by its words. */
static const char *advise_on_failure(const struct server *server, enum err rc, const char *cause)
{
    if (rc == ERR_TIMEOUT)
        return "--request-timeout allows it longer";
    if (strstr(cause, "connect to") != NULL || strstr(cause, "resolve") != NULL)
        return server->from_option ? "check that it runs, or name another with --server" : "check that it runs";
    if (!ctl_url_is_secure(server->url))
        return "if it serves TLS, begin its URL with https://";
    if (strstr(cause, "subject name") != NULL)
        return "use a name that its certificate holds";
    if (strstr(cause, "verification failed") != NULL)
        return "--cacert names the authority to trust";
    return "if it asks for a client certificate, give --cert and --key; if it serves no TLS, use http://";
}

static const char *advise_on_status(const struct server *server, const struct request *request)
{
    long status = request->call.status;
    if (status == 401 && strstr(buf_text(&server->userinfo), "%20@") != NULL)
        return "; the password that was sent ends in a space";
    if (status == 401 && server->userinfo.len > 0)
        return "; check the user's name and password";
    if (status == 401 || (status == 403 && server->userinfo.len == 0))
        return "; log in with --user, and " PASSWORD_SOURCES;
    if (status == 403)
        return "; log in as a user whose role allows this";
    if (status == 404 && request->routes == ROUTES_MUSTER)
        return "; this command needs a Muster node, and its service URL, which usually ends in /eureka/";
    if (status == 404)
        return "; check the service URL, which usually ends in /eureka/";
    return status / 100 == 3 ? "; redirects are not followed, so give the final URL" : "";
}

/* Muster and Spring explain themselves in a JSON member, and Eureka's own checks in bare text. */
static void copy_reason(char reason[REASON_SIZE], const struct call *call)
{
    const char *body = buf_text(&call->reply);
    json_t *document = json_loads(body, 0, NULL);
    bool bare = document == NULL && call->status == 400 && *body != '<';
    text_copy(reason, REASON_SIZE, bare ? body : json_string_value(json_object_get(document, "error")));
    json_decref(document);
}

enum err ctl_server_refusal(const struct server *server, const struct request *request, struct errmsg *why)
{
    long status = request->call.status;
    char reason[REASON_SIZE];
    copy_reason(reason, &request->call);
    err_write(why, "%s answered %ld%s%s%s", server->url, status, *reason != '\0' ? ": " : "", reason,
              advise_on_status(server, request));
    return status == 507 ? ERR_FULL : status >= 500 ? ERR_IO : ERR_CONFLICT;
}

static bool is_expected(const struct request *request)
{
    long status = request->call.status;
    return status / 100 == 2 || status == request->expected[0] || status == request->expected[1];
}

static enum err send_request(struct server *server, struct request *request, struct errmsg *why)
{
    struct buf path = {.failed = request->path.failed || request->call.body.failed};
    const char *const prefixes[] = {
        [ROUTES_EUREKA] = server->url + server->root_len, [ROUTES_MUSTER] = "muster/v1/", [ROUTES_ROOT] = ""};
    buf_printf(&path, "%s%s", prefixes[request->routes], buf_text(&request->path));
    request->call.method = request->method;
    request->call.path = path.data;
    request->call.max_reply = REPLY_MAX;
    enum err rc =
        path.failed ? err_nomem(why) : transport_call(server->transport, &request->call, request->cancel, why);
    request->call.path = NULL;
    buf_free(&path);
    return rc;
}

enum err ctl_server_ask(struct server *server, struct request *request, struct errmsg *why)
{
    enum err rc = send_request(server, request, why);
    if (rc == ERR_OK && !is_expected(request))
        rc = ctl_server_refusal(server, request, why);
    else if (rc == ERR_IO || rc == ERR_TIMEOUT)
        rc = err_set(why, ERR_IO, "cannot reach %s (%s); %s", server->url, why->text,
                     advise_on_failure(server, rc, why->text));
    server->failing = rc != ERR_OK;
    return rc;
}

enum err ctl_refuse_unknown(const struct server *server, const char *app, const char *id, struct errmsg *why)
{
    return err_set(why, ERR_NOT_FOUND,
                   "%s lists no instance '%.120s' of '%.80s'; `musterctl instances` gives the ids, and `musterctl "
                   "history` tells why one left",
                   server->url, id, app);
}

/* ---- Several servers ---- */

static void warn_on_stderr(const char *message)
{
    ctl_note("%s", message);
}

static enum err open_each(struct servers *servers, const struct buf *urls, const struct login *login,
                          struct errmsg *why)
{
    size_t count = 1;
    for (size_t i = 0; i + 1 < urls->len; i++)
        count += urls->data[i] == '\0';
    servers->items = calloc(count, sizeof *servers->items);
    enum err rc = servers->items != NULL ? ERR_OK : err_nomem(why);
    for (const char *url = urls->data; rc == ERR_OK && servers->count < count; url += strlen(url) + 1)
        rc = ctl_server_open(&servers->items[servers->count++], url, "", buf_text(&login->userinfo), &login->transport,
                             why);
    return rc;
}

enum err ctl_servers_open(struct servers *servers, const char *urls, const char *label, const struct login *login,
                          struct errmsg *why)
{
    struct buf list = {0};
    *servers = (struct servers){.warn = warn_on_stderr};
    enum err rc = flag_read_urls(urls, &list, why);
    if (rc == ERR_INVALID)
        err_write(why, "%s %s", label, why->text);
    if (rc == ERR_OK)
        rc = open_each(servers, &list, login, why);
    buf_free(&list);
    return rc;
}

void ctl_servers_close(struct servers *servers)
{
    for (size_t i = 0; i < servers->count; i++)
        ctl_server_close(&servers->items[i]);
    free(servers->items);
}

void ctl_servers_advance(struct servers *servers)
{
    servers->current = (servers->current + 1) % servers->count;
}

enum err ctl_ask(struct servers *servers, struct request *request, struct errmsg *why)
{
    bool may_recover = false;
    for (size_t left = request->pinned ? 0 : servers->count - 1;; left--) {
        bool known = ctl_current(servers)->failing;
        enum err rc = ctl_server_ask(ctl_current(servers), request, why);
        if (rc == ERR_OK || rc == ERR_CANCELLED || rc == ERR_NOMEM)
            return rc;
        may_recover |= rc == ERR_IO;
        if (left == 0)
            return may_recover ? ERR_IO : rc;
        if (!known)
            servers->warn(why->text);
        ctl_servers_advance(servers);
    }
}
