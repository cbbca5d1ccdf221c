#include "muster/config/flags.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <unistd.h>

#include "muster/base/text.h"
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
    struct setting_row row = {.type = range.duration ? TYPE_DURATION : TYPE_INT, .low = range.low, .high = range.high};
    struct setting_value value;
    const char *complaint = value_parse(&arena, &row, text, &value);
    *number = value.as.number;
    return conclude(&arena, complaint, why);
}

enum err flag_read_urls(const char *text, struct buf *urls, struct errmsg *why)
{
    struct arena arena = {0};
    struct setting_value value;
    const char *complaint = value_parse(&arena, &(struct setting_row){.type = TYPE_URLS}, text, &value);
    if (value.as.list.count == 0)
        complaint = "names no URL";
    for (size_t i = 0; complaint == NULL && i < value.as.list.count; i++)
        buf_add(urls, value.as.list.items[i], strlen(value.as.list.items[i]) + 1);
    if (urls->failed)
        arena.failure = ERR_NOMEM;
    return conclude(&arena, complaint, why);
}

static void add_first_address(struct buf *out)
{
    char text[INET_ADDRSTRLEN] = "127.0.0.1";
    struct ifaddrs *all = NULL;
    for (const struct ifaddrs *each = getifaddrs(&all) == 0 ? all : NULL; each != NULL; each = each->ifa_next) {
        bool usable = (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
        if (usable && each->ifa_addr != NULL && each->ifa_addr->sa_family == AF_INET) {
            inet_ntop(AF_INET, &((const struct sockaddr_in *)each->ifa_addr)->sin_addr, text, sizeof text);
            break;
        }
    }
    freeifaddrs(all);
    buf_add_text(out, text);
}

/* From the kernel: no resolver is asked. */
void flag_default_host(struct buf *name, struct buf *address)
{
    char text[HOST_NAME_MAX + 1];
    if (gethostname(text, sizeof text) != 0 || *text == '\0')
        text_copy(text, sizeof text, "localhost");
    text_mend_utf8(text);
    buf_add_text(name, text);
    add_first_address(address);
}
