/* listing.h: reads a JSON listing or delta, from Eureka or Muster, holding one instance at a time. Thread-safe. */
#pragma once
#include "muster/base/err.h"
#include "muster/registry/served.h"
#include "muster/schedule/cancel.h"
#include "muster/wire/format.h"
#include "muster/wire/render.h"

struct wire_listing_reader {
    /* Borrows `served`, which is as registration.h describes. Any result but ERR_OK ends the reading with it. */
    enum err (*instance)(void *context, const struct served *served, struct errmsg *why);
    /* Optional. `reason` names the instance that could not be read, and the cause. */
    void (*skipped)(void *context, const char *reason);
    void *context;
    const struct wire_limits *limits;
    const struct cancel *cancel; /* optional: ends the reading with ERR_CANCELLED */
};

struct wire_listing {
    int64_t version;           /* -1 if not given */
    char hash[WIRE_HASH_SIZE]; /* "" if not given */
    size_t instances, skipped;
    struct errmsg first_skipped; /* its reason */
};

/* ERR_INVALID for a body that is no listing, or is mostly unreadable items (json.h). A body that is cut short fails
 * before any call; other failures may come after some. */
enum err wire_read_listing(const char *body, size_t len, const struct wire_listing_reader *reader,
                           struct wire_listing *listing, struct errmsg *why);
