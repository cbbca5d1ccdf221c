/* pool.h: keep-alive connections to one loopback port, with a queue of requests in front of them.
 * One thread. Running out of memory or sockets ends the program. */
#pragma once
#include <stdint.h>

#include "muster/base/buf.h"
#include "reply.h"

struct job {
    int kind;
    size_t instance;
    long floor;  /* the owner's note, made when the request is written */
    int64_t due; /* microseconds: when the client meant to send it */
    struct job *prev, *next;
};

struct pool_owner {
    void (*write)(struct job *job, struct buf *request);
    /* `reply` is NULL if the connection broke or the job ran out of time. */
    void (*finish)(const struct job *job, struct reply *reply);
    uint16_t port;
    int64_t timeout; /* microseconds from `due` */
};

struct pool;

struct pool *pool_new(const struct pool_owner *owner, size_t connections);
void pool_submit(struct pool *pool, struct job job);
void pool_expire(struct pool *pool, int64_t now);
bool pool_is_idle(const struct pool *pool);

/* Serves the connections of all pools, waiting at most until `deadline`. */
void pools_turn(int64_t deadline);
