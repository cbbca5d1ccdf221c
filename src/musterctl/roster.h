/* roster.h: the instances of a Eureka listing, from a server of either kind or from a file. Start from {0}.
 * For the main thread only: an instance that cannot be read is told on stderr. */
#pragma once
#include "muster/registry/served.h"
#include "servers.h"

struct roster {
    struct buf items; /* struct served, by application and id */
    size_t unreadable;
};

/* `source` is what messages call the text. ERR_CONFLICT if it is no listing. Free `roster` whatever the result. */
enum err ctl_roster_read(struct roster *roster, const struct buf *text, const char *source, struct errmsg *why);
enum err ctl_roster_fetch(struct roster *roster, struct servers *servers, struct errmsg *why);
void ctl_roster_free(struct roster *roster);

size_t ctl_roster_count(const struct roster *roster);
const struct served *ctl_roster_at(const struct roster *roster, size_t index); /* NULL past the end */
int ctl_roster_order(const struct served *a, const struct served *b);

/* A GET of the whole listing. */
struct request ctl_listing_request(void);
/* The POST that registers `served`. */
struct request ctl_registration_request(const struct served *served);
