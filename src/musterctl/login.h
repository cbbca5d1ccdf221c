/* login.h: who musterctl says it is, and whom it trusts. Immutable once open. */
#pragma once
#include "arguments.h"
#include "muster/transport/transport.h"

struct login {
    struct transport_options transport;
    struct buf userinfo; /* "user:password@", escaped for a URL; empty without --user */
};

/* Reads the password and certificate files. Close `login` whatever the result. */
enum err ctl_login_open(struct login *login, const struct invocation *call, struct errmsg *why);
void ctl_login_close(struct login *login);
