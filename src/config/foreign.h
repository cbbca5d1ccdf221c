/* foreign.h: keys of Spring and Eureka that are no settings of ours, and what becomes of each. No state. */
#pragma once
#include "arena.h"

enum foreign_kind {
    FOREIGN_LOADER,     /* steers the reading of files */
    FOREIGN_UNNEEDED,   /* and safe to ignore */
    FOREIGN_PROTECTION, /* stops the start, unless it is empty or false */
};

struct foreign_keys {
    enum foreign_kind kind;
    const char *prefix;
    const char *names; /* after the prefix, separated by spaces; a final * matches anything */
    const char *reason;
    const char *off_switch; /* a key that, when false, makes a protection void */
};

/* NULL if the key is unknown. With `variable`, `name` is spelt as in the environment. */
const struct foreign_keys *foreign_find(const char *name, bool variable);
