/* talk.h: one turn of a lane's worker with its peer, and the exchanges that a turn is made of.
 * A talk belongs to its worker, which holds no lock. After a failure, `why` and `verdict` say what it was. */
#pragma once
#include "peer.h"

struct talk {
    struct peer *peer;
    struct registry *registry;
    enum lane lane;
    enum peer_kind kind; /* PEER_UNKNOWN until a hello has succeeded */
    uint64_t node;
    mono_ms offset;
    enum dispatch_result verdict; /* on the batch, if the turn fails */
    struct errmsg why;
};

struct moment talk_now(const struct talk *talk);
struct write talk_write(const struct talk *talk, enum origin origin);
void talk_owe(struct talk *talk, const struct key *key, enum owed owed);

/* The record that a task is about; a task's id is a key's bytes. As registry_export. */
enum err talk_export(const struct talk *talk, const struct dispatch_task *task, struct moment now,
                     struct replica *replica);

/* Fails unless the status is 200, and sets the verdict. */
enum err talk_call(struct talk *talk, struct call *call);

/* A Muster peer's answer. Start from {0}, and close it whatever the result. */
struct answer {
    struct call call;
    struct peer_message message;
    mono_ms asked_at; /* the ages in it are dated from here */
};

/* POSTs `draft`, whose ages were true at `dated`, and frees it; without a draft, GETs. */
enum err talk_ask(struct talk *talk, const char *path, struct peer_draft *draft, mono_ms dated, struct answer *answer);
void answer_close(struct answer *answer);

/* The size at which a request is sent, and the rest of its batch goes into another. */
size_t talk_message_budget(const struct talk *talk);

/* Asks the URL who it is, and records the answer in the talk and the peer. */
enum err greet(struct talk *talk, struct peer_header *hello);

/* Sends the tasks from `*next` that fit into one request, and moves `*next` past them, whatever the result. */
typedef enum err parcel_fn(struct talk *talk, const struct dispatch_batch *batch, size_t *next);
parcel_fn muster_send_parcel, java_send_parcel;

/* Compares with a Muster peer that has just given `hello`. */
enum err repair(struct talk *talk, const struct peer_header *hello);

enum err java_send_group(struct talk *talk, const struct dispatch_task *task);

/* A Java server answers 404 to anything, so its health is an empty batch's. */
enum err java_ping(struct talk *talk);
enum err java_first_copy(struct talk *talk, size_t *instances);
