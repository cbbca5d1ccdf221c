/* Runs a cluster through faults, once for each seed; world.h says how. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "clients.h"
#include "disk.h"
#include "health.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "nemesis.h"
#include "oracle.h"
#include "pollers.h"
#include "server.h"
#include "steering.h"

#define MAX_FAILURES 10

static char death_message[64];

static void name_seed_and_die(int signal_number)
{
    if (write(STDOUT_FILENO, death_message, strlen(death_message)) >= 0)
        raise(signal_number);
}

static bool run_seed(uint64_t seed)
{
    snprintf(death_message, sizeof death_message, "FAILED seed %" PRIu64 ": the program died\n", seed);
    world_begin(seed);
    oracle_begin();
    nemesis_begin();
    health_begin();
    EACH_SERVER(server)
        server_start(server);
    clients_begin();
    pollers_begin();
    steering_begin();
    world_run();
    if (!world.failed)
        clients_check_end();
    if (!world.failed)
        health_check_end();
    EACH_SERVER(server)
        server_kill(server, true);
    pollers_end();
    world_end();
    return !world.failed;
}

static void print_totals(int64_t seeds, int failures)
{
    printf("%" PRId64 " seeds, %d failed: %" PRIu64 " simulated seconds, %" PRIu64 " faults (%" PRIu64
           " crashes), %" PRIu64 " writes, %" PRIu64 " calls between nodes, %" PRIu64
           " tasks lost to full queues, %" PRIu64 " evictions, %" PRIu64 " deltas, %" PRIu64 " idle rounds, %" PRIu64
           " own deltas, %" PRIu64 " drains found safe from the callers alone, %" PRIu64 " verdicts\n",
           seeds, failures, totals.seconds, totals.faults, totals.crashes, totals.writes, totals.calls,
           totals.overflows, totals.evictions, totals.deltas, totals.idle_rounds, totals.own_deltas, totals.safe_drains,
           totals.verdicts);
    if (failures > 0 && !tracing)
        puts("To see what happened in one: make simulate-trace FROM=seed");
}

int main(int argc, char **argv)
{
    int64_t first, count, done = 0;
    tracing = argc == 4 && strcmp(argv[3], "--trace") == 0;
    if (argc != 3 + tracing || !text_to_int(argv[1], &first) || !text_to_int(argv[2], &count) || count < 1) {
        fprintf(stderr, "usage: %s FIRST-SEED COUNT [--trace]\n", argv[0]);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN); /* or `| head` would leave the state directories behind */
    setvbuf(stdout, NULL, _IOLBF, 0);
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_TEXT);
    const struct sigaction on_death = {.sa_handler = name_seed_and_die, .sa_flags = SA_RESETHAND};
    sigaction(SIGABRT, &on_death, NULL);
#ifndef __SANITIZE_ADDRESS__ /* which has a better report, and then aborts */
    sigaction(SIGSEGV, &on_death, NULL);
#endif

    disk_begin();
    int failures = 0;
    while (done < count && failures < MAX_FAILURES)
        failures += !run_seed((uint64_t)first + (uint64_t)done++);
    print_totals(done, failures);
    return failures > 0;
}
