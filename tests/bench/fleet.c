/* An open-loop generator: requests fall due at fixed rates, however slow the server is, and latency counts from the
 * time that each was due. Prints an empty line when the warm-up is over, and then its results as JSON.
 *
 *   fleet PORT RECORDS [NAME=NUMBER]...
 *
 * RECORDS has a line "APP<tab>ID<tab>BODY" for each instance. `live` of them, from `first` on, are registered already;
 * the others are used in turn for new instances. `settings` lists the names. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/clock.h"
#include "muster/base/hash.h"
#include "muster/base/numbers.h"
#include "muster/base/random.h"
#include "muster/base/text.h"
#include "pool.h"

#define MICROS 1000000
#define SCATTER 7919 /* a prime */

enum kind { HEARTBEAT, DELTA, LISTING, REGISTER, CANCEL, LOST_HEARTBEAT, KINDS };

static const struct {
    const char *name, *method;
    int status;
} kinds[KINDS] = {{"heartbeat", "PUT", 200}, {"delta", "GET", 200},     {"listing", "GET", 200},
                  {"register", "POST", 204}, {"cancel", "DELETE", 200}, {"lost", "PUT", 404}};

enum setting {
    FIRST,
    LIVE,
    RUN_SECONDS,
    WARM_UP, /* seconds before those, with the same rates, that are not counted */
    QUIET,   /* seconds at the start without heartbeats and deltas */
    TIMEOUT,
    WRITERS,
    COOKIES, /* how many clients take turns at the deltas, each returning its cookie */
    SESSION, /* polls after which a client loses its cookie; 0: never */
    ONLY,    /* how many other applications each client names in `only/`; 0: it fetches everything */
    /* At once, at the start: */
    FILL,    /* new instances */
    REPLACE, /* cancel the oldest, register a new one */
    RETURN,  /* clients that get 404, register and fetch everything */
    /* In each second: */
    HEARTBEATS,
    DELTAS,
    LISTINGS,
    ADDITIONS,
    REPLACEMENTS, /* with a full fetch */
    SETTINGS
};

static struct {
    const char *name;
    double value;
} settings[SETTINGS] = {{"first", 0},    {"live", 0},      {"seconds", 0},     {"warm_up", 0},    {"quiet", 0},
                        {"timeout", 8},  {"writers", 32},  {"cookies", 0},     {"session", 0},    {"only", 0},
                        {"fill", 0},     {"replace", 0},   {"returning", 0},   {"heartbeats", 0}, {"deltas", 0},
                        {"listings", 0}, {"additions", 0}, {"replacements", 0}};

static struct record {
    const char *app, *id, *body;
    bool registered;
} *records;
static size_t record_count, oldest, newest; /* the instances in use are those from `oldest` to before `newest` */
static long registered;
static bool only_grows = true;

static struct tally {
    struct numbers latencies;
    size_t errors, stale, bytes;
    int64_t last_finished;
} tallies[KINDS];

static char (*cookies)[REPLY_COOKIE_SIZE];
static int64_t counted_from;

static struct pool *heartbeat_pool, *write_pool, *fetch_pool;

static struct record *record_at(size_t instance)
{
    return &records[instance % record_count];
}

/* A new instance takes the place of the one that it replaces. NULL if clients keep no cookies. */
static char *cookie_of(const struct job *job)
{
    bool fetches = job->kind == DELTA || job->kind == LISTING;
    return cookies != NULL && fetches ? cookies[job->instance % (size_t)settings[COOKIES].value] : NULL;
}

/* The instances of one application all call the same others. */
static void write_scope(const char *app, struct buf *request)
{
    struct random random = {hash_stable(app, strlen(app))};
    buf_printf(request, "for/%s/only/", app);
    for (int left = (int)settings[ONLY].value; left > 0; left--)
        buf_printf(request, "%s%c", record_at(random_next(&random))->app, left > 1 ? '+' : '/');
}

static void write_request(struct job *job, struct buf *request)
{
    const struct record *record = record_at(job->instance);
    bool fetches = job->kind == DELTA || job->kind == LISTING;
    buf_printf(request, "%s /eureka/", kinds[job->kind].method);
    if (fetches && settings[ONLY].value > 0)
        write_scope(record->app, request);
    buf_add_text(request, "apps/");
    if (fetches)
        buf_add_text(request, job->kind == DELTA ? "delta" : "");
    else
        buf_printf(request, "%s%s%s", record->app, job->kind == REGISTER ? "" : "/",
                   job->kind == REGISTER ? "" : record->id);
    if (job->kind == HEARTBEAT)
        buf_add_text(request, "?status=UP&lastDirtyTimestamp=1700000000000");
    const char *body = job->kind == REGISTER ? record->body : "";
    buf_add_text(request, " HTTP/1.1\r\n");
    if (job->kind == DELTA && !text_is_empty(cookie_of(job)))
        buf_printf(request, "Cookie: %s\r\n", cookie_of(job));
    buf_printf(request,
               "Host: 127.0.0.1\r\nAccept: application/json\r\nAccept-Encoding: gzip\r\n"
               "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
               strlen(body), body);
    if (job->kind == LISTING)
        job->floor = registered;
}

static void submit(enum kind kind, size_t instance, bool then_fetch, int64_t due)
{
    struct pool *pool = kind == HEARTBEAT ? heartbeat_pool : kind == DELTA || kind == LISTING ? fetch_pool : write_pool;
    pool_submit(pool, (struct job){.kind = (int)kind, .instance = instance, .floor = then_fetch, .due = due});
}

static void finish_request(const struct job *job, struct reply *reply)
{
    static struct tally uncounted;
    struct tally *tally = job->due >= counted_from ? &tallies[job->kind] : &uncounted;
    int64_t now = tally->last_finished = clock_micros();
    numbers_add(&tally->latencies, (uint64_t)(now - job->due));
    if (reply == NULL || reply->status != kinds[job->kind].status) {
        tally->errors++;
        return;
    }
    tally->bytes += reply->bytes;
    if (cookie_of(job) != NULL)
        text_copy(cookie_of(job), REPLY_COOKIE_SIZE, reply->cookie);
    /* A listing is stale if it counts fewer instances than had been acknowledged when it was asked for. */
    if (job->kind == LISTING && only_grows)
        tally->stale += reply_up_count(reply) < job->floor;
    if (job->kind == LOST_HEARTBEAT)
        submit(REGISTER, job->instance, true, job->due);
    if (job->kind != REGISTER)
        return;
    record_at(job->instance)->registered = true;
    registered++;
    if (job->floor)
        submit(LISTING, job->instance, false, job->due);
}

static void replace(bool then_fetch, int64_t due)
{
    only_grows = false;
    record_at(oldest)->registered = false;
    submit(CANCEL, oldest++, false, due);
    submit(REGISTER, newest++, then_fetch, due);
}

/* Spares the oldest tenth, whose cancellation could overtake a heartbeat. */
static void renew_next(int64_t due)
{
    static size_t turn;
    size_t spared = (newest - oldest) / 10, instance = oldest + spared + turn++ % (newest - oldest - spared);
    if (record_at(instance)->registered)
        submit(HEARTBEAT, instance, false, due);
}

/* The ends of the clients' sessions are spread evenly. */
static void poll_next(int64_t due)
{
    static size_t turn;
    size_t clients = (size_t)settings[COOKIES].value, session = (size_t)settings[SESSION].value;
    if (clients > 0 && session > 0 && (turn % clients + turn / clients) % session == 0)
        *cookies[turn % clients] = '\0';
    /* Clients with the same scope do not come in a row, which would flatter the processor's cache. */
    submit(DELTA, settings[ONLY].value > 0 ? oldest + turn * SCATTER % (newest - oldest) : turn, false, due);
    turn++;
}

static void act(enum setting what, int64_t due)
{
    if (what == HEARTBEATS)
        renew_next(due);
    else if (what == DELTAS)
        poll_next(due);
    else if (what == LISTINGS)
        submit(LISTING, 0, false, due);
    else if (what == REPLACE || what == REPLACEMENTS)
        replace(what == REPLACEMENTS, due);
    else
        submit(what == RETURN ? LOST_HEARTBEAT : REGISTER, newest++, false, due);
}

/* Submits what has fallen due, and returns when the next request does. */
static int64_t keep_rates(int64_t start, int64_t end)
{
    static double sent[SETTINGS];
    int64_t now = clock_micros(), next = INT64_MAX;
    for (enum setting what = HEARTBEATS; what < SETTINGS; what++) {
        for (int64_t due;
             settings[what].value > 0 && (due = start + (int64_t)(sent[what] / settings[what].value * MICROS)) < end;
             sent[what]++) {
            if (due > now) {
                next = due < next ? due : next;
                break;
            }
            if ((what != HEARTBEATS && what != DELTAS) || due >= start + (int64_t)(settings[QUIET].value * MICROS))
                act(what, due);
        }
    }
    return next;
}

static void tell_of_warm_up(int64_t now)
{
    static bool told;
    if (!told && now >= counted_from) {
        told = true;
        puts("");
        fflush(stdout);
    }
}

static void run(int64_t start)
{
    counted_from = start + (int64_t)(settings[WARM_UP].value * MICROS);
    tell_of_warm_up(start);
    struct pool *pools[] = {heartbeat_pool, write_pool, fetch_pool};
    for (enum setting what = FILL; what < HEARTBEATS; what++)
        for (size_t i = 0; i < (size_t)settings[what].value; i++)
            act(what, start);
    int64_t end = counted_from + (int64_t)(settings[RUN_SECONDS].value * MICROS), checked = start;
    for (bool busy = true; busy;) {
        int64_t next = keep_rates(start, end), now = clock_micros();
        tell_of_warm_up(now);
        bool check = now - checked > MICROS / 10;
        checked = check ? now : checked;
        busy = next != INT64_MAX;
        for (size_t i = 0; i < COUNT_OF(pools); i++) {
            if (check)
                pool_expire(pools[i], now);
            busy |= !pool_is_idle(pools[i]);
        }
        if (busy)
            pools_turn(next);
    }
}

static void report(int64_t start)
{
    for (size_t kind = 0; kind < KINDS; kind++) {
        struct tally *tally = &tallies[kind];
        size_t count = numbers_count(&tally->latencies);
        numbers_sort(&tally->latencies);
        printf("%s\"%s\":{\"count\":%zu,\"errors\":%zu,\"stale\":%zu,\"bytes\":%zu,\"p99_ms\":%.3f,"
               "\"max_ms\":%.3f,\"last_s\":%.3f}",
               kind == 0 ? "{" : ",", kinds[kind].name, count, tally->errors, tally->stale, tally->bytes,
               count > 0 ? (double)numbers_at(&tally->latencies, count * 99 / 100) / 1000 : 0,
               count > 0 ? (double)numbers_at(&tally->latencies, count - 1) / 1000 : 0,
               count > 0 ? (double)(tally->last_finished - start) / MICROS : 0);
    }
    puts("}");
}

static void read_setting(char *argument)
{
    const char *name = strsep(&argument, "=");
    for (size_t i = 0; argument != NULL && i < SETTINGS; i++) {
        if (strcmp(name, settings[i].name) == 0) {
            settings[i].value = strtod(argument, NULL);
            return;
        }
    }
    errx(2, "there is no setting %s", name);
}

static void read_records(const char *path)
{
    static struct buf list;
    FILE *file = fopen(path, "r");
    if (file == NULL)
        err(EXIT_FAILURE, "%s", path);
    struct record record = {0};
    for (char *app, *id, *body; fscanf(file, " %m[^\t]\t%m[^\t]\t%m[^\n]", &app, &id, &body) == 3; record_count++) {
        record = (struct record){app, id, body, false};
        buf_add(&list, &record, sizeof record);
    }
    fclose(file);
    if (list.failed || record_count == 0)
        errx(EXIT_FAILURE, "%s has no records, or too many", path);
    records = (struct record *)list.data;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: fleet PORT RECORDS [NAME=NUMBER]...");
    for (int i = 3; i < argc; i++)
        read_setting(argv[i]);
    read_records(argv[2]);
    oldest = (size_t)settings[FIRST].value;
    registered = (long)settings[LIVE].value;
    for (newest = oldest; newest < oldest + (size_t)registered; newest++)
        record_at(newest)->registered = true;

    if (settings[COOKIES].value > 0 && (cookies = calloc((size_t)settings[COOKIES].value, sizeof *cookies)) == NULL)
        err(EXIT_FAILURE, "cookies");

    static struct pool_owner owner = {write_request, finish_request, 0, 0};
    owner.port = (uint16_t)strtol(argv[1], NULL, 10);
    owner.timeout = (int64_t)(settings[TIMEOUT].value * MICROS);
    heartbeat_pool = pool_new(&owner, 100);
    write_pool = pool_new(&owner, (size_t)settings[WRITERS].value);
    fetch_pool = pool_new(&owner, 200);
    int64_t start = clock_micros();
    run(start);
    report(start);
    return EXIT_SUCCESS;
}
