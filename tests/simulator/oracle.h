/* oracle.h: holds each Muster node to the promises, all through a run. A broken one fails the run. */
#pragma once
#include "network.h"
#include "request.h"

void oracle_begin(void);

void oracle_note_start(struct server *server);
void oracle_note_claims(struct java_claims claims); /* when a message arrives */

void oracle_observe(const struct server *server, const struct change *change);
void oracle_check_node(const struct server *server); /* right after its sweep */
void oracle_check_answer(const struct server *server, const struct request *request, enum err rc,
                         const struct served *before);
void oracle_check_round(const struct server *server, size_t bytes);
