/* batch.h: the messages of Eureka's `peerreplication/batch`, in both directions. Thread-safe.
 *
 * To write, call open, add for each item, and close, on one buffer; then check `out->failed`.
 * A reader checks the whole envelope first: when it fails (ERR_INVALID, or ERR_TOO_LARGE for too many items) it has
 * made no call. Otherwise it calls once for each item, in order. A callback borrows its arguments. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/err.h"
#include "muster/registry/served.h"
#include "muster/wire/format.h"

#define WIRE_MAX_BATCH_ITEMS 10000

enum wire_action { WIRE_REGISTER, WIRE_HEARTBEAT, WIRE_CANCEL, WIRE_STATUS_UPDATE, WIRE_DELETE_OVERRIDE };

struct wire_batch_item {
    enum wire_action action;
    struct key *key;
    int64_t dirty;               /* or DIRTY_ABSENT; Java needs one for WIRE_DELETE_OVERRIDE */
    enum status status;          /* read as STATUS_UNKNOWN if absent; WIRE_STATUS_UPDATE always has one */
    enum status override;        /* STATUS_UNKNOWN: none */
    const struct served *served; /* for WIRE_REGISTER, and only then */
};

void wire_batch_open(struct buf *out);
/* Writes the members that Java writes for the action: a cancel has only its key, and only a heartbeat an override. */
void wire_batch_add(struct buf *out, const struct wire_batch_item *item);
void wire_batch_close(struct buf *out);

/* For an item that could not be read, `item` is NULL and `problem` says why. */
typedef void wire_batch_fn(void *context, const struct wire_batch_item *item, const char *problem);

enum err wire_read_batch(const char *body, size_t len, const struct wire_limits *limits, wire_batch_fn *each,
                         void *context, struct errmsg *why);

/* Small heartbeats can ask for large entities, so a reply takes no more of them once it is this long. */
#define WIRE_REPLY_ENTITY_BYTES ((size_t)8 << 20)

void wire_reply_open(struct buf *out);
void wire_reply_add(struct buf *out, int status_code, const struct served *entity); /* `entity` may be NULL */
void wire_reply_close(struct buf *out);

struct wire_reply_item {
    size_t index;
    int status_code;             /* 0 if the item could not be read */
    const struct served *entity; /* NULL if there is none, or it could not be read */
    const char *problem;         /* NULL unless something could not be read */
};

typedef void wire_reply_fn(void *context, const struct wire_reply_item *item);

/* Replies pair up with requests by position, so a list of other than `expected` items is ERR_INVALID. */
enum err wire_read_reply(const char *body, size_t len, size_t expected, const struct wire_limits *limits,
                         wire_reply_fn *each, void *context, struct errmsg *why);
