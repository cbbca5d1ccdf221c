/* replies.h: what a protocol makes of an application's local instances, rendered once for all who ask and kept until
 * the application changes. It knows no protocol.
 *
 * It keeps at most REPLIES_MAX, and charges them to the budget, which may drop any. Thread-safe. Its lock is taken
 * after no other, and is never held while a reply is rendered. */
#pragma once
#include "muster/catalog/catalog.h"
#include "muster/feed/feed.h"

#define REPLIES_MAX 65536

struct replies;

struct replies_options {
    struct catalog *catalog;
    struct feed *feed;
    struct budget *budget; /* may be NULL */
    struct clock *clock;
};

/* Borrows what the options point to. NULL means out of memory. */
struct replies *replies_new(const struct replies_options *options);
void replies_free(struct replies *replies); /* accepts NULL; bodies stay valid */

/* The reply must follow from the instances and the variant alone. */
typedef void reply_render_fn(struct buf *out, const struct snapshot *instances, const char *variant);

struct reply_query {
    const char *app; /* in upper case; NULL: all of them */
    reply_render_fn *render;
    const char *variant; /* tells apart the replies of one `render`; may be "" */
};

struct rendered_reply {
    struct rope *body; /* the caller releases it. It has one part, whose data is aligned as a pointer is */
    uint64_t sequence; /* of the application's last change, as feed_last_change gives it */
};

/* The reply shows every write that has returned. A current one costs a look-up and no allocation; one for an
 * application without instances is not kept. Fails with ERR_NOMEM. With `quick` it suits an event loop: it gives
 * ERR_TIMEOUT in place of much work, or of a wait. */
enum err replies_get(struct replies *replies, const struct reply_query *query, bool quick,
                     struct rendered_reply *reply);

struct replies_stats {
    size_t kept;
    uint64_t rendered;
};

struct replies_stats replies_stats(struct replies *replies);
