/* witnesses.h: the nodes that must show a change before it counts as served: the one that took it, the others of
 * --server, and the first one's peers. For the main thread only. */
#pragma once
#include "ctl.h"
#include "muster/registry/served.h"
#include "muster/wire/peer_message.h"

#define WITNESSES_MAX 256

enum witness_state { WITNESS_BEHIND, WITNESS_SERVES, WITNESS_UNREACHABLE };

struct witness {
    struct server server;
    enum witness_state state;
    bool identified, is_muster;
    char node_id[PEER_ID_SIZE]; /* "" unless it is a Muster node that has answered */
};

struct witnesses {
    struct witness items[WITNESSES_MAX]; /* the first is the node that took the change */
    size_t count;
};

/* Start from {0}, and close `witnesses` whatever the result. */
enum err ctl_witnesses_open(struct witnesses *witnesses, const struct ctl *ctl, struct errmsg *why);
void ctl_witnesses_close(struct witnesses *witnesses);

/* How many nodes are in `state`. One that goes by several URLs counts once. */
size_t ctl_witnesses_count(const struct witnesses *witnesses, enum witness_state state);

/* What the node tells clients of an instance; `served->instance` is NULL if it lists none. The caller releases it. */
enum err ctl_witness_look(struct witness *witness, const struct key *key, struct served *served, struct errmsg *why);
