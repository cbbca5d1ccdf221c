/* connection.h: a client's socket, from accept to close. Runs on the connection's loop. */
#pragma once
#include "state.h"

/* On any thread. The connection owns `fd`, unless the result is NULL. */
struct connection *connection_new(struct loop *loop, enum http_listener_id id, int fd,
                                  const union socket_address *client);
void connection_start(struct connection *connection);
void connection_give_to_library(struct connection *connection);
/* Closes and frees one that the library does not have. */
void connection_discard(struct connection *connection);

/* The library has taken a socket. NULL if its connection has expired meanwhile. */
struct connection *connection_confirm(struct loop *loop, struct MHD_Connection *mhd);
/* The library is closing it. It is freed, or lingers. */
void connection_on_closed(struct connection *connection);
/* A lingering one has input. It may be freed. */
void connection_drop_input(struct connection *connection);

void connection_enter(struct connection *connection, enum phase phase);
/* Whether it may stay open after the present reply. */
bool connection_keep_alive(struct connection *connection);
/* It may be freed at once. */
void connection_close(struct connection *connection);

void connection_suspend(struct connection *connection);
void connection_resume(struct connection *connection);
/* The library does not poll a suspended socket. This has the loop poll it, until it is resumed. */
bool connection_watch(struct connection *connection, uint32_t epoll_events);

void connections_close_overdue(struct loop *loop);
/* Closes a few, idle ones first, to make room for new clients. */
void connections_shed(struct loop *loop);
