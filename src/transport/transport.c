#include "trust.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/text.h"
#include "muster/base/version.h"

/* The read time-out measures silence, so a server that trickles bytes needs a bound of its own. */
#define LONGEST_CALL MINUTES(5)

struct transport {
    struct buf url;
    struct curl_slist *connect_to; /* NULL: the URL's host */
    struct transport_options options;
    struct trust_version *trusted;
    CURLM *multi; /* holds the connection; NULL until the first call */
    CURL *easy;
    char error[CURL_ERROR_SIZE];
};

struct transfer {
    struct call *call;
    bool too_large;
    curl_off_t moved;    /* bytes in both directions */
    mono_ms quiet_since; /* MONO_NEVER until the connection stands */
};

/* libcurl is given the URL with the name, and told to connect to the address instead. */
static bool aim_by_name(struct transport *transport, const char *url, const char *name)
{
    struct buf rule = {0};
    buf_add_text(&rule, "::");
    transport_add_host(&rule, url);
    buf_add_char(&rule, ':');
    transport->connect_to = rule.failed ? NULL : curl_slist_append(NULL, rule.data);
    buf_free(&rule);
    transport_add_url_with_host(&transport->url, url, name);
    return transport->connect_to != NULL;
}

struct transport *transport_new(const char *url, const struct transport_options *options)
{
    struct transport *transport = calloc(1, sizeof *transport);
    if (transport == NULL)
        return NULL;
    transport->options = *options;
    const char *mark = strchr(url, '#');
    if (mark == NULL)
        buf_add_text(&transport->url, url);
    if ((mark == NULL || aim_by_name(transport, url, mark + 1)) && !transport->url.failed)
        return transport;
    transport_free(transport);
    return NULL;
}

static void disconnect(struct transport *transport)
{
    curl_easy_cleanup(transport->easy);
    curl_multi_cleanup(transport->multi);
    transport->easy = transport->multi = NULL;
}

void transport_free(struct transport *transport)
{
    if (transport == NULL)
        return;
    disconnect(transport);
    trust_version_unref(transport->trusted);
    buf_free(&transport->url);
    curl_slist_free_all(transport->connect_to);
    free(transport);
}

/* libcurl's own size limit does not count what it has unzipped. */
static size_t take_reply(char *bytes, size_t size, size_t count, void *ctx)
{
    struct transfer *transfer = ctx;
    struct buf *reply = &transfer->call->reply;
    transfer->too_large = size * count > transfer->call->max_reply - reply->len;
    if (!transfer->too_large)
        buf_add(reply, bytes, size * count);
    return transfer->too_large || reply->failed ? 0 : size * count;
}

static int note_connected(void *ctx, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    ((struct transfer *)ctx)->quiet_since = clock_now().mono;
    return CURL_PREREQFUNC_OK;
}

static bool set_certificates(CURL *easy, const struct credentials *credentials)
{
    const char *authorities = credentials_path(credentials, CREDENTIAL_TRUST);
    return !curl_easy_setopt(easy, CURLOPT_SSLCERT, credentials_path(credentials, CREDENTIAL_CHAIN)) &&
           !curl_easy_setopt(easy, CURLOPT_SSLKEY, credentials_path(credentials, CREDENTIAL_KEY)) &&
           (authorities == NULL ||
            (!curl_easy_setopt(easy, CURLOPT_CAINFO, authorities) && !curl_easy_setopt(easy, CURLOPT_CAPATH, NULL)));
}

/* Without QUICK_EXIT, a call that has timed out or been cancelled still waits for its name look-up. With it, the
 * look-up's thread is left to end by itself. */
static bool connect_handles(struct transport *transport)
{
    CURL *easy = transport->easy = curl_easy_init();
    transport->multi = curl_multi_init();
    return easy != NULL && transport->multi != NULL && !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_PROXY, "") && !curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip") &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION) &&
           !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           !curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L) && /* a restarted pod has a new address */
           !curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)transport->options.connect_timeout) &&
           !curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)LONGEST_CALL) &&
           !curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transport->connect_to) &&
           !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transport->error) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_reply) &&
           !curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, note_connected) &&
           (transport->trusted == NULL || set_certificates(easy, transport->trusted->credentials));
}

static bool prepare_handles(struct transport *transport)
{
    struct trust_version *current = trust_current(transport->options.trust);
    if (current != transport->trusted)
        disconnect(transport);
    trust_version_unref(transport->trusted);
    transport->trusted = current;
    if (transport->easy != NULL || connect_handles(transport))
        return true;
    disconnect(transport);
    return false;
}

/* An empty Expect spares a large POST its wait for a 100. */
static struct curl_slist *make_headers(const struct call *call)
{
    const char *lines[] = {"Accept: application/json", "Content-Type: application/json",
                           "Expect:", "DiscoveryIdentity-Name: DefaultServer", call->extra_header};
    struct curl_slist *headers = NULL;
    for (size_t i = 0; i < COUNT_OF(lines) && lines[i] != NULL; i++) {
        struct curl_slist *longer = curl_slist_append(headers, lines[i]);
        if (longer == NULL) {
            curl_slist_free_all(headers);
            return NULL;
        }
        headers = longer;
    }
    return headers;
}

static bool set_request(struct transport *transport, struct transfer *transfer, struct curl_slist *headers)
{
    const struct call *call = transfer->call;
    CURL *easy = transport->easy;
    struct buf url = {0};
    buf_printf(&url, "%s%s", transport->url.data, call->path);
    bool set = !url.failed && !curl_easy_setopt(easy, CURLOPT_URL, url.data) &&
               !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers) &&
               !curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.len) &&
               !curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buf_text(&call->body)) &&
               (strcmp(call->method, "GET") != 0 || !curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L)) &&
               !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method) &&
               !curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer) &&
               !curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    buf_free(&url);
    return set;
}

/* How much longer the server may stay silent. */
static mono_ms time_left(struct transport *transport, struct transfer *transfer, mono_ms allowed)
{
    if (transfer->quiet_since == MONO_NEVER)
        return allowed;
    curl_off_t down = 0, up = 0;
    curl_easy_getinfo(transport->easy, CURLINFO_SIZE_DOWNLOAD_T, &down);
    curl_easy_getinfo(transport->easy, CURLINFO_SIZE_UPLOAD_T, &up);
    mono_ms now = clock_now().mono;
    if (down + up != transfer->moved)
        transfer->quiet_since = now;
    transfer->moved = down + up;
    return transfer->quiet_since + allowed - now;
}

static enum err judge(struct transport *transport, struct transfer *transfer, struct errmsg *why)
{
    int unread;
    const CURLMsg *message = curl_multi_info_read(transport->multi, &unread);
    CURLcode code = message != NULL ? message->data.result : CURLE_FAILED_INIT;
    if (transfer->too_large)
        return err_set(why, ERR_TOO_LARGE, "the reply is larger than %zu bytes", transfer->call->max_reply);
    if (transfer->call->reply.failed)
        return err_nomem(why);
    if (code != CURLE_OK)
        return err_set(why, ERR_IO, "%s", transport->error[0] != '\0' ? transport->error : curl_easy_strerror(code));
    curl_easy_getinfo(transport->easy, CURLINFO_RESPONSE_CODE, &transfer->call->status);
    return ERR_OK;
}

static enum err run(struct transport *transport, struct transfer *transfer, const struct cancel *cancel,
                    struct errmsg *why)
{
    mono_ms allowed = MAX(transport->options.read_timeout, transfer->call->read_timeout);
    while (!cancel_requested(cancel)) {
        int running;
        CURLMcode code = curl_multi_perform(transport->multi, &running);
        if (code == CURLM_OK && running == 0)
            return judge(transport, transfer, why);
        mono_ms left = time_left(transport, transfer, allowed);
        if (left <= 0)
            return err_set(why, ERR_TIMEOUT, "no answer within %lld ms", (long long)allowed);
        if (code != CURLM_OK || (code = curl_multi_poll(transport->multi, NULL, 0, (int)left, NULL)) != CURLM_OK)
            return err_set(why, ERR_IO, "%s", curl_multi_strerror(code));
    }
    return err_set(why, ERR_CANCELLED, "the call was cancelled");
}

static void wake(void *multi)
{
    curl_multi_wakeup(multi);
}

enum err transport_call(struct transport *transport, struct call *call, struct cancel *cancel, struct errmsg *why)
{
    struct transfer transfer = {.call = call, .quiet_since = MONO_NEVER};
    struct curl_slist *headers = make_headers(call);
    enum err rc;
    call->status = 0;
    buf_clear(&call->reply);
    transport->error[0] = '\0';
    if (headers == NULL || !prepare_handles(transport) || !set_request(transport, &transfer, headers) ||
        curl_multi_add_handle(transport->multi, transport->easy) != CURLM_OK) {
        rc = err_nomem(why);
    } else {
        cancel_set_waker(cancel, wake, transport->multi);
        rc = run(transport, &transfer, cancel, why);
        cancel_clear_waker(cancel);
        curl_multi_remove_handle(transport->multi, transport->easy);
    }
    curl_slist_free_all(headers);
    return rc;
}
