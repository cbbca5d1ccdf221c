/* peer_message.h: what Muster nodes say to each other; docs/peer-protocol.md gives the exchanges. Thread-safe.
 * Every request and reply is one JSON object with some of the members below. Readers skip members that they do not
 * know, so a later release may add some. */
#pragma once
#include "muster/base/numbers.h"
#include "muster/registry/replica.h"
#include "muster/wire/json.h"

#define PEER_PROTOCOL 2
#define PEER_PROTOCOL_RULES 2 /* the first that has them */
#define PEER_MAX_LEASES 10000
#define PEER_ID_SIZE 17

void peer_format_id(char text[PEER_ID_SIZE], uint64_t id);
bool peer_parse_id(const char *text, uint64_t *id);

/* Absent members read as zero. */
struct peer_header {
    uint64_t node; /* the sender */
    int64_t protocol;
    bool ready;
    mono_ms clock;   /* the monotonic clock of `to`, or else of the sender, when the ages in this message were true */
    uint64_t to;     /* the node that the sender expects to reach */
    uint64_t digest; /* the XOR of all bucket digests, but for the rules' */
    uint64_t rules;  /* the digest of REGISTRY_RULE_BUCKET */
    uint64_t evicted;
    int64_t done; /* how many of the buckets asked for the reply covers in full */
};

/* A message to write. Start from {0}. */
struct peer_builder {
    struct peer_header header;
    struct buf records, leases;
    struct numbers digests; /* of buckets or of records, by route */
    struct numbers indexes; /* of buckets or of leases, by route */
};

void peer_builder_add_record(struct peer_builder *builder, const struct replica *replica);
void peer_builder_add_lease(struct peer_builder *builder, const struct key *key, struct ages ages);
size_t peer_builder_size(const struct peer_builder *builder); /* of its records and leases */

/* Appends the message to `out`, which fails if any part has, and frees the builder. */
void peer_builder_finish(struct peer_builder *builder, struct buf *out);
void peer_builder_free(struct peer_builder *builder);

/* A message that was read. It borrows the body and the limits. */
struct peer_message {
    struct peer_header header;
    struct numbers digests, indexes;
    struct buf leases, lease_names;
    struct wire_json records;
    const struct wire_limits *limits;
};

/* Checks all but the records. Close the message whatever the result. */
enum err peer_message_open(struct peer_message *message, const char *body, size_t len, const struct wire_limits *limits,
                           struct errmsg *why);
void peer_message_close(struct peer_message *message);

struct peer_lease {
    const char *app, *id; /* borrowed from the message */
    struct ages ages;
};

size_t peer_message_lease_count(const struct peer_message *message);
struct peer_lease peer_message_lease(const struct peer_message *message, size_t index);

/* One bad record must not hold up the others, so the reading goes on and the last failure is returned. Only three end
 * it: ERR_NOMEM, ERR_CANCELLED from `each`, and ERR_TOO_LARGE for a list that is mostly unreadable items (json.h).
 * `replica` is borrowed. */
typedef enum err peer_record_fn(void *ctx, const struct replica *replica, struct errmsg *why);
enum err peer_message_read_records(const struct peer_message *message, peer_record_fn *each, void *ctx,
                                   struct errmsg *why);
