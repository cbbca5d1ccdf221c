#include "muster/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/text.h"

static _Atomic enum log_level lowest_level = LOG_LEVEL_INFO;
static _Atomic enum log_format line_format = LOG_FORMAT_TEXT;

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

static void write_json(const char *time, enum log_level level, const char *message)
{
    struct buf quoted = {0};
    buf_add_json_string(&quoted, message);
    if (!quoted.failed)
        fprintf(stderr, "{\"time\":\"%s\",\"level\":\"%s\",\"message\":%s}\n", time, level_names[level], quoted.data);
    buf_free(&quoted);
}

__attribute__((format(printf, 2, 0))) static void write_line(enum log_level level, const char *format, va_list args)
{
    char message[2048];
    vsnprintf(message, sizeof message, format, args);
    text_mend_utf8(message);

    wall_ms now = clock_now().wall;
    struct tm fields;
    char time[40];
    size_t len = strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&(time_t){now / 1000}, &fields));
    snprintf(time + len, sizeof time - len, ".%03dZ", (int)(now % 1000));

    if (line_format == LOG_FORMAT_JSON) {
        write_json(time, level, message);
        return;
    }
    replace_controls(message);
    fprintf(stderr, "%s %-5s %s\n", time, level_names[level], message);
}

void log_write(enum log_level level, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    va_list args;
    va_start(args, format);
    write_line(level, format, args);
    va_end(args);
}

void log_limited(struct log_limit *limit, enum log_level level, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    int64_t period = clock_now().mono / SECONDS(10);
    if (atomic_exchange(&limit->period, period) != period) {
        unsigned seen = atomic_exchange(&limit->seen, 0);
        if (seen > LOG_BURST)
            log_write(level, "%u earlier events like the next one were not logged", seen - LOG_BURST);
    }
    if (atomic_fetch_add(&limit->seen, 1) >= LOG_BURST)
        return;
    va_list args;
    va_start(args, format);
    write_line(level, format, args);
    va_end(args);
}
