/* The prober's event loop: its connections, their deadlines, and when a probe is tried again. */
#include "probe_socket.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "muster/base/hash.h"
#include "muster/base/heap.h"
#include "muster/base/threads.h"

#define EVENTS 256

/* A dying process may still accept a connection or two before its port closes. */
#define TRIES 3

/* What another thread asks of the loop. */
struct command {
    enum { COMMAND_START, COMMAND_FORGET, COMMAND_TLS } kind;
    struct command *prev, *next;
    uint64_t id;
    struct prober_tls *tls;
    struct probe probe[]; /* of COMMAND_START */
};

struct connection {
    uint64_t id;
    struct probe_socket socket;
    uint32_t watched;        /* the events that epoll has for it */
    struct command *command; /* the probe under way; NULL while the connection is kept */
    struct heap_node deadline;
    enum probe_scheme scheme;
    uint16_t port;
    unsigned tries;
    bool reused;
    UT_hash_handle hh;
};

struct live_prober {
    struct prober driver;
    struct probe_listener listener;
    struct threads thread;
    int epoll, wake;

    pthread_mutex_t lock; /* guards these two */
    struct command *commands;
    bool stopping;

    /* The loop's own. */
    struct prober_tls *tls;
    struct connection *connections;
    struct heap deadlines;
    size_t kept, max_kept;
};

/* ---- On the loop ---- */

static void disconnect(struct connection *connection)
{
    probe_socket_close(&connection->socket);
    connection->watched = 0;
}

static void set_command(struct live_prober *prober, struct connection *connection, struct command *command)
{
    prober->kept += (command == NULL) - (connection->command == NULL);
    heap_remove(&prober->deadlines, &connection->deadline);
    free(connection->command);
    connection->command = command;
}

static void drop(struct live_prober *prober, struct connection *connection)
{
    set_command(prober, connection, NULL);
    disconnect(connection);
    HASH_DEL(prober->connections, connection);
    prober->kept--;
    free(connection);
}

static bool watch(struct live_prober *prober, struct connection *connection, uint32_t events)
{
    uint32_t before = connection->watched;
    connection->watched = events;
    return events == before ||
           epoll_ctl(prober->epoll, before != 0 ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, connection->socket.fd,
                     &(struct epoll_event){events, {.ptr = connection}}) == 0;
}

static void finish(struct live_prober *prober, struct connection *connection, struct probe_result result, bool reusable)
{
    uint64_t id = connection->id, ticket = connection->command->probe->ticket;
    /* A server ends a connection after so many requests. That is told as any other close, so that a new one is made. */
    bool retired = connection->reused && !reusable && result.outcome == PROBE_ANSWERED;
    set_command(prober, connection, NULL);
    if (!reusable || prober->kept > prober->max_kept || !watch(prober, connection, EPOLLIN))
        drop(prober, connection);
    prober->listener.finished(prober->listener.ctx, id, ticket, result);
    if (retired)
        prober->listener.closed(prober->listener.ctx, id);
}

/* A kept connection may have been closed just now, or still be sending the end of the reply before. */
static bool deserves_another_try(const struct connection *connection, struct probe_result result)
{
    return connection->tries < TRIES &&
           (result.outcome == PROBE_CLOSED || (connection->reused && result.outcome == PROBE_NOT_HTTP));
}

static void proceed(struct live_prober *prober, struct connection *connection, enum socket_state state,
                    struct probe_result result)
{
    while (state == SOCKET_SPENT && deserves_another_try(connection, result)) {
        connection->tries++;
        connection->reused = false;
        disconnect(connection);
        state = probe_socket_begin(&connection->socket, connection->command->probe, &result);
    }
    if (state == SOCKET_REUSABLE || state == SOCKET_SPENT)
        finish(prober, connection, result, state == SOCKET_REUSABLE);
    else if (!watch(prober, connection, state == SOCKET_WANTS_READ ? EPOLLIN : EPOLLOUT))
        finish(prober, connection, (struct probe_result){.outcome = PROBE_NOT_MADE}, false);
}

static struct connection *add_connection(struct live_prober *prober, uint64_t id)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (connection == NULL)
        return NULL;
    *connection = (struct connection){.id = id, .socket.fd = -1};
    HASH_ADD(hh, prober->connections, id, sizeof id, connection);
    if (!HASH_ADDED(hh, connection)) {
        free(connection);
        return NULL;
    }
    prober->kept++;
    return connection;
}

/* Takes over `command`. */
static void start(struct live_prober *prober, struct connection *connection, struct command *command)
{
    const struct probe *probe = command->probe;
    struct probe_result result = {.outcome = PROBE_NOT_MADE};
    if (connection == NULL && (connection = add_connection(prober, probe->id)) == NULL) {
        prober->listener.finished(prober->listener.ctx, probe->id, probe->ticket, result);
        free(command);
        return;
    }
    /* An open connection proves nothing by itself, so a TCP probe makes a new one. */
    if (connection->command != NULL || probe->endpoint.scheme == PROBE_TCP ||
        probe->endpoint.scheme != connection->scheme || probe->endpoint.port != connection->port)
        disconnect(connection);
    connection->scheme = probe->endpoint.scheme;
    connection->port = probe->endpoint.port;
    set_command(prober, connection, command);
    heap_add(&prober->deadlines, &connection->deadline, clock_now().mono + probe->timeout, 0);
    connection->tries = 1;
    connection->reused = connection->socket.fd >= 0;
    enum socket_state state = probe_socket_begin(&connection->socket, probe, &result);
    proceed(prober, connection, state, result);
}

static void serve(struct live_prober *prober, struct connection *connection)
{
    uint64_t id = connection->id;
    if (connection->command != NULL) {
        struct probe_result result = {0};
        enum socket_state state =
            probe_socket_step(&connection->socket, connection->command->probe, prober->tls, &result);
        proceed(prober, connection, state, result);
    } else if (!probe_socket_drain(&connection->socket)) {
        drop(prober, connection);
        prober->listener.closed(prober->listener.ctx, id);
    }
}

/* Sessions borrow the certificates, so they end with them. */
static void replace_tls(struct live_prober *prober, struct prober_tls *tls)
{
    struct connection *connection, *next;
    HASH_ITER(hh, prober->connections, connection, next) {
        if (connection->socket.session != NULL && connection->command != NULL)
            finish(prober, connection, (struct probe_result){.outcome = PROBE_NOT_MADE}, false);
        else if (connection->socket.session != NULL)
            drop(prober, connection);
    }
    prober_tls_free(prober->tls);
    prober->tls = tls;
}

/* False once it is told to stop. */
static bool obey(struct live_prober *prober)
{
    eventfd_read(prober->wake, &(eventfd_t){0});
    pthread_mutex_lock(&prober->lock);
    struct command *commands = prober->commands, *command, *next;
    prober->commands = NULL;
    bool stop = prober->stopping;
    pthread_mutex_unlock(&prober->lock);

    DL_FOREACH_SAFE(commands, command, next) {
        struct connection *connection;
        HASH_FIND(hh, prober->connections, &command->id, sizeof command->id, connection);
        if (command->kind == COMMAND_START) {
            start(prober, connection, command);
            continue;
        }
        if (command->kind == COMMAND_TLS)
            replace_tls(prober, command->tls);
        else if (connection != NULL)
            drop(prober, connection);
        free(command);
    }
    return !stop;
}

static void expire(struct live_prober *prober, mono_ms now)
{
    while (heap_first_key(&prober->deadlines) <= now)
        finish(prober, OWNER_OF(prober->deadlines.first, struct connection, deadline),
               (struct probe_result){.outcome = PROBE_TIMED_OUT}, false);
}

/* A probe times out only once all that had come by its deadline has been read, so that a pause of ours fails none. */
static void *run_loop(void *ctx)
{
    struct live_prober *prober = ctx;
    for (bool running = true; running;) {
        struct epoll_event events[EVENTS];
        mono_ms now = clock_now().mono, deadline = MIN(heap_first_key(&prober->deadlines), now + MINUTES(1));
        int count = epoll_wait(prober->epoll, events, EVENTS, (int)MAX(deadline - now, 0));
        bool woken = false;
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr != NULL)
                serve(prober, events[i].data.ptr);
            woken |= events[i].data.ptr == NULL;
        }
        if (count >= 0 && count < EVENTS)
            expire(prober, now);
        running = !woken || obey(prober);
    }
    return NULL;
}

/* ---- From other threads ---- */

static void post(struct live_prober *prober, struct command *command)
{
    pthread_mutex_lock(&prober->lock);
    bool first = prober->commands == NULL;
    DL_APPEND(prober->commands, command);
    pthread_mutex_unlock(&prober->lock);
    if (first)
        eventfd_write(prober->wake, 1);
}

static bool post_copy(struct prober *driver, const struct command *command, const struct probe *probe)
{
    struct command *copy = malloc(sizeof *copy + (probe != NULL ? sizeof *probe : 0));
    if (copy == NULL)
        return false;
    *copy = *command;
    if (probe != NULL)
        *copy->probe = *probe;
    post(OWNER_OF(driver, struct live_prober, driver), copy);
    return true;
}

static bool post_start(struct prober *driver, const struct probe *probe)
{
    return post_copy(driver, &(struct command){COMMAND_START, .id = probe->id}, probe);
}

/* Without memory, the connection stays until the service closes it. */
static void post_forget(struct prober *driver, uint64_t id)
{
    post_copy(driver, &(struct command){COMMAND_FORGET, .id = id}, NULL);
}

struct live_prober *live_prober_new(size_t connections, struct probe_listener listener)
{
    struct live_prober *prober = calloc(1, sizeof *prober);
    if (prober == NULL)
        return NULL;
    prober->driver = (struct prober){post_start, post_forget, MAX(connections / 4, 1)};
    prober->listener = listener;
    prober->max_kept = connections - connections / 4;
    prober->epoll = prober->wake = -1;
    pthread_mutex_init(&prober->lock, NULL);
    return prober;
}

struct prober *live_prober_driver(struct live_prober *prober)
{
    return &prober->driver;
}

static bool start_loop(struct live_prober *prober)
{
    if (prober->epoll < 0)
        prober->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (prober->wake < 0)
        prober->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return epoll_ctl(prober->epoll, EPOLL_CTL_ADD, prober->wake, &(struct epoll_event){.events = EPOLLIN}) == 0 &&
           threads_start(&prober->thread, "prober", 1, run_loop, prober);
}

enum err live_prober_run(struct live_prober *prober, struct prober_tls *tls, struct errmsg *why)
{
    if ((prober->thread.count > 0 || start_loop(prober)) &&
        post_copy(&prober->driver, &(struct command){COMMAND_TLS, .tls = tls}, NULL))
        return ERR_OK;
    prober_tls_free(tls);
    return err_set(why, ERR_NOMEM, "no memory, descriptors or threads for health checks");
}

void live_prober_stop(struct live_prober *prober)
{
    if (prober == NULL || prober->thread.count == 0)
        return;
    pthread_mutex_lock(&prober->lock);
    prober->stopping = true;
    pthread_mutex_unlock(&prober->lock);
    eventfd_write(prober->wake, 1);
    threads_join(&prober->thread);
}

void live_prober_free(struct live_prober *prober)
{
    if (prober == NULL)
        return;
    struct command *command, *next;
    DL_FOREACH_SAFE(prober->commands, command, next)
        free(command);
    while (prober->connections != NULL)
        drop(prober, prober->connections);
    prober_tls_free(prober->tls);
    close(prober->epoll);
    close(prober->wake);
    pthread_mutex_destroy(&prober->lock);
    free(prober);
}
