/* exchange.h: one request and its reply, from the request line to the last byte sent.
 *
 * exchange.c follows libmicrohttpd's calls: admission.c judges the head, body.c gathers the body, a handler runs, and
 * response.c sends what it left in `reply`. While a worker has the request, its connection is suspended and the loop
 * touches only `parked_in`. */
#pragma once
#include <microhttpd.h>

#include "muster/http/reply.h"
#include "muster/http/request.h"
#include "muster/http/stats.h"
#include "muster/http/wait.h"
#include "router.h"

enum stage {
    STAGE_NONE,     /* between requests */
    STAGE_HEAD,     /* the request line has come */
    STAGE_ADMITTED, /* the head has been judged, or its password is with a worker */
    STAGE_BODY,
    STAGE_RECEIVED, /* whole, though a worker may be unzipping it */
    STAGE_HANDLED,
};

/* What the last step asked for. */
enum next { NEXT_NOTHING, NEXT_REPLY, NEXT_DEFER, NEXT_PARK };

/* The headers that the server itself reads, found in one pass. Those from FIRST_LIST_HEADER on hold lists. */
enum known_header {
    HEADER_HOST,
    HEADER_ORIGIN,
    HEADER_FETCH_SITE,
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_LENGTH,
    HEADER_TRANSFER_ENCODING,
    HEADER_CONTENT_ENCODING,
    HEADER_ACCEPT,
    HEADER_ACCEPT_ENCODING,
    HEADER_IF_NONE_MATCH,
    HEADER_COOKIE,
    KNOWN_HEADERS,
    FIRST_LIST_HEADER = HEADER_CONTENT_ENCODING
};

struct body {
    struct buf bytes;
    size_t received; /* kept or not */
    size_t charged;  /* to the server's body memory */
    bool expected, zipped;
};

/* A body up to this size never waits for room in the budget. */
#define SMALL_REPLY 16384

struct reply {
    unsigned status;
    const char *type;
    struct buf headers; /* name, NUL, value, NUL for each */
    struct rope *rope;  /* the body, or a stream's present piece, is this and then `bytes` */
    struct buf bytes;
    size_t part, offset; /* how far it has been sent; the part after the rope's last is `bytes` */
    size_t charged;      /* to the budget, besides the rope */
    http_stream_pull *pull;
    bool stream_ended;
    bool is_large_piece; /* counts in its loop's large_pieces */
};

struct http_request {
    struct connection *connection;
    enum stage stage;
    enum next next;
    int64_t started_micros;

    enum http_method method;
    const char *path; /* for the log: as it was sent, without the query */
    size_t target_len;
    struct target target;
    const char *target_fault;
    struct match match;
    const char *headers[KNOWN_HEADERS];
    struct buf *joined; /* by known_header: the lists that came in several lines; NULL if none did */
    const struct user *user;
    struct body body;
    struct reply reply;

    void *state;
    void (*release_state)(void *state);
    bool is_watcher;

    struct pool *pool; /* when deferred, and until it is parked */
    http_handler *step;

    struct http_wait wait; /* when parked */
    http_continuation *continuation;
    struct wait_list *parked_in;
    enum http_wake woken_by;

    struct http_request *prev_queued, *next_queued; /* in a pool's queue, a loop's inbox, or the parking */
};

/* libmicrohttpd's callbacks. */
void *exchange_on_target(void *unused, const char *target, struct MHD_Connection *mhd);
enum MHD_Result exchange_on_progress(void *unused, struct MHD_Connection *mhd, const char *path, const char *method,
                                     const char *version, const char *bytes, size_t *len, void **slot);
void exchange_on_end(void *unused, struct MHD_Connection *mhd, void **slot, enum MHD_RequestTerminationCode code);

/* On the loop, with the connection suspended: does what the last step asked for. */
void exchange_proceed(struct http_request *request);
/* Releases all that the request holds, and leaves it ready for the next. */
void exchange_clear(struct http_request *request);

void request_defer(struct http_request *request, struct pool *pool, http_handler *step);
void *request_ctx(const struct http_request *request);

/* Counts the refusal, and replies with an error that names the limit and its `value`. */
void request_refuse(struct http_request *request, enum http_refusal refusal, size_t value);

/* headers.c. Fills `headers`. Returns NULL, or why a proxy and we might disagree on where this request ends. Lack of
 * memory shows as target.text.failed. */
const char *headers_read(struct http_request *request);
void headers_free(struct http_request *request);

/* admission.c. May reply or defer. */
void admission_judge(struct http_request *request);

/* body.c. Each may reply; body_finish may also defer. */
void body_expect(struct http_request *request);
void body_add(struct http_request *request, const char *bytes, size_t len);
void body_finish(struct http_request *request);
void body_release(struct http_request *request);

/* reply.c and response.c. */
void reply_clear(struct http_request *request);
size_t reply_length(const struct reply *reply);
/* Charges the body to the budget, and makes the client one of its readers. A second call does nothing. */
void reply_charge(struct http_request *request);
void reply_free_body(struct http_request *request);
/* If the budget has no room for the reply, defers the handler or refuses instead. */
void reply_check_room(struct http_request *request);
enum MHD_Result response_send(struct http_request *request);
