/* survey.h: what all nodes together know of callers: who they are, and whether each has had a change.
 *
 * A survey is a question in JSON, which goes to every peer (cluster/peer_query.h) and to this node, and a conclusion
 * from the answers. Answering and concluding walk the table, so they are not for an event loop. Thread-safe. */
#pragma once
#include <jansson.h>

#include "muster/callers/callers.h"
#include "muster/cluster/peer_query.h"

/* After the service URL. */
#define PEER_PATH_CALLERS "peerreplication/muster/callers"
#define PEER_PATH_REACH "peerreplication/muster/reach"

/* Answers a peer's question with JSON, which must be released. Fails with ERR_INVALID or ERR_NOMEM. */
typedef enum err survey_answer_fn(struct callers *callers, json_t *question, json_t **answer, struct errmsg *why);
survey_answer_fn callers_answer_list, callers_answer_reach;

/* A question that is under way. Start from {0}. It belongs to one thread at a time. */
struct survey {
    json_t *question;
    struct peer_query *query; /* conclude once this is done */
};

void survey_close(struct survey *survey);

/* ---- The list ---- */

#define CALLERS_MAX_PAGE 1000

struct callers_filter {
    const char *app; /* in upper case: those whose scope has this application; or NULL */
    uint64_t after;  /* those with a higher id */
    size_t limit;
};

/* Fails only with ERR_NOMEM. */
enum err callers_ask_list(struct callers *callers, const struct callers_filter *filter, struct survey *survey);

/* The page as the API gives it. NULL means out of memory. */
json_t *callers_conclude_list(struct callers *callers, struct survey *survey);

/* ---- Reach ---- */

/* The most callers of one node that a reply names. */
#define REACH_MAX_NAMED 100

struct reach {
    bool safe;       /* no known caller can still act on what the instance was before its last change */
    mono_ms safe_at; /* when it became so; or when it will, if every caller polls on time */
    bool listed;
    enum status status;
    struct errmsg reason; /* why the answer is not from the callers alone; or "" */
    size_t waiting_count;
    json_t *waiting; /* must be released; empty unless names were asked for */
};

/* ERR_NOT_FOUND if this node has no record of the instance; or ERR_NOMEM. */
enum err callers_ask_reach(struct callers *callers, const char *app, const char *id, bool names, struct survey *survey);
enum err callers_conclude_reach(struct callers *callers, struct survey *survey, struct reach *reach);
