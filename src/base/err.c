#include "muster/base/err.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "muster/base/text.h"

void err_vwrite(struct errmsg *why, const char *format, va_list args)
{
    if (why == NULL)
        return;
    struct errmsg fresh;
    vsnprintf(fresh.text, sizeof fresh.text, format, args);
    text_mend_utf8(fresh.text);
    *why = fresh;
}

void err_write(struct errmsg *why, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err_vwrite(why, format, args);
    va_end(args);
}

void err_write_errno(struct errmsg *why, const char *format, ...)
{
    if (why == NULL)
        return;
    char scratch[128];
    const char *cause = strerror_r(errno, scratch, sizeof scratch);
    va_list args;
    va_start(args, format);
    err_vwrite(why, format, args);
    va_end(args);
    err_write(why, "%s: %s", why->text, cause);
}
