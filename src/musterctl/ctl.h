/* ctl.h: what every command runs with. */
#pragma once
#include "servers.h"

struct ctl {
    const struct invocation *call;
    bool json;
    struct login login;
    struct servers servers; /* --server's; none for a command that names its own */
};

/* ERR_NOT_FOUND, with the words for an APP and ID that the current server does not list. */
enum err ctl_refuse_unknown(const struct ctl *ctl, struct errmsg *why);
