/* Eureka's listings and deltas: admits the fetch, tells the table of callers of it, and holds a live delta. */
#include "handlers.h"

#include <stdlib.h>
#include <strings.h>

#define VARY "Accept, Accept-Encoding, X-Eureka-Accept"
#define OWN_AGENT "muster/"

/* The request's state. */
struct listing_request {
    struct http_request *request;
    struct callers *callers; /* NULL unless the request is a caller's */
    struct view_query query;
    char *app, *caller_name; /* in upper case, or NULL */
    struct fetch fetch;
    mono_ms hold_until;
    bool abandoned; /* a socket takes a reply even after its client has left */
};

static void listing_free(void *state)
{
    struct listing_request *listing = state;
    if (listing->callers != NULL)
        callers_end(listing->callers, &listing->fetch, !listing->abandoned && http_reply_was_sent(listing->request));
    scope_unref(listing->query.scope);
    free(listing->app);
    free(listing->caller_name);
    free(listing);
}

/* ---- Answering ---- */

static void set_cookie(struct listing_request *listing, const struct view_reply *reply)
{
    char value[CALLER_COOKIE_SIZE], header[sizeof CALLER_COOKIE + CALLER_COOKIE_SIZE + sizeof "; Path=/; HttpOnly"];
    callers_reply(listing->callers, &listing->fetch, reply->position, reply->body != NULL ? reply->body->len : 0,
                  value);
    if (*value == '\0')
        return;
    stpcpy(stpcpy(stpcpy(header, CALLER_COOKIE "="), value), "; Path=/; HttpOnly");
    http_reply_header(listing->request, "Set-Cookie", header);
    /* A proxy must not hand one caller's delta to another. */
    if (listing->query.since != 0)
        http_reply_header(listing->request, "Cache-Control", "no-store");
}

static void send_listing(struct listing_request *listing, struct view_reply *reply)
{
    struct http_request *request = listing->request;
    if (listing->callers != NULL)
        set_cookie(listing, reply);
    if (reply->body == NULL) {
        http_reply_empty(request, 404);
        return;
    }
    http_reply_header(request, "Vary", VARY);
    if (listing->query.gzip)
        http_reply_header(request, "Content-Encoding", "gzip");
    http_reply_rope(request, 200, api_media_type(listing->query.xml ? WIRE_XML : WIRE_JSON), reply->body);
    http_reply_etag(request, reply->etag);
    rope_unref(reply->body);
}

static void render_listing(struct http_request *request, void *ctx)
{
    const struct api *api = ctx;
    struct listing_request *listing = http_state(request);
    struct view_reply reply;
    callers_read(api->options.callers, &listing->fetch);
    if (view_read(api->options.view, &listing->query, clock_now(), &reply) == ERR_OK)
        send_listing(listing, &reply);
    else
        http_reply_out_of_memory(request);
}

static void answer(struct listing_request *listing, const struct api *api)
{
    struct view_reply reply;
    callers_read(api->options.callers, &listing->fetch);
    if (view_read_quick(api->options.view, &listing->query, clock_now(), &reply))
        send_listing(listing, &reply);
    else
        http_defer(listing->request, HTTP_POOL_READ, render_listing);
}

/* Past the limit on watchers, a live caller is a quick poller: slower to hear of a change, but still right. */
static void hold_or_answer(struct http_request *request, enum http_wake why, void *ctx)
{
    const struct api *api = ctx;
    struct listing_request *listing = http_state(request);
    struct view_query since_last = listing->query;
    since_last.since = listing->fetch.hold_from;
    struct catalog_wait wait;
    struct moment now = clock_now();
    if (why == HTTP_WAKE_RAISED && since_last.since != 0 && now.mono < listing->hold_until &&
        view_is_unchanged(api->options.view, &since_last, now, &wait) && http_try_admit_watcher(request)) {
        callers_hold(listing->callers, &listing->fetch);
        http_park(request, (struct http_wait){wait.watermark, wait.after, listing->hold_until}, hold_or_answer);
    } else {
        listing->abandoned = why == HTTP_WAKE_CLIENT_GONE;
        answer(listing, api);
    }
}

/* ---- The request. False means that it has been answered ---- */

static bool admit(struct http_request *request, struct api *api, enum view_kind kind)
{
    bool whole = kind == VIEW_ALL || kind == VIEW_DELTA;
    if (!api_require_ready(request, api))
        return false;
    if (kind == VIEW_DELTA && api->options.disable_delta) {
        http_reply_empty(request, 403);
        return false;
    }
    if (whole && !text_is_empty(http_query(request, "regions")) && !*api->options.regions_fetched) {
        http_reply_error(request, 403, "regions: not every remote region has been fetched yet");
        return false;
    }
    if ((whole || kind == VIEW_APPLICATION) &&
        !rate_limiter_admit(&api->rate_limiter, http_header(request, "DiscoveryIdentity-Name"), kind == VIEW_ALL,
                            clock_now().mono)) {
        http_reply_error(request, 503, "fetches are above the rate that eureka.server.rate-limiter-* allows");
        http_reply_header(request, "Retry-After", "1");
        return false;
    }
    return true;
}

static bool copy_upper(struct http_request *request, const char *text, char **upper)
{
    if (text == NULL || (*upper = text_upper(text)) != NULL)
        return true;
    http_reply_out_of_memory(request);
    return false;
}

static bool read_scope(struct listing_request *listing)
{
    const char *only = http_segment(listing->request, "only");
    struct errmsg why;
    enum err rc = only != NULL ? scope_parse(only, listing->caller_name, &listing->query.scope, &why) : ERR_OK;
    if (rc == ERR_INVALID)
        err_write(&why, "%s; the path must be /eureka/[for/NAME/][only/A+B/][live/] and then a route", why.text);
    if (rc != ERR_OK)
        api_reply_failure(listing->request, rc, &why);
    return rc == ERR_OK;
}

static bool read_query(struct listing_request *listing, enum view_kind kind)
{
    struct http_request *request = listing->request;
    enum wire_format format;
    if (!api_negotiate(request, &format) || !copy_upper(request, http_param(request, "app"), &listing->app) ||
        !copy_upper(request, http_segment(request, "for"), &listing->caller_name))
        return false;
    const char *form = http_header(request, "X-Eureka-Accept");
    listing->query = (struct view_query){
        .kind = kind,
        .name = kind == VIEW_APPLICATION ? listing->app : http_param(request, "vip"),
        .regions = http_query(request, "regions"),
        .xml = format == WIRE_XML,
        .compact = form != NULL && strcasecmp(form, "compact") == 0,
        .gzip = http_accepts_gzip(request),
    };
    return read_scope(listing);
}

/* musterctl reads listings, but sends no traffic to what is in them. Another region's node names a region. */
static bool is_caller(const struct listing_request *listing, const char *agent)
{
    bool own_tool = agent != NULL && text_starts_with(agent, OWN_AGENT) && listing->query.regions == NULL;
    return !own_tool && !http_is_head(listing->request);
}

static void begin_fetch(struct listing_request *listing, struct callers *callers, const char *agent)
{
    struct http_request *request = listing->request;
    const struct view_query *query = &listing->query;
    char cookie[CALLER_COOKIE_SIZE];
    struct fetch_request fetch = {
        .kind = query->kind == VIEW_ALL     ? FETCH_LISTING
                : query->kind == VIEW_DELTA ? FETCH_DELTA
                                            : FETCH_NAMED,
        .address = http_client_address(request),
        .user = http_user_name(request),
        .agent = agent,
        .name = listing->caller_name,
        .scope = query->scope,
        .live = http_segment(request, "live") != NULL,
        .named = query->name,
        .regions = query->regions,
        .cookie = http_cookie(request, CALLER_COOKIE, cookie, sizeof cookie) ? cookie : NULL,
    };
    callers_begin(listing->callers = callers, &fetch, &listing->fetch);
    listing->query.since = listing->fetch.since;
}

void api_listing(struct http_request *request, void *ctx)
{
    struct api *api = ctx;
    enum view_kind kind = *(const enum view_kind *)http_route_of(request)->data;
    if (!admit(request, api, kind))
        return;
    struct listing_request *listing = malloc(sizeof *listing);
    if (listing == NULL) {
        http_reply_out_of_memory(request);
        return;
    }
    *listing = (struct listing_request){.request = request, .hold_until = clock_now().mono + api->options.hold};
    http_set_state(request, listing, listing_free);
    if (!read_query(listing, kind))
        return;
    const char *agent = http_header(request, "User-Agent");
    if (is_caller(listing, agent))
        begin_fetch(listing, api->options.callers, agent);
    hold_or_answer(request, HTTP_WAKE_RAISED, api);
}
