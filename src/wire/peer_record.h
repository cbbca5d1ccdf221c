/* peer_record.h: one record, with its ages, as an item of a peer message. Thread-safe. */
#pragma once
#include "muster/wire/peer_message.h"

/* Far above any real time or age, and low enough that sums of them cannot overflow. */
#define PEER_TIME_MAX (INT64_C(1) << 53)

void peer_record_write(struct buf *out, const struct replica *replica);

/* Release `replica->record` whatever the result. */
enum err peer_record_read(const json_t *object, struct replica *replica, struct errmsg *why);
