/* log.h: one event a line on stderr. Control characters and invalid UTF-8 are replaced, so users' text cannot forge a
 * line. Thread-safe. Never pass a secret. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR, LOG_LEVEL_OFF };
enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

void log_configure(enum log_level lowest, enum log_format format);
bool log_enabled(enum log_level level);

/* A message is cut at 2 KiB. */
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)

/* Bounds the events that outsiders can cause to LOG_BURST in ten seconds. Zeroed and usually static, one for each kind
 * of event. The first line of a new period says how many were left out. */
#define LOG_BURST 50
struct log_limit {
    _Atomic int64_t period;
    atomic_uint seen;
};

void log_limited(struct log_limit *limit, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
