#include "muster/transport/transport.h"

#include <curl/curl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#include "muster/base/text.h"
#include "muster/base/version.h"

#define DEFAULT_TIME_LIMIT MINUTES(5)
#define LOOK_UP_TIMEOUT SECONDS(30) /* the resolver waits 5 s for a dead name server, for each search domain */
#define CONNECT_TICK 50             /* libcurl 7.88 sets no timer for trying the next address of a name */
#define SLOWEST_BYTES_PER_MS 1

/* ---- Certificates ---- */

/* A connection keeps the certificates that it was made with, also after a reload. */
struct trust_version {
    atomic_uint refs;
    struct credentials *credentials;
};

struct transport_trust {
    pthread_mutex_t lock;
    struct trust_version *current;
};

static void trust_version_unref(struct trust_version *version)
{
    if (version == NULL || --version->refs > 0)
        return;
    credentials_free(version->credentials);
    free(version);
}

/* A new reference; NULL if nothing is loaded. */
static struct trust_version *trust_current(struct transport_trust *trust)
{
    if (trust == NULL)
        return NULL;
    pthread_mutex_lock(&trust->lock);
    struct trust_version *version = trust->current;
    if (version != NULL)
        version->refs++;
    pthread_mutex_unlock(&trust->lock);
    return version;
}

struct transport_trust *transport_trust_new(void)
{
    struct transport_trust *trust = calloc(1, sizeof *trust);
    if (trust != NULL)
        pthread_mutex_init(&trust->lock, NULL);
    return trust;
}

void transport_trust_free(struct transport_trust *trust)
{
    if (trust == NULL)
        return;
    trust_version_unref(trust->current);
    pthread_mutex_destroy(&trust->lock);
    free(trust);
}

enum err transport_trust_load(struct transport_trust *trust, const struct credential_files *files, struct errmsg *why)
{
    struct trust_version *fresh = calloc(1, sizeof *fresh);
    enum err rc = fresh != NULL ? credentials_load(files, &fresh->credentials, why) : err_nomem(why);
    if (rc != ERR_OK) {
        free(fresh);
        return rc;
    }
    fresh->refs = 1;
    pthread_mutex_lock(&trust->lock);
    struct trust_version *old = trust->current;
    trust->current = fresh;
    pthread_mutex_unlock(&trust->lock);
    trust_version_unref(old);
    return ERR_OK;
}

/* ---- A connection ---- */

struct transport {
    struct buf url;
    struct curl_slist *connect_to; /* NULL: the URL's host */
    struct transport_options options;
    struct trust_version *trusted;
    CURLM *multi; /* holds the connection; NULL until the first call */
    CURL *easy;
    char error[CURL_ERROR_SIZE];
};

enum call_phase { PHASE_LOOK_UP, PHASE_CONNECT, PHASE_EXCHANGE };

struct transfer {
    struct call *call;
    mono_ms read_timeout;
    bool too_large;
    enum call_phase phase;
    mono_ms phase_began;
    mono_ms read_deadline;
    curl_off_t sent, received;
};

/* libcurl is given the URL with the name, and told to connect to the address instead. */
static bool connect_by_name(struct transport *transport, const char *url, const char *name)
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
    if ((mark == NULL || connect_by_name(transport, url, mark + 1)) && !transport->url.failed)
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

static void enter_phase(struct transfer *transfer, enum call_phase phase)
{
    transfer->phase = phase;
    transfer->phase_began = clock_now().mono;
    transfer->read_deadline = transfer->phase_began + transfer->read_timeout;
}

static int on_look_up(void *resolver, void *reserved, void *transfer)
{
    (void)resolver, (void)reserved;
    enter_phase(transfer, PHASE_LOOK_UP);
    return 0;
}

static int on_socket(void *transfer, curl_socket_t socket, curlsocktype purpose)
{
    (void)socket, (void)purpose;
    enter_phase(transfer, PHASE_CONNECT);
    return CURL_SOCKOPT_OK;
}

static int on_connected(void *transfer, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    enter_phase(transfer, PHASE_EXCHANGE);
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
#if CURL_AT_LEAST_VERSION(7, 87, 0) /* before it, a call that is given up still waits for its name look-up */
           !curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L) &&
#endif
           !curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transport->connect_to) &&
           !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transport->error) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_reply) &&
           !curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_look_up) &&
           !curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket) &&
           !curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected) &&
           (transport->trusted == NULL || set_certificates(easy, transport->trusted->credentials));
}

static bool prepare_handles(struct transport *transport, bool new_connection)
{
    struct trust_version *current = trust_current(transport->options.trust);
    if (new_connection || current != transport->trusted)
        disconnect(transport);
    trust_version_unref(transport->trusted);
    transport->trusted = current;
    if (transport->easy != NULL || connect_handles(transport))
        return true;
    disconnect(transport);
    return false;
}

/* ---- A call ---- */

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
               !curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)transport->options.connect_timeout) &&
               !curl_easy_setopt(easy, CURLOPT_RESOLVER_START_DATA, transfer) &&
               !curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, transfer) &&
               !curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    buf_free(&url);
    return set;
}

/* libcurl counts the look-up as part of its connect time-out, so that is moved along while the look-up lasts. The
 * time-out stays libcurl's, since only libcurl can share it out among the addresses of a name. */
static void postpone_connect_timeout(struct transport *transport, const struct transfer *transfer)
{
    mono_ms timeout = clock_now().mono - transfer->phase_began + transport->options.connect_timeout;
    curl_easy_setopt(transport->easy, CURLOPT_CONNECTTIMEOUT_MS, (long)timeout);
}

/* Bytes in either direction buy time, up to one read time-out ahead, and the start of the reply buys all of it. So a
 * server that trickles runs out of time almost as soon as a silent one. */
static void extend_read_deadline(struct transport *transport, struct transfer *transfer, mono_ms now)
{
    curl_off_t sent = 0, received = 0;
    curl_easy_getinfo(transport->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    curl_easy_getinfo(transport->easy, CURLINFO_SIZE_DOWNLOAD_T, &received);
    mono_ms bought = MAX(0, sent - transfer->sent + received - transfer->received) / SLOWEST_BYTES_PER_MS;
    if (transfer->received == 0 && received > 0)
        bought = transfer->read_timeout;
    transfer->read_deadline = MIN(transfer->read_deadline + bought, now + transfer->read_timeout);
    transfer->sent = sent;
    transfer->received = received;
}

static mono_ms phase_deadline(const struct transfer *transfer, mono_ms now)
{
    if (transfer->phase == PHASE_CONNECT)
        return now + CONNECT_TICK;
    return transfer->phase == PHASE_LOOK_UP ? transfer->phase_began + LOOK_UP_TIMEOUT : transfer->read_deadline;
}

static enum err explain_timeout(const struct transfer *transfer, struct errmsg *why)
{
    if (transfer->phase == PHASE_LOOK_UP)
        return err_set(why, ERR_IO, "the name look-up timed out after %lld ms", (long long)LOOK_UP_TIMEOUT);
    if (transfer->received > 0)
        return err_set(why, ERR_TIMEOUT, "the reply stalled after %lld bytes", (long long)transfer->received);
    return err_set(why, ERR_TIMEOUT, "no answer within %lld ms", (long long)transfer->read_timeout);
}

static enum err read_outcome(struct transport *transport, struct transfer *transfer, struct errmsg *why)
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
    mono_ms limit = transfer->call->time_limit > 0 ? transfer->call->time_limit : DEFAULT_TIME_LIMIT;
    mono_ms end = clock_now().mono + limit;
    while (!cancel_requested(cancel)) {
        if (transfer->phase == PHASE_LOOK_UP)
            postpone_connect_timeout(transport, transfer);
        int running;
        CURLMcode code = curl_multi_perform(transport->multi, &running);
        if (code == CURLM_OK && running == 0)
            return read_outcome(transport, transfer, why);
        mono_ms now = clock_now().mono;
        if (transfer->phase == PHASE_EXCHANGE)
            extend_read_deadline(transport, transfer, now);
        if (now >= phase_deadline(transfer, now))
            return explain_timeout(transfer, why);
        if (now >= end)
            return err_set(why, ERR_TIMEOUT, "no whole answer within %lld ms", (long long)limit);
        int left = (int)MIN(MIN(phase_deadline(transfer, now), end) - now, INT_MAX);
        if (code != CURLM_OK || (code = curl_multi_poll(transport->multi, NULL, 0, left, NULL)) != CURLM_OK)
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
    struct transfer transfer = {
        .call = call, .read_timeout = MAX(transport->options.read_timeout, call->read_timeout), .phase = PHASE_CONNECT};
    struct curl_slist *headers = make_headers(call);
    enum err rc;
    call->status = 0;
    buf_clear(&call->reply);
    transport->error[0] = '\0';
    if (headers == NULL || !prepare_handles(transport, call->new_connection) ||
        !set_request(transport, &transfer, headers) ||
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
