/* flags.h: reads the values of a tool's flags by the rules of the settings. No state.
 * After ERR_INVALID the message is a complaint that may follow the value ("is not a whole number") and never quotes it.
 */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/err.h"

struct flag_range {
    bool duration; /* read as milliseconds */
    const char *low, *high;
};

enum err flag_read_number(const char *text, struct flag_range range, int64_t *number, struct errmsg *why);

/* Appends each service URL of a comma list, with a final slash and a NUL. */
enum err flag_read_urls(const char *text, struct buf *urls, struct errmsg *why);

/* Appends the name and the address that the machine has unless a setting says otherwise. */
void flag_default_host(struct buf *name, struct buf *address);
