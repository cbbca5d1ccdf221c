/* stats.h: the server's counters, summed over its loops on demand. Thread-safe. */
#pragma once
#include <stdint.h>

#include "muster/base/budget.h"

struct http_server;

enum http_refusal {
    HTTP_REFUSAL_REQUEST_HEAD,
    HTTP_REFUSAL_REGISTRATION,
    HTTP_REFUSAL_PEER_BATCH,
    HTTP_REFUSAL_BODY_MEMORY,
    HTTP_REFUSAL_REPLY_MEMORY,
    HTTP_REFUSAL_REQUEST_TIME,
    HTTP_REFUSAL_CONNECTIONS,
    HTTP_REFUSAL_WATCHERS,
    HTTP_REFUSAL_WORK_QUEUE,
    HTTP_REFUSALS
};

/* The limit's name, such as "request-head". */
const char *http_refusal_name(enum http_refusal refusal);

struct http_stats {
    uint64_t connections, watchers; /* now */
    uint64_t refusals[HTTP_REFUSALS];
    struct budget_stats budget;
};

struct http_stats http_server_stats(const struct http_server *server);

/* The upper bounds of the histogram's buckets. */
#define HTTP_BUCKETS 10
extern const int64_t http_bucket_micros[HTTP_BUCKETS];

/* A duration runs from the request line until the reply is ready to be sent. */
struct http_route_stats {
    uint64_t count, micros;
    uint64_t by_class[5];          /* 1xx to 5xx */
    uint64_t within[HTTP_BUCKETS]; /* cumulative, as Prometheus wants them */
};

/* Sums the rows called `name` on all listeners. NULL stands for the requests that matched no row. */
struct http_route_stats http_server_route_stats(const struct http_server *server, const char *name);
