/* history.h: what was acknowledged, when and by whom, and which nodes must know it by now.
 * It is kept from the outside, in true time, and uses none of the registry's stamps. */
#pragma once
#include "request.h"

#define MAX_OPS 512

enum operation_kind { OP_REGISTER, OP_RENEW, OP_CANCEL, OP_OVERRIDE };

struct operation {
    enum operation_kind kind;
    mono_ms time;
    const struct server *server;
    enum status override; /* what it leaves */
    int64_t dirty;        /* of a registration, as the node took it */
    int64_t serial;       /* of the document that was registered, or that the node listed when it cancelled */
    int64_t outranked_by; /* the serial of a document with a higher dirty time, which the node kept instead; or 0 */
};

struct history {
    struct operation operations[MAX_OPS]; /* in order */
    size_t count;
    /* The last time that each happened, or HISTORY_NEVER. */
    mono_ms alive_at;   /* a Muster node took a registration or a heartbeat, from a client or from Java */
    mono_ms revived_at; /* as in struct java_claims */
    mono_ms
        overruled_at; /* as in struct java_claims, or a registration took the place of one with a higher dirty time */
};

#define HISTORY_NEVER (INT64_MIN / 2)

extern struct history histories[MAX_SUBJECTS];

void history_begin(void);

/* `before` is what the Muster node listed, and `given` the document of a registration. */
void history_add_answer(const struct server *server, const struct request *request, enum err rc,
                        const struct served *before, const struct served *given);
void history_add_java_renewal(const struct server *server, int number);

/* A node has accepted such a stamp. It may win over any write by a node that has not yet seen it. */
void history_add_future_stamp(int number);

/* Whether a write at `time` may win over `op`, by clocks that are as far apart as the plan allows. */
bool history_may_outrank(mono_ms time, const struct operation *op);

/* Whether the node is bound to know of the write by now, or of the renewal. */
bool history_write_is_known(const struct operation *op, const struct server *server);
bool history_renewal_is_known(const struct operation *op, const struct server *server);

/* Whether a peer that the node can call knows of the renewal. */
bool history_renewal_can_be_asked_for(const struct operation *op, const struct server *server);

/* Whether the node knew of the renewal when it last crashed. */
bool history_renewal_was_known_at_crash(const struct operation *op, const struct server *server);
