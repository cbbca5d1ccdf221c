/* buf.h: a growing byte buffer that remembers its first failure, so that writers check once, at the end.
 * Start from {0}. Not thread-safe. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buf {
    char *data; /* NULL until the first write; then NUL-terminated */
    size_t len, cap;
    bool failed; /* memory ran out, and the content is incomplete */
};

/* Makes room for `extra` more bytes and a NUL. False once the buffer has failed. */
bool buf_reserve(struct buf *buf, size_t extra);

static inline void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    if (buf->cap - buf->len <= len && !buf_reserve(buf, len))
        return;
    if (len > 0)
        memcpy(buf->data + buf->len, bytes, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

static inline void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

static inline void buf_add_char(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_add_int(struct buf *buf, int64_t value);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds `text`, which must be valid UTF-8, as a quoted JSON string. */
void buf_add_json_string(struct buf *buf, const char *text);

/* As it stands before a port: an IPv6 address in brackets. */
void buf_add_host(struct buf *buf, const char *host);

/* The content; "" for an empty buffer. */
const char *buf_text(const struct buf *buf);

/* Forgets the content and any failure, and keeps the memory. */
void buf_clear(struct buf *buf);
void buf_free(struct buf *buf);
