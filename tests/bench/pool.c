#include "pool.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

#include "muster/base/clock.h"

struct connection {
    struct pool *pool;
    int socket; /* -1 while closed */
    struct job *job;
    struct reply reply;
    struct connection *next; /* among the idle */
};

struct pool {
    const struct pool_owner *owner;
    struct job *queue;
    struct connection *idle;
    size_t size, busy;
    struct connection connections[];
};

static int poller = -1;

static void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL)
        err(EXIT_FAILURE, "allocate");
    return memory;
}

struct pool *pool_new(const struct pool_owner *owner, size_t connections)
{
    if (poller < 0 && (poller = epoll_create1(0)) < 0)
        err(EXIT_FAILURE, "epoll");
    struct pool *pool = allocate(sizeof *pool + connections * sizeof(struct connection));
    pool->owner = owner;
    pool->size = connections;
    for (struct connection *each = pool->connections; each < pool->connections + connections; each++) {
        *each = (struct connection){.pool = pool, .socket = -1};
        LL_PREPEND(pool->idle, each);
    }
    return pool;
}

/* On loopback, neither connecting nor sending a request of a kilobyte or two has to wait. */
static bool send_request(struct connection *connection, const struct buf *request)
{
    if (connection->socket < 0) {
        struct sockaddr_in address = {AF_INET, htons(connection->pool->owner->port), {htonl(INADDR_LOOPBACK)}, {0}};
        struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
        int fd = connection->socket = socket(AF_INET, SOCK_STREAM, 0);
        if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
            connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
            epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) != 0)
            err(EXIT_FAILURE, "connect");
    }
    return send(connection->socket, request->data, request->len, MSG_NOSIGNAL) == (ssize_t)request->len;
}

static void hang_up(struct connection *connection)
{
    close(connection->socket);
    connection->socket = -1;
}

static void finish(struct connection *connection, bool answered)
{
    struct pool *pool = connection->pool;
    struct job *job = connection->job;
    struct reply reply = connection->reply;
    if (!answered || reply.closes)
        hang_up(connection);
    connection->job = NULL;
    LL_PREPEND(pool->idle, connection);
    pool->busy--;
    pool->owner->finish(job, answered ? &reply : NULL);
    free(job);
}

static struct job *take_job(struct pool *pool)
{
    struct job *job = pool->queue;
    DL_DELETE(pool->queue, job);
    return job;
}

static void start_jobs(struct pool *pool)
{
    static struct buf request;
    while (pool->queue != NULL && pool->idle != NULL) {
        struct connection *connection = pool->idle;
        pool->idle = connection->next;
        pool->busy++;
        connection->job = take_job(pool);
        connection->reply = (struct reply){0};
        buf_clear(&request);
        pool->owner->write(connection->job, &request);
        if (!send_request(connection, &request))
            finish(connection, false);
    }
}

void pool_submit(struct pool *pool, struct job job)
{
    struct job *queued = allocate(sizeof *queued);
    *queued = job;
    DL_APPEND(pool->queue, queued);
    start_jobs(pool);
}

void pool_expire(struct pool *pool, int64_t now)
{
    int64_t oldest = now - pool->owner->timeout;
    while (pool->queue != NULL && pool->queue->due < oldest) {
        struct job *job = take_job(pool);
        pool->owner->finish(job, NULL);
        free(job);
    }
    for (struct connection *each = pool->connections; each < pool->connections + pool->size; each++)
        if (each->job != NULL && each->job->due < oldest)
            finish(each, false);
    start_jobs(pool);
}

bool pool_is_idle(const struct pool *pool)
{
    return pool->queue == NULL && pool->busy == 0;
}

static void serve(struct connection *connection)
{
    if (connection->job == NULL) {
        hang_up(connection);
        return;
    }
    bool intact = reply_read(&connection->reply, connection->socket);
    if (!intact || connection->reply.phase == REPLY_DONE) {
        finish(connection, intact);
        start_jobs(connection->pool);
    }
}

void pools_turn(int64_t deadline)
{
    struct epoll_event events[16];
    int64_t wait = deadline - clock_micros();
    struct timespec timeout = {0, wait < 0 ? 0 : wait > 100000 ? 100000000 : wait * 1000};
    int count = epoll_pwait2(poller, events, 16, &timeout, NULL);
    for (int i = 0; i < count; i++)
        serve(events[i].data.ptr);
}
