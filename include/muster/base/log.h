/* log.h: one event a line on stderr. Control characters and invalid UTF-8 are replaced or escaped, so users' text
 * cannot forge a line. Thread-safe. Never pass a secret. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR, LOG_LEVEL_OFF };
enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

void log_configure(enum log_level lowest, enum log_format format);
bool log_enabled(enum log_level level);

/* Until this is called, whoever logs writes to stderr itself. From then on lines go into a queue of 1 MiB, which one
 * thread writes out in order. So a stderr that nobody reads holds up no caller: it costs lines, which are counted and
 * reported at the gap. Call it once; false if the thread cannot start. */
bool log_start_writer(void);

/* Waits up to a second for the queue to be written. exit() does this too; _exit() does not. */
void log_flush(void);

uint64_t log_dropped_lines(void);

/* Between these two, up to 64 KiB of this thread's lines below a warning are kept back, to be written or dropped. So a
 * start that fails does not first tell of its progress. */
void log_hold(void);
void log_release(bool write_them);

/* Constant names and their values in turn. Only JSON shows them, without the empty ones. */
#define LOG_FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A message is cut at 3 KiB, and a field at 1 KiB. `fields` may be NULL. */
void log_event(enum log_level level, const char *const *fields, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define log_write(level, ...) log_event(level, NULL, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Bounds the events that outsiders can cause. Zeroed and usually static, one for each kind of event. */
struct log_limit {
    _Atomic int64_t period;
    atomic_uint seen;
};

/* True for `burst` events in ten seconds. The first of a new period also logs how many were left out. */
bool log_limit_admits(struct log_limit *limit, unsigned burst, enum log_level level);

#define LOG_BURST 50
#define log_limited(limit, level, ...)                                                                                 \
    (log_limit_admits(limit, LOG_BURST, level) ? log_write(level, __VA_ARGS__) : (void)0)
