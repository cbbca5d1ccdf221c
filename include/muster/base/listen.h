/* listen.h: opens a port. No state. */
#pragma once
#include <stdint.h>

#include "muster/base/err.h"

/* A non-blocking SOCK_STREAM or SOCK_DGRAM socket on `host`, or with NULL or "" on every interface. A `*port` of 0
 * takes a free one, and is set to it. After a failure `*fd` is -1. */
enum err listen_on(const char *host, uint16_t *port, int type, int *fd, struct errmsg *why);

/* For options that do no harm where the system lacks them. */
void socket_set_option(int fd, int level, int name, int value);
