#include "muster/config/flags.h"

#include "load.h"
#include "values.h"

static enum err conclude(struct arena *arena, const char *complaint, struct errmsg *why)
{
    enum err rc = ERR_OK;
    if (arena->failure != ERR_OK)
        rc = err_nomem(why);
    else if (complaint != NULL)
        rc = err_set(why, ERR_INVALID, "%s", complaint);
    arena_free(arena);
    return rc;
}

enum err flag_read_number(const char *text, struct flag_range range, int64_t *number, struct errmsg *why)
{
    struct arena arena = {0};
    struct row row = {.type = range.duration ? TYPE_DURATION : TYPE_INT, .low = range.low, .high = range.high};
    struct value value;
    const char *complaint = value_parse(&arena, &row, text, &value);
    *number = value.as.number;
    return conclude(&arena, complaint, why);
}

enum err flag_read_urls(const char *text, struct buf *urls, struct errmsg *why)
{
    struct arena arena = {0};
    struct value value;
    const char *complaint = value_parse(&arena, &(struct row){.type = TYPE_URLS}, text, &value);
    if (value.as.list.count == 0)
        complaint = "names no URL";
    for (size_t i = 0; complaint == NULL && i < value.as.list.count; i++)
        buf_add(urls, value.as.list.items[i], strlen(value.as.list.items[i]) + 1);
    if (urls->failed)
        arena.failure = ERR_NOMEM;
    return conclude(&arena, complaint, why);
}

void flag_default_host(struct buf *name, struct buf *address)
{
    struct arena arena = {0};
    struct settings settings = {0};
    host_detect(&(struct load){.arena = &arena, .settings = &settings});
    buf_add_text(name, settings.detected_hostname);
    buf_add_text(address, settings.detected_ip);
    name->failed |= arena.failure != ERR_OK;
    arena_free(&arena);
}
