/* http_rig.h: one in-process HTTP server on loopback, for the test that is running. */
#pragma once
#include <unistd.h>

#include "check.h"
#include "http_client.h"
#include "muster/base/text.h"
#include "muster/http/reply.h"
#include "muster/http/request.h"
#include "muster/http/server.h"
#include "muster/http/stats.h"
#include "muster/http/wait.h"

extern struct http_server *http_rig;
extern uint16_t http_rig_port;

/* The rows are served on the main listener. Mount 0 is the root, 1 is "/my/context/eureka" with a version and
 * optional segments, 2 is off. Unless `options` says otherwise, there are two loops, on 127.0.0.1. */
#define http_rig_start(rows, ...) http_rig_start_with(rows, COUNT_OF(rows), (struct http_options){__VA_ARGS__})
void http_rig_start_with(const struct http_route *rows, size_t count, struct http_options options);

/* Frees the server and closes the clients. */
int http_rig_stop(void **state);
#define http_test(name) cmocka_unit_test_teardown(name, http_rig_stop)

/* A client that the rig closes. http_rig_hang_up does so early. */
int http_rig_client(void);
int http_rig_client_from(const char *address);
void http_rig_hang_up(int fd);

/* One request on a new connection. */
const struct answer *http_rig_ask(const char *line, const char *headers);
const struct answer *http_rig_post(const char *line, const char *headers, const void *body, size_t len);

/* Handlers. */
void answer_empty(struct http_request *request, void *ctx);
void answer_with_body(struct http_request *request, void *ctx);

#define assert_answer(answer, code, text) answer_check(answer, code, text, __FILE__, __LINE__)
/* The body holds `text`, or is empty if that is. */
void answer_check(const struct answer *answer, int status, const char *text, const char *file, int line);

#define eventually(condition)                                                                                          \
    for (mono_ms give_up = clock_now().mono + SECONDS(20); !(condition); usleep(1000))                                 \
    require(clock_now().mono < give_up)

/* CPU time of the whole process, as a share of the third of a second that this takes. */
double http_rig_busy_share(void);
