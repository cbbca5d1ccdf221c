/* listener.h: one transport's socket and thread, for the files of this area. */
#pragma once
#include "muster/base/threads.h"
#include "responder.h"

struct dns_listener {
    int fd;
    atomic_bool stopping; /* set before the socket is shut down, which wakes the thread */
    atomic_size_t connections;
    struct threads thread;
    struct dns_responder responder;
};

/* Each sets the socket up, and starts the thread. False means out of memory or threads. */
bool dns_udp_start(struct dns_listener *listener);
bool dns_tcp_start(struct dns_listener *listener);
