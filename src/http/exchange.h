/* exchange.h: one request, from its first line to its end: checks the head, gathers the body, runs the handler and
 * sends its reply. Runs on the loop, as libmicrohttpd's callbacks. */
#pragma once
#include "state.h"

void exchange_on_connection(void *loop, struct MHD_Connection *mhd, void **context,
                            enum MHD_ConnectionNotificationCode code);
void *exchange_on_target(void *unused, const char *target, struct MHD_Connection *mhd);
enum MHD_Result exchange_on_progress(void *unused, struct MHD_Connection *mhd, const char *path, const char *method,
                                     const char *version, const char *bytes, size_t *len, void **context);
void exchange_on_end(void *unused, struct MHD_Connection *mhd, void **context, enum MHD_RequestTerminationCode code);

/* Releases all that the request holds, and leaves it ready for the next. */
void exchange_clear(struct http_request *request);
