/* Accept, and the other headers that hold lists. What is chosen must be named, and must stay the same in another letter
 * case and after an unrelated item. */
#include <ctype.h>

#include "../../src/http/state.h"
#include "fuzz.h"

static const char *const offered[] = {"application/xml", HTTP_JSON, "text/event-stream"};

/* As if each had come in several lines, so that libmicrohttpd is not asked. */
static struct http_request request_with(const char *list)
{
    static struct buf joined[KNOWN_HEADERS];
    return (struct http_request){
        .joined = joined, .headers = {[HEADER_ACCEPT] = list, [HEADER_ACCEPT_ENCODING] = list, [HEADER_COOKIE] = list}};
}

static void check_same_choice(const struct http_request *request, const char *list)
{
    struct http_request other = request_with(list);
    require(http_negotiate(request, offered, COUNT_OF(offered)) == http_negotiate(&other, offered, COUNT_OF(offered)));
    require(http_accepts_gzip(request) == http_accepts_gzip(&other));
}

static void check_list(const char *list)
{
    struct http_request request = request_with(list);
    bool has_wildcard = strchr(list, '*') != NULL;
    int chosen = http_negotiate(&request, offered, COUNT_OF(offered));
    require(chosen >= -1 && chosen < (int)COUNT_OF(offered));
    require(chosen < 0 || has_wildcard || strcasestr(list, offered[chosen]) != NULL);
    require(!http_accepts_gzip(&request) || has_wildcard || strcasestr(list, "gzip") != NULL);
    for (size_t i = 0; i < COUNT_OF(offered); i++)
        if (chosen < 0 || (size_t)chosen == i)
            require(http_negotiate(&request, &offered[i], 1) == (chosen < 0 ? -1 : 0));
    char cookie[8];
    require(!http_cookie(&request, "id", cookie, sizeof cookie) ||
            (strstr(list, "id=") != NULL && strstr(list, cookie) != NULL));

    struct buf other = {0};
    buf_printf(&other, "image/png;q=0.3, %s", list);
    check_same_choice(&request, other.data);
    buf_clear(&other);
    for (const char *at = list; *at != '\0'; at++)
        buf_add_char(&other, (char)toupper((unsigned char)*at));
    check_same_choice(&request, other.data);
    buf_free(&other);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    char *list = fuzz_text(bytes, len);
    if (*list != '\0')
        check_list(list);
    free(list);
    return 0;
}
