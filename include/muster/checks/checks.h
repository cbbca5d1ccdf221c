/* checks.h: health checks: which instances this node probes, what all nodes have found, and the verdicts that follow.
 *
 * Nodes tell each other only their findings. Each works the verdicts out for itself, and hands them to its registry.
 * Time and the prober are handed in. Thread-safe, but not for an event loop. One lock guards everything; it is taken
 * before the cluster's and the registry's. */
#pragma once
#include "muster/checks/plan.h"
#include "muster/cluster/cluster.h"

#define PEER_PATH_FINDINGS "peerreplication/muster/findings" /* after the service URL */

#define CHECKS_EXCHANGE_INTERVAL SECONDS(1)
/* A node that is silent for this long loses its share of the instances, and its findings lapse. */
#define CHECKS_SILENCE SECONDS(4)

struct checks_options {
    struct registry *registry;
    struct cluster *cluster;
    struct clock *clock;
    struct prober *prober; /* its listener is checks_take_result and checks_notice_close */
    uint64_t node_id;
    bool has_peers;
    mono_ms fetch_interval; /* at which services fetch the registry */
    struct wire_limits limits;
    /* Asks for checks_run at that time, in place of any time asked for before. It may be called on an event loop. */
    void (*run_at)(void *ctx, mono_ms when);
    void *ctx;
};

struct checks;

struct checks *checks_new(const struct checks_options *options); /* NULL means out of memory */
void checks_free(struct checks *checks);                         /* after the cluster; accepts NULL */

/* Takes over `plan`. With NULL this node probes nothing, but still follows its peers' findings. */
void checks_set_plan(struct checks *checks, struct check_plan *plan);

/* Follows the registry, starts the probes that are due, and applies verdicts. */
void checks_run(struct checks *checks);

void checks_take_result(struct checks *checks, uint64_t id, uint64_t ticket, struct probe_result result);
void checks_notice_close(struct checks *checks, uint64_t id);

/* Takes a peer's message, and appends the reply. Fails with ERR_INVALID, ERR_TOO_LARGE, ERR_FULL or ERR_NOMEM. */
enum err checks_answer_peer(struct checks *checks, const char *body, size_t len, struct buf *reply, struct errmsg *why);

/* ---- For people ---- */

enum check_state { CHECK_PASSING, CHECK_FAILING, CHECK_DOUBTED, CHECK_SKIPPED, CHECK_NONE };
#define CHECK_STATES CHECK_NONE

const char *check_state_name(enum check_state state);

#define CHECK_ERROR_SIZE 128

struct check_status {
    enum check_state state; /* CHECK_NONE: no node has a check for its application, and the rest is unset */
    char name[128];
    wall_ms since;
    uint64_t node;                /* that checks it; 0 if it is skipped */
    char error[CHECK_ERROR_SIZE]; /* or "" */
};

struct check_status checks_status(struct checks *checks, const struct key *key);

struct checks_stats {
    size_t instances[CHECK_STATES];
    size_t nodes;                      /* that have checks, this one included */
    uint64_t passed, failed, not_made; /* this node's probes */
};

struct checks_stats checks_stats(struct checks *checks);
