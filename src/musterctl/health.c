#include "health.h"

#include <curl/curl.h>
#include <strings.h>

#include "server.h"

#define HEALTH_REPLY_MAX ((size_t)16 << 20)

enum err ctl_health_open(const char *url, const struct login *login, struct transport **probe, struct errmsg *why)
{
    CURLU *parsed = curl_url();
    bool valid = parsed != NULL && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 (strncasecmp(url, "http://", strlen("http://")) == 0 || ctl_url_is_secure(url));
    curl_url_cleanup(parsed);
    if (!valid)
        return err_set(why, ERR_INVALID, "--health is not a URL like http://127.0.0.1:8080/health");
    *probe = transport_new(url, &login->transport);
    return *probe != NULL ? ERR_OK : err_nomem(why);
}

enum err ctl_health_check(struct transport *probe, struct cancel *cancel, struct errmsg *why)
{
    struct call call = {.method = "GET", .path = "", .extra_header = "Accept: */*", .max_reply = HEALTH_REPLY_MAX};
    enum err rc = transport_call(probe, &call, cancel, why);
    if (rc == ERR_OK && call.status / 100 != 2)
        rc = err_set(why, ERR_CONFLICT, "it answered %ld", call.status);
    call_free(&call);
    return rc;
}
