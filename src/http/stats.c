#include <stdlib.h>

#include "connection.h"
#include "loop.h"
#include "muster/base/text.h"
#include "shared.h"

const int64_t http_bucket_micros[HTTP_BUCKETS] = {100, 500, 1000, 5000, 10000, 50000, 100000, 500000, 1000000, 5000000};

/* One for each row, and a last one for requests that matched none. */
struct route_counters {
    _Atomic uint64_t micros, by_class[5], by_bucket[HTTP_BUCKETS + 1];
};

const char *http_refusal_name(enum http_refusal refusal)
{
    static const char *const names[HTTP_REFUSALS] = {"request-head", "registration", "peer-batch",
                                                     "body-memory",  "reply-memory", "request-time",
                                                     "connections",  "watchers",     "work-queue"};
    return names[refusal];
}

struct route_counters *stats_counters_new(const struct http_table *table)
{
    return calloc(table->route_count + 1, sizeof(struct route_counters));
}

/* Only the loop writes its counters, so it needs no locked instruction. */
static void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

void stats_count(const struct http_request *request)
{
    const struct connection *connection = request->connection;
    const struct http_table *table = connection->listener->table;
    size_t row = request->match.route != NULL ? (size_t)(request->match.route - table->routes) : table->route_count;
    struct route_counters *counters = &connection->door->counters[row];

    int64_t micros = clock_micros() - request->started_micros;
    size_t bucket = 0;
    while (bucket < HTTP_BUCKETS && micros > http_bucket_micros[bucket])
        bucket++;
    counter_add(&counters->micros, (uint64_t)micros);
    counter_add(&counters->by_bucket[bucket], 1);
    counter_add(&counters->by_class[(request->reply.status / 100 - 1) % COUNT_OF(counters->by_class)], 1);
}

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
                    add_counters(&sum, &server->loops[i]->doors[id].counters[row]);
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
