/* foreign.h: the keys of Spring and Eureka that are no settings of Muster, and what becomes of each. No state. */
#pragma once
#include "arena.h"

enum foreign_kind {
    FOREIGN_LOADER,   /* steers the reading of files */
    FOREIGN_STARTER,  /* the same, but not from within a file, where it draws a warning */
    FOREIGN_HARMLESS, /* ignoring it changes nothing for a client, a probe or an operator */
    FOREIGN_WARNED,   /* the Java server would act otherwise */
    FOREIGN_REFUSED,  /* asks for protection: stops the start, unless it is empty or false */
    FOREIGN_REMOTE,   /* names a source on some server: the same, unless muster.skip-remote-config is set */
};

struct foreign_keys {
    enum foreign_kind kind;
    const char *prefix;
    const char *names; /* after the prefix, separated by spaces; a final * matches anything */
    const char *reason;
    const char *as_muster;  /* values, separated by spaces, that ask for what Muster does anyway */
    const char *off_switch; /* a key that makes these void when it is false */
};

/* NULL if the key is unknown. With `variable`, `name` is spelt as in the environment. */
const struct foreign_keys *foreign_find(const char *name, bool variable);
