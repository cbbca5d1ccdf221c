#include "allocation.h"

#include <stddef.h>

static _Thread_local unsigned countdown;
static _Thread_local bool struck;

void allocation_fail_at(unsigned nth)
{
    countdown = nth;
    struck = false;
}

bool allocation_failed(void)
{
    countdown = 0;
    return struck;
}

static bool fails_now(void)
{
    if (countdown == 0 || --countdown > 0)
        return false;
    struck = true;
    return true;
}

#define WRAP(name, parameters, arguments)                                                                              \
    void *__real_##name parameters;                                                                                    \
    void *__wrap_##name parameters;                                                                                    \
    void *__wrap_##name parameters                                                                                     \
    {                                                                                                                  \
        return fails_now() ? NULL : __real_##name arguments;                                                           \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t len), (text, len))
