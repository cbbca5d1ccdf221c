/* loop.h: an event loop: one thread, which drives a libmicrohttpd daemon for each listener. The library's own threads
 * are not used, because they stall when exactly 128 sockets are ready. */
#pragma once
#include "state.h"

/* NULL means no memory or no descriptor. */
struct loop *loop_new(struct http_server *server);
bool loop_start(struct loop *loop);
/* After the server's `exiting` is set. Join every loop before freeing any, since the first one feeds the others. */
void loop_join(struct loop *loop);
void loop_free(struct loop *loop);
