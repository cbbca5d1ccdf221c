/* err.h: a code for the program and a message for the operator. No state. */
#pragma once
#include <stdarg.h>

enum err {
    ERR_OK = 0,
    ERR_NOMEM,
    ERR_INVALID,   /* bad input; the message names the field */
    ERR_TOO_LARGE, /* input past a limit; the message names the limit */
    ERR_NOT_FOUND,
    ERR_CONFLICT,
    ERR_FULL, /* a bounded table or queue has no room */
    ERR_IO,
    ERR_TIMEOUT,
    ERR_CANCELLED,
};

struct errmsg {
    char text[512]; /* always valid UTF-8 */
};

/* These write the message, unless `why` is NULL. The arguments may point into `why`, to wrap an earlier message. */
void err_write(struct errmsg *why, const char *format, ...) __attribute__((format(printf, 2, 3)));
void err_vwrite(struct errmsg *why, const char *format, va_list args) __attribute__((format(printf, 2, 0)));
void err_write_errno(struct errmsg *why, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Macros, so that static analysis sees which code comes back. err_errno appends errno's text. */
#define err_set(why, code, ...) (err_write((why), __VA_ARGS__), (code))
#define err_errno(why, ...) (err_write_errno((why), __VA_ARGS__), ERR_IO)
#define err_nomem(why) err_set((why), ERR_NOMEM, "out of memory")
