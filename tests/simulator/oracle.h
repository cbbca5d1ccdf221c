/* oracle.h: holds each Muster node to the promises, all through a run. A broken one fails the run. */
#pragma once
#include "network.h"
#include "request.h"

void oracle_begin(void);

void oracle_note_start(struct node *node);
void oracle_note_hearsay(struct hearsay hearsay); /* when a message arrives */

void oracle_observe(const struct node *node, const struct change *change);
void oracle_check_node(const struct node *node); /* right after its sweep */
void oracle_check_answer(const struct node *node, const struct request *request, enum err rc,
                         const struct served *before);
void oracle_check_round(const struct node *node, size_t bytes);
