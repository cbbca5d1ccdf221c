/* Reads a request's arguments, and gives its reply an index. */
#include "muster/consul/consul.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "muster/base/text.h"
#include "muster/http/reply.h"
#include "muster/http/request.h"
#include "render.h"

#define DEFAULT_WAIT MINUTES(5)
#define MAX_WAIT MINUTES(10)
#define MAX_TAGS 16
#define MAX_TAG_BYTES 1024 /* of all together */

/* ---- The index ---- */

/* An index is this plus a sequence of the change log. No node makes a million changes a second, so a later run repeats
 * none, and JavaScript can still hold the number. */
static uint64_t first_index(const struct consul *consul)
{
    return (uint64_t)MAX(consul->started, 1) * 1000;
}

/* Consul also blocks on a higher index, but here that is another node's. */
static bool is_unchanged(const struct rendered_reply *reply, uint64_t sequence)
{
    return reply->sequence == sequence;
}

static void answer(struct http_request *request, const struct rendered_reply *reply, bool unchanged, void *consul)
{
    (void)unchanged;
    char index[24];
    snprintf(index, sizeof index, "%" PRIu64, first_index(consul) + reply->sequence);
    http_reply_header(request, "X-Consul-Index", index);
    http_reply_header(request, "X-Consul-KnownLeader", "true");
    http_reply_header(request, "X-Consul-LastContact", "0");
    http_reply_rope(request, 200, HTTP_JSON, reply->body);
}

static const struct longpoll_protocol protocol = {PROTOCOL_CONSUL, .is_unchanged = is_unchanged, .answer = answer};

/* ---- Arguments. False means that the request has been answered ---- */

static bool refuse(struct http_request *request, const char *name, const char *reason)
{
    http_reply_error(request, 400, "%s %s", name, reason);
    return false;
}

/* Go's form, such as "1.5s" or "1m30s", in milliseconds. Negative if it is malformed. */
static double parse_go_duration(const char *text)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}};
    double total = 0;
    while (*text != '\0') {
        size_t digits = strspn(text, "0123456789."), unit = 0;
        while (unit < COUNT_OF(units) && !text_starts_with(text + digits, units[unit].name))
            unit++;
        char *end;
        double number = strtod(text, &end);
        if (digits == 0 || end != text + digits || unit == COUNT_OF(units))
            return -1;
        total += number * units[unit].ms;
        text = end + strlen(units[unit].name);
    }
    return total;
}

static bool read_blocking(struct http_request *request, const struct consul *consul, struct longpoll_request *asked)
{
    const char *index = http_query(request, "index"), *wait = http_query(request, "wait");
    if (index != NULL && index[strspn(index, "0123456789")] != '\0')
        return refuse(request, "index", "must be the number from an X-Consul-Index header");
    double hold = wait != NULL && strcmp(wait, "0") != 0 ? parse_go_duration(wait) : 0;
    if (hold < 0)
        return refuse(request, "wait", "must be a time with its unit, such as 30s or 1m30s");
    asked->version = (index != NULL ? strtoull(index, NULL, 10) : 0) - first_index(consul);
    asked->hold = hold > 0 ? (mono_ms)MIN(hold, MAX_WAIT) : DEFAULT_WAIT;
    return true;
}

/* To ignore one of these would give the wrong instances. */
static bool refuse_filters(struct http_request *request)
{
    static const char *const names[] = {"filter", "node-meta"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!text_is_empty(http_query(request, names[i])))
            return refuse(request, names[i], "is not supported by Muster; tag and passing are");
    return true;
}

static bool read_passing(struct http_request *request, enum wanted_health *health)
{
    const char *value = http_query(request, "passing");
    if (value == NULL || strcmp(value, "0") == 0 || strcasecmp(value, "false") == 0)
        return true;
    *health = WANT_PASSING;
    return *value == '\0' || strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0 ||
           refuse(request, "passing", "must be true or false, or stand alone");
}

static bool read_tags(struct http_request *request, char tags[MAX_TAG_BYTES + 1])
{
    size_t count = 0, len = 0;
    for (struct http_pair pair = {0}; http_query_next(request, &pair);) {
        if (strcmp(pair.name, "tag") != 0 || *pair.value == '\0')
            continue;
        if (++count > MAX_TAGS || len + strlen(pair.value) >= MAX_TAG_BYTES || strchr(pair.value, TAG_END) != NULL) {
            http_reply_error(request, 400, "tag may come %d times, with %d bytes in all and no line break", MAX_TAGS,
                             MAX_TAG_BYTES);
            return false;
        }
        len += (size_t)snprintf(tags + len, MAX_TAG_BYTES + 1 - len, "%s%c", pair.value, TAG_END);
    }
    return true;
}

/* ---- Routes ---- */

static void serve(struct http_request *request, struct consul *consul, reply_render_fn *render,
                  enum wanted_health health)
{
    char variant[1 + MAX_TAG_BYTES + 1] = {(char)health};
    struct longpoll_request asked = {.protocol = &protocol,
                                     .ctx = consul,
                                     .query = {http_param(request, "service"), render, variant},
                                     .agent = http_header(request, "User-Agent")};
    if (refuse_filters(request) && read_blocking(request, consul, &asked) &&
        (asked.query.app == NULL || read_tags(request, variant + 1)))
        longpoll_serve(&consul->longpolls, request, &asked);
}

void consul_catalog_services(struct http_request *request, void *ctx)
{
    serve(request, ctx, consul_render_services, WANT_ANY);
}

void consul_catalog_service(struct http_request *request, void *ctx)
{
    serve(request, ctx, consul_render_catalog, WANT_ANY);
}

void consul_catalog_nodes(struct http_request *request, void *ctx)
{
    serve(request, ctx, consul_render_nodes, WANT_ANY);
}

void consul_health_service(struct http_request *request, void *ctx)
{
    enum wanted_health health = WANT_ANY;
    if (read_passing(request, &health))
        serve(request, ctx, consul_render_health, health);
}

void consul_health_checks(struct http_request *request, void *ctx)
{
    serve(request, ctx, consul_render_checks, WANT_ANY);
}

void consul_health_state(struct http_request *request, void *ctx)
{
    static const struct {
        const char *name;
        enum wanted_health health;
    } states[] = {{"any", WANT_ANY}, {"passing", WANT_PASSING}, {"warning", WANT_NONE}, {"critical", WANT_CRITICAL}};
    size_t i = 0;
    while (i < COUNT_OF(states) && strcmp(states[i].name, http_param(request, "state")) != 0)
        i++;
    if (i < COUNT_OF(states))
        serve(request, ctx, consul_render_checks, states[i].health);
    else
        refuse(request, "the state", "must be any, passing, warning or critical");
}

/* Each node answers from its own registry, and so is its own leader. */
static void reply_leader(struct http_request *request, const struct consul *consul, const char *before,
                         const char *after)
{
    struct buf body = {0};
    buf_add_text(&body, before);
    buf_add_json_string(&body, consul->leader);
    buf_add_text(&body, after);
    http_reply_buf(request, 200, HTTP_JSON, &body);
}

void consul_status_leader(struct http_request *request, void *ctx)
{
    reply_leader(request, ctx, "", "");
}

void consul_status_peers(struct http_request *request, void *ctx)
{
    reply_leader(request, ctx, "[", "]");
}

void consul_agent_self(struct http_request *request, void *ctx)
{
    reply_leader(request, ctx, "{\"Config\":{\"Datacenter\":\"" DATACENTER "\",\"NodeName\":", "}}");
}

void consul_catalog_datacenters(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_text(request, 200, HTTP_JSON, "[\"" DATACENTER "\"]");
}
