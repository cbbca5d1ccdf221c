#include "muster/base/log.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/text.h"

#define MESSAGE_SIZE 3072
#define FIELD_SIZE 1025
#define MAX_HELD (64 << 10)

/* Event loops log too, so the reader of stderr is waited for only this long, and only this often. */
#define PATIENCE 50
#define PATIENCE_PERIOD SECONDS(1)

static _Atomic enum log_level lowest_level = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;

static struct {
    pthread_mutex_t lock; /* guards the rest, and keeps lines whole */
    mono_ms next_wait;
    uint64_t dropped; /* lines, since the last that was written */
    bool mid_line;
} output = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool holding;
static _Thread_local struct buf held;

static const char *const level_names[] = {"DEBUG", "INFO", "WARN", "ERROR"};

void log_configure(enum log_level lowest, enum log_format format)
{
    lowest_level = lowest;
    line_format = format;
}

bool log_enabled(enum log_level level)
{
    return level >= lowest_level;
}

/* ---- A line ---- */

/* C0, DEL and C1: terminals act on all three. */
static void replace_controls(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at != '\0'; at++) {
        if (at[0] == 0xc2 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
}

static void add_time(struct buf *line)
{
    wall_ms now = clock_now().wall;
    struct tm fields;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&(time_t){now / 1000}, &fields));
    buf_printf(line, "%s.%03dZ", text, (int)(now % 1000));
}

static void add_json_line(struct buf *line, enum log_level level, const char *message, const char *const *fields)
{
    buf_add_text(line, "{\"time\":\"");
    add_time(line);
    buf_printf(line, "\",\"level\":\"%s\",\"message\":", level_names[level]);
    buf_add_json_string(line, message);
    for (; fields != NULL && fields[0] != NULL; fields += 2) {
        char value[FIELD_SIZE];
        text_copy(value, sizeof value, fields[1]);
        if (*value != '\0') {
            buf_printf(line, ",\"%s\":", fields[0]);
            buf_add_json_string(line, value);
        }
    }
    buf_add_text(line, "}\n");
}

static void add_line(struct buf *line, enum log_level level, char *message, const char *const *fields)
{
    if (line_format == LOG_FORMAT_JSON) {
        add_json_line(line, level, message, fields);
        return;
    }
    replace_controls(message);
    add_time(line);
    buf_printf(line, " %-5s %s\n", level_names[level], message);
}

/* ---- stderr, with the lock held ---- */

static bool has_room(void)
{
    struct pollfd target = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&target, 1, 0) > 0)
        return true;
    mono_ms now = clock_now().mono;
    if (now < output.next_wait)
        return false;
    output.next_wait = now + PATIENCE_PERIOD;
    return poll(&target, 1, PATIENCE) > 0;
}

/* Room in a pipe means room for PIPE_BUF bytes. O_NONBLOCK would also change stderr for whoever shares it. */
static bool send_all(const struct buf *text)
{
    for (size_t sent = 0; sent < text->len && !text->failed;) {
        ssize_t taken = has_room() ? write(STDERR_FILENO, text->data + sent, MIN(text->len - sent, PIPE_BUF)) : -1;
        if (taken <= 0)
            return false;
        sent += (size_t)taken;
        output.mid_line = text->data[sent - 1] != '\n';
    }
    return !text->failed;
}

static void own_up_to_drops(void)
{
    char message[96];
    snprintf(message, sizeof message, "%" PRIu64 " lines were dropped, as stderr did not take them", output.dropped);
    struct buf line = {0};
    buf_add_text(&line, output.mid_line ? "\n" : "");
    add_line(&line, LOG_LEVEL_WARN, message, NULL);
    if (send_all(&line))
        output.dropped = 0;
    buf_free(&line);
}

static void send_line(const struct buf *line)
{
    pthread_mutex_lock(&output.lock);
    if (output.dropped > 0)
        own_up_to_drops();
    if (output.dropped > 0 || !send_all(line))
        output.dropped++;
    pthread_mutex_unlock(&output.lock);
}

/* ---- The calls ---- */

void log_hold(void)
{
    holding = true;
}

void log_release(bool write_them)
{
    if (write_them)
        send_line(&held);
    buf_free(&held);
    holding = false;
}

void log_event(enum log_level level, const char *const *fields, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    char message[MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    text_mend_utf8(message);

    struct buf line = {0};
    add_line(&line, level, message, fields);
    if (holding && level < LOG_LEVEL_WARN && held.len < MAX_HELD && !line.failed)
        buf_add(&held, line.data, line.len);
    else
        send_line(&line);
    buf_free(&line);
}

bool log_limit_admits(struct log_limit *limit, unsigned burst, enum log_level level)
{
    if (!log_enabled(level))
        return false;
    int64_t period = clock_now().mono / SECONDS(10);
    if (atomic_exchange(&limit->period, period) != period) {
        unsigned seen = atomic_exchange(&limit->seen, 0);
        if (seen > burst)
            log_write(level, "%u earlier events like the next one were not logged", seen - burst);
    }
    return atomic_fetch_add(&limit->seen, 1) < burst;
}
