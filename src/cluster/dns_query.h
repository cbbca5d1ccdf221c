/* dns_query.h: the records of one name, through libresolv. No state. */
#pragma once
#include "muster/cluster/dns.h"

/* Both append texts to `found`, each ended by a NUL. ERR_NOT_FOUND means that DNS knows of none; the other errors are
 * as in dns.h. */

/* The words of every TXT record. */
enum err dns_query_words(const struct dns_options *options, const char *name, struct buf *found, struct errmsg *why);

/* Every IPv4 and IPv6 address, as the host of a URL. */
enum err dns_query_addresses(const struct dns_options *options, const char *name, struct buf *found,
                             struct errmsg *why);
