/* reply.h: reads one HTTP reply without blocking, keeping only its status, its cookie and the start of its body.
 * The rest is discarded in the kernel, so that the generator costs less than the server it measures. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define REPLY_KEPT 1024
#define REPLY_COOKIE_SIZE 160

enum reply_phase { REPLY_HEAD, REPLY_CHUNK_SIZE, REPLY_DATA, REPLY_TRAILER, REPLY_DONE };

/* Start from {0}. */
struct reply {
    enum reply_phase phase;
    int status;
    bool chunked, closes;
    size_t left;  /* of the body, or of a chunk with its line end */
    size_t bytes; /* with the head */
    size_t line_len, kept_len;
    char line[2048];
    char cookie[REPLY_COOKIE_SIZE]; /* NAME=VALUE, or "" */
    unsigned char kept[REPLY_KEPT];
};

/* Reads what has arrived; `phase` tells whether that was all. False if the connection broke. */
bool reply_read(struct reply *reply, int socket);

/* The count of UP instances in the hash of a gzipped JSON listing; -1 if it has none. */
long reply_up_count(struct reply *reply);
