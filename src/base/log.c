#include "muster/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/text.h"
#include "muster/base/threads.h"

#define MESSAGE_SIZE 3072
#define FIELD_SIZE 1025
#define MAX_HELD (64 << 10)
#define MAX_QUEUED (1 << 20) /* the writer may hold as much again */
#define FLUSH_TIMEOUT SECONDS(1)

static _Atomic enum log_level lowest_level = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;
static _Atomic uint64_t dropped_in_all;

static struct {
    pthread_mutex_t lock; /* guards the rest; the writer never holds it while it writes */
    pthread_cond_t filled, emptied;
    struct threads writer;
    bool writing;
    struct buf lines;
    uint64_t dropped; /* lines that would have come after those */
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER, .emptied = PTHREAD_COND_INITIALIZER};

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

/* ---- stderr: one thread at a time ---- */

static struct {
    uint64_t unreported; /* dropped lines */
    bool mid_line;       /* a full disk took only a part of the last one */
} output;

static bool write_all(const char *text, size_t len)
{
    while (len > 0) {
        ssize_t taken = write(STDERR_FILENO, text, len);
        if (taken > 0) {
            text += taken;
            len -= (size_t)taken;
            output.mid_line = text[-1] != '\n';
        } else if (taken < 0 && (errno == EAGAIN || errno == EINTR)) { /* whoever shares stderr may set O_NONBLOCK */
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else {
            return false;
        }
    }
    return true;
}

/* False while a drop is still unreported. */
static bool report_drops(void)
{
    if (output.unreported == 0)
        return true;
    char message[96];
    snprintf(message, sizeof message, "%" PRIu64 " lines were dropped, as stderr did not take them", output.unreported);
    struct buf line = {0};
    buf_add_text(&line, output.mid_line ? "\n" : "");
    add_line(&line, LOG_LEVEL_WARN, message, NULL);
    if (!line.failed && write_all(line.data, line.len))
        output.unreported = 0;
    buf_free(&line);
    return output.unreported == 0;
}

/* One write for each line, so that lines stay whole in a pipe that other processes write to. */
static void write_lines(const struct buf *lines)
{
    for (const char *line = buf_text(lines), *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        if (!report_drops() || !write_all(line, (size_t)(end + 1 - line))) {
            output.unreported++;
            dropped_in_all++;
        }
    }
}

/* ---- The queue ---- */

static bool queue_is_empty(void)
{
    return queue.lines.len == 0 && queue.dropped == 0;
}

static void *run_writer(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue.lock);
        queue.writing = false;
        pthread_cond_broadcast(&queue.emptied);
        while (queue_is_empty())
            pthread_cond_wait(&queue.filled, &queue.lock);
        struct buf lines = queue.lines;
        uint64_t dropped = queue.dropped;
        queue.lines = (struct buf){0};
        queue.dropped = 0;
        queue.writing = true;
        pthread_mutex_unlock(&queue.lock);

        write_lines(&lines);
        buf_free(&lines);
        output.unreported += dropped;
        report_drops();
    }
    return unused;
}

/* After one drop the queue takes nothing more until the writer has emptied it, so the report stands at the gap. */
static void submit(const struct buf *lines)
{
    pthread_mutex_lock(&queue.lock);
    if (queue.writer.count == 0) {
        write_lines(lines);
    } else if (!lines->failed && queue.dropped == 0 && queue.lines.len + lines->len < MAX_QUEUED &&
               buf_reserve(&queue.lines, lines->len)) {
        buf_add(&queue.lines, lines->data, lines->len);
    } else {
        queue.dropped++;
        dropped_in_all++;
    }
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.filled);
}

bool log_start_writer(void)
{
    pthread_mutex_lock(&queue.lock);
    bool started = atexit(log_flush) == 0 && threads_start(&queue.writer, "log", 1, run_writer, NULL);
    pthread_mutex_unlock(&queue.lock);
    return started;
}

void log_flush(void)
{
    mono_ms deadline = clock_now().mono + FLUSH_TIMEOUT;
    pthread_mutex_lock(&queue.lock);
    while ((queue.writing || !queue_is_empty()) && clock_now().mono < deadline)
        system_clock.wait(&system_clock, &queue.emptied, &queue.lock, deadline);
    pthread_mutex_unlock(&queue.lock);
}

uint64_t log_dropped_lines(void)
{
    return dropped_in_all;
}

/* ---- The calls ---- */

void log_hold(void)
{
    holding = true;
}

void log_release(bool write_them)
{
    if (write_them && held.len > 0)
        submit(&held);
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
        submit(&line);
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
