#include "request.h"

#include <stdlib.h>
#include <strings.h>

const struct http_route *http_route_of(const struct http_request *request)
{
    return request->match.route;
}

bool http_is_head(const struct http_request *request)
{
    return request->method == HTTP_HEAD;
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

/* ---- Headers ---- */

#define NAME(text) text, sizeof(text) - 1

static const struct {
    const char *name;
    size_t len;
} known_headers[KNOWN_HEADERS] = {
    [HEADER_HOST] = {NAME("Host")},
    [HEADER_ORIGIN] = {NAME("Origin")},
    [HEADER_FETCH_SITE] = {NAME("Sec-Fetch-Site")},
    [HEADER_AUTHORIZATION] = {NAME("Authorization")},
    [HEADER_CONTENT_LENGTH] = {NAME("Content-Length")},
    [HEADER_TRANSFER_ENCODING] = {NAME("Transfer-Encoding")},
    [HEADER_CONTENT_ENCODING] = {NAME("Content-Encoding")},
    [HEADER_ACCEPT] = {NAME("Accept")},
    [HEADER_ACCEPT_ENCODING] = {NAME("Accept-Encoding")},
    [HEADER_IF_NONE_MATCH] = {NAME("If-None-Match")},
    [HEADER_COOKIE] = {NAME("Cookie")},
};

/* KNOWN_HEADERS if it is none of them. */
static enum known_header header_named(const char *name, size_t len)
{
#pragma GCC unroll 16 /* the lengths become constants; this runs for each header of each heartbeat */
    for (enum known_header header = 0; header < KNOWN_HEADERS; header++)
        if (len == known_headers[header].len && strcasecmp(name, known_headers[header].name) == 0)
            return header;
    return KNOWN_HEADERS;
}

/* Several lines of a list are one list (RFC 9110, 5.3). False means out of memory. */
static bool join_line(struct http_request *request, enum known_header header, const char *value)
{
    if (request->joined == NULL && (request->joined = calloc(KNOWN_HEADERS, sizeof *request->joined)) == NULL)
        return false;
    struct buf *list = &request->joined[header];
    if (list->len == 0)
        buf_add_text(list, request->headers[header]);
    if (list->len > 0 && *value != '\0')
        buf_add_text(list, ", ");
    buf_add_text(list, value);
    request->headers[header] = buf_text(list);
    return !list->failed;
}

struct header_scan {
    struct http_request *request;
    const char *fault;
};

static enum MHD_Result scan_header(void *ctx, enum MHD_ValueKind kind, const char *name, size_t len, const char *value,
                                   size_t value_len)
{
    (void)kind, (void)value_len;
    struct header_scan *scan = ctx;
    if (strpbrk(name, " \t") != NULL)
        scan->fault = "a header's name holds white space";
    /* Version 0.9.75 joins a folded line to a later copy of the name, and so can miss the body's length. */
    if ((uintptr_t)name > (uintptr_t)value)
        scan->fault = "a header is folded over several lines";
    enum known_header header = header_named(name, len);
    if (header == KNOWN_HEADERS)
        return MHD_YES;
    if (scan->request->headers[header] == NULL)
        scan->request->headers[header] = value;
    else if (header == HEADER_CONTENT_LENGTH || header == HEADER_TRANSFER_ENCODING)
        scan->fault = "Content-Length or Transfer-Encoding is given twice";
    else if (header >= FIRST_LIST_HEADER && !join_line(scan->request, header, value))
        scan->request->target.text.failed = true;
    return MHD_YES;
}

const char *headers_read(struct http_request *request)
{
    struct header_scan scan = {.request = request};
    MHD_get_connection_values_n(request->connection->mhd, MHD_HEADER_KIND, scan_header, &scan);
    const char *encoding = request->headers[HEADER_TRANSFER_ENCODING];
    if (scan.fault != NULL || encoding == NULL)
        return scan.fault;
    if (request->headers[HEADER_CONTENT_LENGTH] != NULL)
        return "both Content-Length and Transfer-Encoding are given";
    return strcasecmp(encoding, "chunked") == 0 ? NULL : "the only Transfer-Encoding supported is chunked";
}

void headers_free(struct http_request *request)
{
    if (request->joined == NULL)
        return;
    for (size_t i = 0; i < KNOWN_HEADERS; i++)
        buf_free(&request->joined[i]);
    free(request->joined);
}

const char *http_header(const struct http_request *request, const char *name)
{
    enum known_header header = request->joined != NULL ? header_named(name, strlen(name)) : KNOWN_HEADERS;
    if (header != KNOWN_HEADERS)
        return request->headers[header];
    return MHD_lookup_connection_value(request->connection->mhd, MHD_HEADER_KIND, name);
}

/* Not the library's cookies: it reads only the first line, and ignores the case of names. Jersey separates with commas,
 * which no value may hold. */
bool http_cookie(const struct http_request *request, const char *name, char *value, size_t size)
{
    size_t name_len = strlen(name);
    for (const char *at = request->headers[HEADER_COOKIE]; at != NULL; at = strpbrk(at, ";,")) {
        at += strspn(at, ";, \t");
        if (strncmp(at, name, name_len) != 0 || at[name_len] != '=')
            continue;
        at += name_len + 1;
        at += *at == '"';
        size_t len = strcspn(at, "\";, \t");
        if (len >= size)
            return false;
        *(char *)mempcpy(value, at, len) = '\0';
        return true;
    }
    return false;
}

/* ---- Headers that hold lists ---- */

struct item {
    const char *name;
    size_t len;
    double quality;
};

static double item_quality(const char *at, const char *end)
{
    while ((at = memchr(at, ';', (size_t)(end - at))) != NULL) {
        at += 1 + strspn(at + 1, " \t");
        if (strncasecmp(at, "q=", 2) == 0)
            return strtod(at + 2, NULL);
    }
    return 1;
}

/* Takes the next item from `*list`, which may be NULL. */
static bool item_next(const char **list, struct item *item)
{
    if (*list == NULL)
        return false;
    item->name = *list + strspn(*list, ", \t");
    item->len = strcspn(item->name, ",; \t");
    *list = strchrnul(item->name, ',');
    item->quality = item_quality(item->name, *list);
    return *item->name != '\0';
}

static bool item_is(const struct item *item, const char *name)
{
    return strncasecmp(item->name, name, item->len) == 0 && name[item->len] == '\0';
}

enum closeness { UNRELATED, ANY_TYPE, ANY_SUBTYPE, EXACT };

static enum closeness item_closeness(const struct item *item, const char *type)
{
    size_t through_slash = strcspn(type, "/") + 1;
    if (item_is(item, type))
        return EXACT;
    if (item->len == through_slash + 1 && item->name[through_slash] == '*' &&
        strncasecmp(item->name, type, through_slash) == 0)
        return ANY_SUBTYPE;
    return item_is(item, "*/*") || item_is(item, "*") ? ANY_TYPE : UNRELATED;
}

/* What the item that names a type most closely says about it. */
struct rank {
    double quality;
    enum closeness closeness;
    const char *position;
};

static struct rank rank_of(const char *list, const char *type)
{
    struct rank rank = {0};
    for (struct item item; item_next(&list, &item);) {
        enum closeness closeness = item_closeness(&item, type);
        if (closeness > rank.closeness)
            rank = (struct rank){item.quality, closeness, item.name};
    }
    return rank;
}

static bool rank_beats(struct rank rank, struct rank other)
{
    if (rank.quality != other.quality)
        return rank.quality > other.quality;
    if (rank.closeness != other.closeness)
        return rank.closeness > other.closeness;
    return rank.position < other.position;
}

int http_negotiate(const struct http_request *request, const char *const *offered, size_t count)
{
    const char *accept = http_header(request, "Accept");
    if (accept == NULL || *accept == '\0')
        return 0;
    int chosen = -1;
    struct rank best = {0};
    for (size_t i = 0; i < count; i++) {
        struct rank rank = rank_of(accept, offered[i]);
        if (rank.quality > 0 && rank_beats(rank, best)) {
            best = rank;
            chosen = (int)i;
        }
    }
    return chosen;
}

bool http_accepts_gzip(const struct http_request *request)
{
    return rank_of(http_header(request, "Accept-Encoding"), "gzip").quality > 0;
}

bool http_content_type_is(const struct http_request *request, const char *type)
{
    const char *header = http_header(request, "Content-Type");
    struct item item;
    return item_next(&header, &item) && item_is(&item, type);
}
