/* request.h: what a client or an operator asks of a node, and the node's side of it. */
#pragma once
#include "world.h"

#define GROUP_NAME "blue"

enum verb { VERB_REGISTER, VERB_RENEW, VERB_CANCEL, VERB_DRAIN, VERB_RESTORE, VERB_EDIT, VERB_GROUP };

struct request {
    enum verb verb;
    int number;
    int64_t dirty;
    enum status status; /* reported, or the override, or the `value` of its removal */
    bool backdated;     /* the process has a lower dirty time than one before it */
};

/* False if there was no answer, or no room; `rc` is ERR_OK or ERR_NOT_FOUND otherwise.
 * A paused node acts on it when it wakes. */
bool request_send(struct server *server, const struct request *request, enum err *rc);

int32_t lease_duration_s(int number);

/* Each registration's document has a number of its own. */
int64_t document_serial(const struct instance *instance);
