/* The headers that hold lists: Accept, Accept-Encoding and If-None-Match, and Content-Type, a list of one. */
#include <stdlib.h>
#include <strings.h>

#include "exchange.h"

struct item {
    const char *name;
    size_t len;
    double quality;
};

static double item_quality(const char *at, const char *end)
{
    while ((at = memchr(at, ';', (size_t)(end - at))) != NULL) {
        at += 1 + strspn(at + 1, " \t");
        if (strncasecmp(at, "q=", 2) == 0)
            return strtod(at + 2, NULL);
    }
    return 1;
}

/* Takes the next item from `*list`, which may be NULL. */
static bool item_next(const char **list, struct item *item)
{
    if (*list == NULL)
        return false;
    item->name = *list + strspn(*list, ", \t");
    item->len = strcspn(item->name, ",; \t");
    *list = strchrnul(item->name, ',');
    item->quality = item_quality(item->name, *list);
    return *item->name != '\0';
}

static bool item_is(const struct item *item, const char *name)
{
    return strncasecmp(item->name, name, item->len) == 0 && name[item->len] == '\0';
}

enum closeness { UNRELATED, ANY_TYPE, ANY_SUBTYPE, EXACT };

static enum closeness item_closeness(const struct item *item, const char *type)
{
    size_t through_slash = strcspn(type, "/") + 1;
    if (item_is(item, type))
        return EXACT;
    if (item->len == through_slash + 1 && item->name[through_slash] == '*' &&
        strncasecmp(item->name, type, through_slash) == 0)
        return ANY_SUBTYPE;
    return item_is(item, "*/*") || item_is(item, "*") ? ANY_TYPE : UNRELATED;
}

/* What the item that names a type most closely says about it. */
struct rank {
    double quality;
    enum closeness closeness;
    const char *position;
};

static struct rank rank_of(const char *list, const char *type)
{
    struct rank rank = {0};
    for (struct item item; item_next(&list, &item);) {
        enum closeness closeness = item_closeness(&item, type);
        if (closeness > rank.closeness)
            rank = (struct rank){item.quality, closeness, item.name};
    }
    return rank;
}

static bool rank_beats(struct rank rank, struct rank other)
{
    if (rank.quality != other.quality)
        return rank.quality > other.quality;
    if (rank.closeness != other.closeness)
        return rank.closeness > other.closeness;
    return rank.position < other.position;
}

int http_negotiate(const struct http_request *request, const char *const *offered, size_t count)
{
    const char *accept = http_header(request, "Accept");
    if (accept == NULL || *accept == '\0')
        return 0;
    int chosen = -1;
    struct rank best = {0};
    for (size_t i = 0; i < count; i++) {
        struct rank rank = rank_of(accept, offered[i]);
        if (rank.quality > 0 && rank_beats(rank, best)) {
            best = rank;
            chosen = (int)i;
        }
    }
    return chosen;
}

bool http_accepts_gzip(const struct http_request *request)
{
    return rank_of(http_header(request, "Accept-Encoding"), "gzip").quality > 0;
}

bool http_content_type_is(const struct http_request *request, const char *type)
{
    const char *header = http_header(request, "Content-Type");
    struct item item;
    return item_next(&header, &item) && item_is(&item, type);
}

bool http_reply_if_unchanged(struct http_request *request, const char *etag)
{
    http_reply_header(request, "ETag", etag);
    /* The quotes make a search exact, and it takes W/"x" for "x", as this header's comparison should. */
    const char *known = http_header(request, "If-None-Match"), *quoted = strchrnul(etag, '"');
    if (known == NULL || (strcmp(known, "*") != 0 && strstr(known, quoted) == NULL))
        return false;
    http_reply_empty(request, MHD_HTTP_NOT_MODIFIED);
    return true;
}
