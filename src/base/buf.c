#include "muster/base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->failed)
        return false;
    if (buf->cap - buf->len > extra)
        return true;
    size_t needed = buf->len + extra + 1;
    size_t doubled = buf->cap < 128 ? 256 : buf->cap * 2;
    size_t cap = needed > doubled ? needed : doubled;
    char *data = extra < SIZE_MAX / 4 ? realloc(buf->data, cap) : NULL;
    if (data == NULL) {
        buf->failed = true;
        return false;
    }
    data[buf->len] = '\0';
    buf->data = data;
    buf->cap = cap;
    return true;
}

/* Listings hold ten numbers an instance, and printf would be most of their cost. */
void buf_add_int(struct buf *buf, int64_t value)
{
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        digits[--start] = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        digits[--start] = '-';
    buf_add(buf, digits + start, sizeof digits - start);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (len < 0)
        buf->failed = true;
    if (!buf_reserve(buf, (size_t)len))
        return;
    va_start(args, format);
    buf->len += (size_t)vsnprintf(buf->data + buf->len, (size_t)len + 1, format, args);
    va_end(args);
}

static void add_json_escape(struct buf *buf, char c)
{
    static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *found = strchr(special, c);
    if (found != NULL)
        buf_printf(buf, "\\%c", letters[found - special]);
    else
        buf_printf(buf, "\\u%04X", (unsigned)c);
}

void buf_add_json_string(struct buf *buf, const char *text)
{
    buf_add_char(buf, '"');
    for (;;) {
        size_t plain = 0;
        while ((unsigned char)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
            plain++;
        buf_add(buf, text, plain);
        if (text[plain] == '\0')
            break;
        add_json_escape(buf, text[plain]);
        text += plain + 1;
    }
    buf_add_char(buf, '"');
}

const char *buf_text(const struct buf *buf)
{
    return buf->data != NULL ? buf->data : "";
}

void buf_clear(struct buf *buf)
{
    buf->len = 0;
    buf->failed = false;
    if (buf->data != NULL)
        buf->data[0] = '\0';
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_add_host(struct buf *buf, const char *host)
{
    bool bracket = strchr(host, ':') != NULL && *host != '[';
    buf_printf(buf, "%s%s%s", bracket ? "[" : "", host, bracket ? "]" : "");
}
