/* listener.h: a listening socket, and how its connections reach the loops. The first loop accepts for all. */
#pragma once
#include "muster/http/server.h"

struct listener {
    const struct http_table *table; /* NULL: not in use */
    int fd;
    uint16_t port;
    bool is_tls;
    struct http_tls *tls; /* under the server's swap_lock */
};

/* `listener` starts zeroed, and can be closed whether or not this succeeds. */
enum err listener_open(struct listener *listener, const struct http_listener_options *options, struct errmsg *why);
void listener_close(struct listener *listener);

/* Gives a batch of waiting clients to the loops that have the fewest. False means that there is no room for more: the
 * loops have been asked to make some, and the caller should pause. */
bool listener_accept(struct http_server *server, enum http_listener_id id);
