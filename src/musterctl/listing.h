/* listing.h: the instances of a Eureka listing, from a server of either kind or from a file. Start from {0}.
 * For the main thread only: an instance that cannot be read is named on stderr. */
#pragma once
#include "client.h"
#include "muster/registry/served.h"

struct ctl_listing {
    struct buf items; /* struct served, by application and id */
    size_t unreadable;
};

/* `name` is what messages call the text. ERR_CONFLICT if it is no listing. Free `listing` whatever the result. */
enum err ctl_listing_read(struct ctl_listing *listing, const struct buf *text, const char *name, struct errmsg *why);
enum err ctl_listing_fetch(struct ctl_listing *listing, struct servers *servers, struct errmsg *why);
void ctl_listing_free(struct ctl_listing *listing);

size_t ctl_listing_count(const struct ctl_listing *listing);
const struct served *ctl_listing_at(const struct ctl_listing *listing, size_t index); /* NULL past the end */
int ctl_listing_order(const struct served *a, const struct served *b);

/* A GET of the whole listing. */
struct request ctl_listing_request(void);
/* The POST that registers `served`. */
struct request ctl_registration_request(const struct served *served);
