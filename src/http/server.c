/* Starts and stops the listeners, pools and loops, and sums their counters. */
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "login.h"
#include "loop.h"
#include "muster/base/listen.h"
#include "muster/base/text.h"
#include "policy.h"
#include "tls.h"
#include "wait.h"

/* ---- Listeners ---- */

/* `listener` starts zeroed, and can be closed whether or not this succeeds. */
static enum err listener_open(struct listener *listener, const struct http_listener_options *options,
                              struct errmsg *why)
{
    if (options->table == NULL)
        return ERR_OK;
    *listener = (struct listener){.table = options->table, .fd = -1, .is_tls = options->tls != NULL};
    if (listener->is_tls)
        listener->tls = tls_ref(options->tls);
    listener->port = options->port;
    return listen_on(options->address, &listener->port, SOCK_STREAM, &listener->fd, why);
}

static void listener_close(struct listener *listener)
{
    if (listener->table != NULL && listener->fd >= 0)
        close(listener->fd);
    http_tls_unref(listener->tls);
}

/* ---- The server ---- */

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define DEFAULT_WORKERS 2
#define DRAIN_POLL_MICROS 2000

/* For the loops, the peers, the state directory and files being reloaded. */
#define SPARE_DESCRIPTORS 256

static size_t or_default(size_t value, size_t fallback)
{
    return value != 0 ? value : fallback;
}

static size_t raise_descriptor_limit(void)
{
    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        return files.rlim_max;
    return files.rlim_cur;
}

static struct http_limits limits_complete(struct http_limits limits)
{
    size_t descriptors = raise_descriptor_limit() - limits.other_descriptors;
    size_t most_connections = descriptors - MIN(SPARE_DESCRIPTORS, descriptors / 2);
    limits.request_head = or_default(limits.request_head, 16 * KIB);
    limits.registration = or_default(limits.registration, MIB);
    limits.peer_batch = or_default(limits.peer_batch, 16 * MIB);
    limits.body_memory = or_default(limits.body_memory, 4 * MAX(limits.registration, limits.peer_batch));
    limits.request_time = limits.request_time > 0 ? limits.request_time : SECONDS(30);
    limits.idle_time = limits.idle_time > 0 ? limits.idle_time : SECONDS(75);
    limits.connections = MIN(or_default(limits.connections, SIZE_MAX), most_connections);
    limits.keep_alive = or_default(limits.keep_alive, 2048);
    limits.watchers = MIN(or_default(limits.watchers, 20000), limits.connections * 9 / 10);
    return limits;
}

static unsigned usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

static bool make_pools(struct http_server *server, unsigned workers)
{
    return (server->pools[HTTP_POOL_READ] = pool_new("http-read", workers, NULL, server->budget)) != NULL &&
           (server->pools[HTTP_POOL_WRITE] = pool_new("http-write", workers, NULL, NULL)) != NULL &&
           (server->pools[POOL_LOGIN] = pool_new("http-login", 1, login_rank, NULL)) != NULL;
}

static bool start_loops(struct http_server *server, unsigned count)
{
    if ((server->loops = calloc(count, sizeof *server->loops)) == NULL)
        return false;
    for (; server->loop_count < count; server->loop_count++)
        if ((server->loops[server->loop_count] = loop_new(server)) == NULL)
            return false;
    /* The first loop accepts, so it starts last. */
    while (count > 0)
        if (!loop_start(server->loops[--count]))
            return false;
    return true;
}

static enum err server_open(struct http_server *server, const struct http_options *options, struct errmsg *why)
{
    pthread_mutex_init(&server->swap_lock, NULL);
    server->limits = limits_complete(options->limits);
    server->budget = options->budget;
    server->cors = options->cors;
    http_server_set_policy(server, options->policy);
    for (size_t id = 0; id < HTTP_LISTENERS; id++) {
        enum err err = listener_open(&server->listeners[id], &options->listeners[id], why);
        if (err != ERR_OK)
            return err;
    }
    if (!make_pools(server, options->workers > 0 ? options->workers : DEFAULT_WORKERS) ||
        !start_loops(server, options->loops > 0 ? options->loops : usable_cores()))
        return err_set(why, ERR_IO, "cannot start the HTTP server: out of memory, threads or descriptors");
    return ERR_OK;
}

enum err http_server_start(const struct http_options *options, struct http_server **server, struct errmsg *why)
{
    if ((*server = calloc(1, sizeof **server)) == NULL)
        return err_nomem(why);
    enum err err = server_open(*server, options, why);
    if (err != ERR_OK) {
        http_server_free(*server);
        *server = NULL;
    }
    return err;
}

uint16_t http_server_port(const struct http_server *server, enum http_listener_id listener)
{
    return server->listeners[listener].port;
}

void http_server_set_policy(struct http_server *server, struct http_policy *policy)
{
    struct http_policy *fresh = policy != NULL && policy->users != NULL ? policy_ref(policy) : NULL;
    pthread_mutex_lock(&server->swap_lock);
    struct http_policy *old = server->policy;
    if (fresh != NULL && old != NULL)
        policy_inherit(fresh, old);
    server->policy = fresh;
    pthread_mutex_unlock(&server->swap_lock);
    http_policy_unref(old);
}

void http_server_set_tls(struct http_server *server, enum http_listener_id listener, struct http_tls *tls)
{
    pthread_mutex_lock(&server->swap_lock);
    struct http_tls *old = server->listeners[listener].tls;
    server->listeners[listener].tls = tls_ref(tls);
    pthread_mutex_unlock(&server->swap_lock);
    http_tls_unref(old);
}

bool http_server_is_alive(const struct http_server *server, mono_ms within)
{
    mono_ms now = clock_now().mono;
    for (unsigned i = 0; i < server->loop_count; i++)
        if (now - server->loops[i]->turned_at > within)
            return false;
    return true;
}

static void stop_accepting(struct http_server *server)
{
    server->stopping = true;
    /* Not closed yet, because the first loop may be polling it. */
    for (size_t id = 0; id < HTTP_LISTENERS; id++)
        if (server->listeners[id].table != NULL)
            shutdown(server->listeners[id].fd, SHUT_RDWR);
    for (unsigned i = 0; i < server->loop_count; i++)
        loop_wake(server->loops[i]);
}

void http_server_drain(struct http_server *server, mono_ms grace)
{
    stop_accepting(server);
    mono_ms deadline = clock_now().mono + grace;
    for (unsigned i = 0; i < server->loop_count; i++)
        while (!server->loops[i]->drained && clock_now().mono < deadline)
            usleep(DRAIN_POLL_MICROS);
}

void http_server_free(struct http_server *server)
{
    if (server == NULL)
        return;
    stop_accepting(server);
    for (size_t i = 0; i < POOLS; i++)
        pool_stop(server->pools[i]);
    server->exiting = true;
    for (unsigned i = 0; i < server->loop_count; i++)
        loop_join(server->loops[i]);

    for (unsigned i = 0; i < server->loop_count; i++)
        loop_free(server->loops[i]);
    for (size_t i = 0; i < POOLS; i++)
        pool_free(server->pools[i]);
    for (size_t id = 0; id < HTTP_LISTENERS; id++)
        listener_close(&server->listeners[id]);
    http_policy_unref(server->policy);
    pthread_mutex_destroy(&server->swap_lock);
    free(server->loops);
    free(server);
}

/* ---- Statistics ---- */

static void add_counters(struct http_route_stats *sum, const struct route_counters *counters)
{
    uint64_t so_far = 0;
    for (size_t i = 0; i < HTTP_BUCKETS; i++)
        sum->within[i] += so_far += counters->by_bucket[i];
    sum->count += so_far + counters->by_bucket[HTTP_BUCKETS];
    sum->micros += counters->micros;
    for (size_t i = 0; i < COUNT_OF(sum->by_class); i++)
        sum->by_class[i] += counters->by_class[i];
}

static bool row_is_called(const struct http_table *table, size_t row, const char *name)
{
    if (row == table->route_count)
        return name == NULL;
    return name != NULL && strcmp(table->routes[row].name, name) == 0;
}

struct http_route_stats http_server_route_stats(const struct http_server *server, const char *name)
{
    struct http_route_stats sum = {0};
    for (size_t id = 0; id < HTTP_LISTENERS; id++) {
        const struct http_table *table = server->listeners[id].table;
        for (size_t row = 0; table != NULL && row <= table->route_count; row++)
            if (row_is_called(table, row, name))
                for (unsigned i = 0; i < server->loop_count; i++)
                    add_counters(&sum, &server->loops[i]->daemons[id].counters[row]);
    }
    return sum;
}

struct http_stats http_server_stats(const struct http_server *server)
{
    struct http_stats stats = {
        .connections = server->connections, .watchers = server->watchers, .budget = budget_stats(server->budget)};
    for (size_t i = 0; i < HTTP_REFUSALS; i++)
        stats.refusals[i] = server->refusals[i];
    return stats;
}
