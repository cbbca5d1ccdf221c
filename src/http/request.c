#include "connection.h"
#include "shared.h"

const struct http_route *http_route_of(const struct http_request *request)
{
    return request->match.route;
}

const char *http_param(const struct http_request *request, const char *name)
{
    return match_param(&request->match, name);
}

const char *http_segment(const struct http_request *request, const char *name)
{
    const struct http_mount *mount = &request->connection->listener->table->mounts[request->match.route->mount];
    return match_segment(&request->match, mount, &request->target, name);
}

bool http_has_trailing_slash(const struct http_request *request)
{
    return request->match.trailing_slash;
}

bool http_query_next(const struct http_request *request, struct http_pair *pair)
{
    const char *name = pair->value == NULL ? request->target.query : pair->value + strlen(pair->value) + 1;
    if (name == request->target.query_end)
        return false;
    *pair = (struct http_pair){name, name + strlen(name) + 1};
    return true;
}

const char *http_query(const struct http_request *request, const char *name)
{
    for (struct http_pair pair = {0}; http_query_next(request, &pair);)
        if (strcmp(pair.name, name) == 0)
            return pair.value;
    return NULL;
}

const char *http_body(const struct http_request *request, size_t *len)
{
    *len = request->body.bytes.len;
    return buf_text(&request->body.bytes);
}

const char *http_client_address(struct http_request *request)
{
    struct connection *connection = request->connection;
    if (connection->address_text[0] == '\0')
        address_format(&connection->address, connection->address_text);
    return connection->address_text;
}

void http_set_state(struct http_request *request, void *state, void (*release)(void *state))
{
    if (request->release_state != NULL)
        request->release_state(request->state);
    request->state = state;
    request->release_state = release;
}

void *http_state(const struct http_request *request)
{
    return request->state;
}

void *request_ctx(const struct http_request *request)
{
    return request->connection->listener->table->ctx;
}

void request_defer(struct http_request *request, struct pool *pool, http_handler *step)
{
    request->next = NEXT_DEFER;
    request->pool = pool;
    request->step = step;
}

void http_defer(struct http_request *request, enum http_pool pool, http_handler *step)
{
    request_defer(request, request->connection->server->pools[pool], step);
}

void http_park(struct http_request *request, struct http_wait wait, http_continuation *continuation)
{
    request->next = NEXT_PARK;
    request->pool = NULL;
    request->wait = wait;
    request->continuation = continuation;
}

bool http_admit_watcher(struct http_request *request)
{
    struct http_server *server = request->connection->server;
    if (!request->is_watcher)
        request->is_watcher = seat_take(&server->watchers, server->limits.watchers);
    if (!request->is_watcher)
        request_refuse(request, HTTP_REFUSAL_WATCHERS, server->limits.watchers);
    return request->is_watcher;
}
