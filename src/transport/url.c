/* The parts of a service URL. */
#include "muster/transport/transport.h"

#include <curl/curl.h>
#include <strings.h>

/* Offsets into scheme://login@host:port/path#name. */
struct url_parts {
    int login, host, port, name;
};

static struct url_parts url_split(const char *url)
{
    const char *scheme_end = strstr(url, "://"), *login = scheme_end != NULL ? scheme_end + 3 : url;
    /* The last @ of all, so that even a password with a stray slash stays hidden. */
    const char *at = strrchr(login, '@'), *host = at != NULL ? at + 1 : login;
    const char *port = host + (*host == '[' ? strcspn(host, "]") : 0);
    port += strcspn(port, ":/#");
    return (struct url_parts){(int)(login - url), (int)(host - url), (int)(port - url),
                              (int)(strchrnul(port, '#') - url)};
}

void transport_add_escaped(struct buf *out, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    out->failed |= escaped == NULL;
    buf_add_text(out, escaped != NULL ? escaped : "");
    curl_free(escaped);
}

void transport_add_host(struct buf *out, const char *url)
{
    struct url_parts parts = url_split(url);
    buf_printf(out, "%.*s", parts.port - parts.host, url + parts.host);
}

void transport_add_url_with_host(struct buf *out, const char *url, const char *host)
{
    struct url_parts parts = url_split(url);
    buf_printf(out, "%.*s%s%.*s", parts.host, url, host, parts.name - parts.port, url + parts.port);
}

const char *transport_name_of(const char *url)
{
    const char *mark = url + url_split(url).name;
    return *mark == '#' ? mark + 1 : "";
}

static bool spans_equal(const char *a, int a_len, const char *b, int b_len)
{
    return a_len == b_len && strncasecmp(a, b, (size_t)a_len) == 0;
}

bool transport_same_server(const char *a, const char *b)
{
    struct url_parts in_a = url_split(a), in_b = url_split(b);
    return spans_equal(a, in_a.login, b, in_b.login) &&
           spans_equal(a + in_a.host, in_a.name - in_a.host, b + in_b.host, in_b.name - in_b.host);
}

char *transport_shown_url(const char *url)
{
    struct url_parts parts = url_split(url);
    struct buf shown = {0};
    buf_printf(&shown, "%.*s%.*s", parts.login, url, parts.name - parts.host, url + parts.host);
    return shown.data;
}
