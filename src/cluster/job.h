/* job.h: what a peer's worker does with one batch of tasks, and the requests that this takes.
 * A job belongs to its worker, which holds no lock. After a failure, `why` and `result` say what it was. */
#pragma once
#include "peer.h"

struct job {
    struct peer *peer;
    struct registry *registry;
    enum worker_role role;
    enum peer_kind kind; /* PEER_UNKNOWN until a hello has succeeded */
    uint64_t node;       /* the one that requests are for; 0: any but this one */
    bool knows_rules;    /* that node does */
    bool balancer;       /* several nodes answer at the URL */
    bool reconnect;      /* the next request opens a new connection */
    mono_ms offset;
    enum dispatch_result result; /* on the batch, if the job fails */
    struct errmsg why;
};

struct moment job_now(const struct job *job);
struct write job_write(const struct job *job, enum origin origin);
void job_enqueue(struct job *job, const struct key *key, enum send_flag flags);

/* The record that a task is about; a task's id is a key's bytes. As registry_export. */
enum err job_export(const struct job *job, const struct dispatch_task *task, struct moment now,
                    struct replica *replica);

/* Fails unless the status is 200, and sets the result. */
enum err job_call(struct job *job, struct call *call);

/* A Muster peer's answer. Start from {0}, and close it whatever the result. */
struct answer {
    struct call call;
    struct peer_message message;
    mono_ms asked_at; /* the ages in it are dated from here */
};

/* POSTs `builder`, whose ages were true at `dated`, and frees it; without a builder, GETs. If a balancer hands the
 * request to the wrong node, it is repeated on new connections. */
enum err job_ask(struct job *job, const char *path, struct peer_builder *builder, mono_ms dated, struct answer *answer);
void answer_close(struct answer *answer);

/* The size at which a request is sent, and the rest of its batch goes into another. */
size_t job_message_budget(const struct job *job);

/* Asks the URL who it is, and records the answer in the job and the peer. */
enum err greet(struct job *job, struct peer_header *hello);

/* Sends the tasks from `*next` that fit into one request, and moves `*next` past them, whatever the result. */
typedef enum err send_fn(struct job *job, const struct dispatch_batch *batch, size_t *next);
send_fn muster_send_request, java_send_request;

/* Compares with a Muster peer that has just given `hello`. */
enum err repair(struct job *job, const struct peer_header *hello);

/* Asks a Muster peer for later renewals of the leases that are in doubt, and takes them over. */
enum err leases_ask(struct job *job, enum doubt doubt);
/* Asks about the leases that are ending, and then evicts what no peer is still awaited for. */
enum err leases_confirm(struct job *job);

/* The id of a SEND_QUESTION task. */
struct question {
    uint64_t query, answer;
};
enum err peer_query_send(struct job *job, const struct question *question);

enum err exchange_send(struct job *job);

enum err java_send_group(struct job *job, const struct dispatch_task *task);

/* A Java server answers 404 to anything, so its health is an empty batch's. */
enum err java_ping(struct job *job);
enum err java_first_copy(struct job *job, size_t *instances);
