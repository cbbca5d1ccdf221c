#include "reply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <zlib.h>

#define PEEK 4096

static void end_line(struct reply *reply)
{
    const char *line = reply->line;
    bool blank = reply->line_len <= 2;
    reply->bytes += reply->line_len;
    reply->line_len = 0;
    if (reply->phase == REPLY_TRAILER) {
        reply->phase = REPLY_DONE;
    } else if (reply->phase == REPLY_CHUNK_SIZE) {
        reply->left = strtoul(line, NULL, 16) + 2;
        reply->phase = reply->left > 2 ? REPLY_DATA : REPLY_TRAILER;
    } else if (blank) {
        reply->phase = reply->chunked ? REPLY_CHUNK_SIZE : reply->left > 0 ? REPLY_DATA : REPLY_DONE;
    } else if (reply->status == 0) {
        reply->status = (int)strtol(line + strlen("HTTP/1.1"), NULL, 10);
    } else if (strncasecmp(line, "Content-Length:", 15) == 0) {
        reply->left = strtoul(line + 15, NULL, 10);
    } else if (strncasecmp(line, "Set-Cookie: ", 12) == 0) {
        snprintf(reply->cookie, sizeof reply->cookie, "%.*s", (int)strcspn(line + 12, ";\r"), line + 12);
    } else {
        reply->chunked |= strncasecmp(line, "Transfer-Encoding: chunked", 26) == 0;
        reply->closes |= strncasecmp(line, "Connection: close", 17) == 0;
    }
}

static void pass_data(struct reply *reply, size_t len)
{
    reply->bytes += len;
    if ((reply->left -= len) == 0)
        reply->phase = reply->chunked ? REPLY_CHUNK_SIZE : REPLY_DONE;
}

static size_t take_data(struct reply *reply, const char *bytes, size_t len)
{
    size_t taken = len < reply->left ? len : reply->left, room = REPLY_KEPT - reply->kept_len;
    size_t content = !reply->chunked ? taken : reply->left <= 2 ? 0 : taken < reply->left - 2 ? taken : reply->left - 2;
    size_t kept = content < room ? content : room;
    memcpy(reply->kept + reply->kept_len, bytes, kept);
    reply->kept_len += kept;
    pass_data(reply, taken);
    return taken;
}

static void take(struct reply *reply, const char *bytes, size_t len)
{
    for (size_t at = 0; at < len && reply->phase != REPLY_DONE;) {
        if (reply->phase == REPLY_DATA) {
            at += take_data(reply, bytes + at, len - at);
            continue;
        }
        if (reply->line_len < sizeof reply->line - 1)
            reply->line[reply->line_len++] = bytes[at];
        reply->line[reply->line_len] = '\0';
        if (bytes[at++] == '\n')
            end_line(reply);
    }
}

bool reply_read(struct reply *reply, int socket)
{
    static char scratch[1 << 20];
    /* One read a turn, so that a large reply does not hold up the timing of the others. */
    bool discard = reply->phase == REPLY_DATA && reply->kept_len == REPLY_KEPT;
    size_t wanted = !discard ? PEEK : reply->left < sizeof scratch ? reply->left : sizeof scratch;
    ssize_t got = recv(socket, scratch, wanted, MSG_DONTWAIT | (discard ? MSG_TRUNC : 0));
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    if (discard)
        pass_data(reply, (size_t)got);
    else
        take(reply, scratch, (size_t)got);
    return true;
}

long reply_up_count(struct reply *reply)
{
    char text[200] = "";
    z_stream stream = {.next_in = reply->kept,
                       .avail_in = (unsigned)reply->kept_len,
                       .next_out = (unsigned char *)text,
                       .avail_out = sizeof text - 1};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        return -1;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    const char *count = strstr(text, "UP_");
    return count != NULL ? strtol(count + 3, NULL, 10) : -1;
}
