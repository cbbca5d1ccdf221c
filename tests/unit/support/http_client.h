/* http_client.h: a raw HTTP client on loopback, so that a test controls every byte. Any surprise fails the test. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "muster/base/buf.h"

struct answer {
    int status; /* 0: the server closed without one */
    struct buf head, body;
};

/* From the loopback address `from`, to 127.0.0.1, or to ::1 if `from` is that. -1 if the connection is refused. */
int client_connect_from(const char *from, uint16_t port);
int client_connect(uint16_t port);
void client_send(int fd, const char *text);
void client_send_bytes(int fd, const void *bytes, size_t len);

/* Each answer lives until the next. The first reads no body, for HEAD and streams. */
const struct answer *client_read_head(int fd);
const struct answer *client_read(int fd);
/* The next chunk of a stream; "" at its end. */
const char *client_read_chunk(int fd);

/* `line` is such as "GET /path"; `headers` has CRLF after each. */
void client_request(int fd, const char *line, const char *headers);
const struct answer *client_ask(int fd, const char *line, const char *headers);

bool client_has_input(int fd);
/* Waits for the end of the input, and drops what comes before it. */
bool client_sees_close(int fd);

bool answer_has_header(const struct answer *answer, const char *line);
