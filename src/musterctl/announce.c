/* announce: a Eureka client for a service that has none. The heartbeat and the health check are supervised tasks;
 * the main thread waits for a signal. Like a daemon, it writes a log. */
#include "commands.h"

#include <curl/curl.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <unictype.h>
#include <unistd.h>
#include <unistr.h>

#include "listing.h"
#include "muster/base/address.h"
#include "muster/base/log.h"
#include "muster/base/text.h"
#include "muster/config/flags.h"
#include "muster/schedule/supervisor.h"
#include "muster/wire/registration.h"

#define LEASE_HEARTBEATS 3
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

#define HEALTH_REPLY_MAX ((size_t)16 << 20)

#define HEARTBEAT "heartbeat"
#define RETRY_INTERVAL SECONDS(3)

/* ---- The instance, from the options ---- */

struct service_names {
    struct buf host, ip, id, home, health;
};

/* An invisible character, as from a script with Windows line ends, would make a name that nobody can find. */
static enum err check_visible(const char *option, const char *text, struct errmsg *why)
{
    ucs4_t c;
    for (const uint8_t *at = (const uint8_t *)text; at != NULL && (at = u8_next(&c, at)) != NULL;)
        if (uc_is_property_white_space(c) || uc_is_cntrl(c) || uc_is_general_category(c, UC_FORMAT))
            return err_set(why, ERR_INVALID, "--%s: '%.80s' holds a space or an invisible character (U+%04X)", option,
                           text, (unsigned)c);
    return ERR_OK;
}

static enum err check_options(const struct invocation *call, struct errmsg *why)
{
    const char *host = call->text[OPTION_HOST], *ip = call->text[OPTION_IP];
    if (call->number[OPTION_INTERVAL] % 1000 != 0)
        return err_set(why, ERR_INVALID, "--interval must be whole seconds, as Eureka counts it");
    if (ip != NULL && !address_parse(ip, &(struct in6_addr){0}))
        return err_set(why, ERR_INVALID, "--ip: '%.80s' is not an IPv4 or IPv6 address", ip);
    if (host != NULL && !address_parse(host, &(struct in6_addr){0}) && host[strspn(host, HOST_CHARACTERS)] != '\0')
        return err_set(why, ERR_INVALID, "--host takes a host's name or address alone, with no scheme, port or space");
    enum err rc = check_visible("app", call->text[OPTION_APP], why);
    if (rc == ERR_OK)
        rc = check_visible("id", call->text[OPTION_ID], why);
    struct pairs metadata = ctl_metadata(call);
    for (size_t i = 0; rc == ERR_OK && i < metadata.count; i++)
        rc = check_visible("metadata", metadata.items[i].name, why);
    return rc;
}

static void replace(struct buf *text, const char *by)
{
    if (by == NULL)
        return;
    buf_clear(text);
    buf_add_text(text, by);
}

/* Others must be able to call it, so it has the service's own host if it named this machine, and never a login. */
static void choose_health_url(struct service_names *names, const char *url)
{
    char *shown = transport_shown_url(url);
    struct buf host = {0};
    transport_add_host(&host, url);
    if (shown == NULL)
        names->health.failed = true;
    else if (text_starts_with(buf_text(&host), "127.") || strcasecmp(buf_text(&host), "localhost") == 0 ||
             strcmp(buf_text(&host), "[::1]") == 0) {
        buf_clear(&host);
        buf_add_host(&host, buf_text(&names->host));
        transport_add_url_with_host(&names->health, shown, buf_text(&host));
    } else
        buf_add_text(&names->health, shown);
    names->health.failed |= host.failed;
    buf_free(&host);
    free(shown);
}

static void choose_names(struct service_names *names, const struct invocation *call)
{
    const char *host = call->text[OPTION_HOST], *ip = call->text[OPTION_IP];
    int port = (int)call->number[OPTION_PORT];
    flag_default_host(&names->host, &names->ip);
    replace(&names->host, host != NULL ? host : ip);
    replace(&names->ip, ip == NULL && host != NULL && address_parse(host, &(struct in6_addr){0}) ? host : ip);
    buf_printf(&names->id, "%s:%s:%d", buf_text(&names->host), call->text[OPTION_APP], port);
    replace(&names->id, call->text[OPTION_ID]);
    buf_add_text(&names->home, call->text[OPTION_SECURE] != NULL ? "https://" : "http://");
    buf_add_host(&names->home, buf_text(&names->host));
    buf_printf(&names->home, ":%d/", port);
    if (call->text[OPTION_HEALTH] != NULL)
        choose_health_url(names, call->text[OPTION_HEALTH]);
}

static struct instance_fields describe(const struct invocation *call, const struct service_names *names)
{
    bool secure = call->text[OPTION_SECURE] != NULL;
    int32_t port = (int32_t)call->number[OPTION_PORT], interval_s = (int32_t)(call->number[OPTION_INTERVAL] / 1000);
    return (struct instance_fields){
        .text[INSTANCE_ID] = names->id.data,
        .text[INSTANCE_HOST_NAME] = names->host.data,
        .text[INSTANCE_IP_ADDRESS] = names->ip.data,
        .text[INSTANCE_HOME_PAGE_URL] = names->home.data,
        .text[INSTANCE_HEALTH_CHECK_URL] = names->health.data,
        .text[INSTANCE_SECURE_HEALTH_CHECK_URL] =
            ctl_url_is_secure(buf_text(&names->health)) ? names->health.data : NULL,
        .text[INSTANCE_VIP] = call->text[OPTION_APP],
        .text[INSTANCE_SECURE_VIP] = call->text[OPTION_APP],
        .port = {port, !secure},
        .secure_port = {secure ? port : 443, secure},
        .country_id = 1,
        .renewal_interval_s = interval_s,
        .duration_s = LEASE_HEARTBEATS * interval_s,
        .metadata = ctl_metadata(call),
    };
}

static enum err pack(const struct invocation *call, const struct service_names *names, struct instance **instance,
                     struct errmsg *why)
{
    if (names->host.failed || names->ip.failed || names->id.failed || names->home.failed || names->health.failed)
        return err_nomem(why);
    if (names->id.len > WIRE_NAME_MAX || strlen(call->text[OPTION_APP]) > WIRE_NAME_MAX)
        return err_set(why, ERR_INVALID, "--app or the id is longer than the limit of %d bytes", WIRE_NAME_MAX);
    char *app = text_upper(call->text[OPTION_APP]);
    struct key *key = app != NULL ? key_new(app, names->id.data) : NULL;
    struct instance_fields fields = describe(call, names);
    *instance = key != NULL ? instance_new(key, &fields) : NULL;
    key_unref(key);
    free(app);
    return *instance != NULL ? ERR_OK : err_nomem(why);
}

/* The caller owns `*instance`. */
static enum err make_instance(const struct invocation *call, struct instance **instance, struct errmsg *why)
{
    enum err rc = check_options(call, why);
    if (rc != ERR_OK)
        return rc;
    struct service_names names = {0};
    choose_names(&names, call);
    rc = pack(call, &names, instance, why);
    buf_free(&names.host);
    buf_free(&names.ip);
    buf_free(&names.id);
    buf_free(&names.home);
    buf_free(&names.health);
    return rc;
}

/* ---- The health check ---- */

static enum err open_probe(const char *url, const struct login *login, struct transport **probe, struct errmsg *why)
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

static enum err check_health(struct transport *probe, struct cancel *cancel, struct errmsg *why)
{
    struct call call = {.method = "GET", .path = "", .extra_header = "Accept: */*", .max_reply = HEALTH_REPLY_MAX};
    enum err rc = transport_call(probe, &call, cancel, why);
    if (rc == ERR_OK && call.status / 100 != 2)
        rc = err_set(why, ERR_CONFLICT, "it answered %ld", call.status);
    call_free(&call);
    return rc;
}

/* ---- The tasks ---- */

struct announcer {
    struct supervisor *supervisor;
    mono_ms interval;
    _Atomic enum status status; /* written by the health check */

    /* The health check's own. */
    struct transport *probe;
    bool checked;

    /* The heartbeat's own, and the main thread's once the supervisor has stopped. */
    struct servers *servers;
    struct served sent; /* the last registration that was tried */
    bool accepted;      /* that one */
    bool ever_accepted;
    bool maybe_listed; /* a registration may have arrived, even if its answer did not */
    enum err refusal;
    struct errmsg refusal_why;
};

static void warn_in_log(const char *message)
{
    log_warn("%s", message);
}

static enum err send_registration(struct announcer *announcer, struct cancel *cancel, struct errmsg *why)
{
    struct served *sent = &announcer->sent;
    wall_ms now = clock_now().wall;
    sent->status = announcer->status;
    sent->dirty = now > sent->dirty ? now : sent->dirty + 1;
    struct request request = ctl_registration_request(sent);
    request.cancel = cancel;
    enum err rc = ctl_ask(announcer->servers, &request, why);
    ctl_request_free(&request);
    announcer->accepted = rc == ERR_OK;
    announcer->ever_accepted |= rc == ERR_OK;
    announcer->maybe_listed |= rc == ERR_OK || rc == ERR_IO || rc == ERR_CANCELLED;
    if (rc == ERR_OK)
        log_info("registered %s of %s as %s at %s", sent->instance->key->id, sent->instance->key->app,
                 status_name(sent->status), ctl_current(announcer->servers)->url);
    return rc;
}

static struct request instance_request(const struct announcer *announcer, const char *method)
{
    struct request request = {.method = method, .expected = {404}};
    ctl_request_instance(&request, announcer->sent.instance->key->app, announcer->sent.instance->key->id);
    return request;
}

static enum err send_heartbeat(struct announcer *announcer, struct cancel *cancel, struct errmsg *why)
{
    struct request request = instance_request(announcer, "PUT");
    request.cancel = cancel;
    ctl_request_query(&request, "status", status_name(announcer->sent.status));
    ctl_request_number(&request, "lastDirtyTimestamp", announcer->sent.dirty);
    enum err rc = ctl_ask(announcer->servers, &request, why);
    bool forgotten = rc == ERR_OK && request.call.status == 404;
    ctl_request_free(&request);
    return forgotten ? send_registration(announcer, cancel, why) : rc;
}

/* A refusal of the very first registration is a mistake in the options, which trying again cannot mend. */
static enum err keep_registered(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    struct announcer *announcer = ctx;
    bool current = announcer->accepted && announcer->sent.status == announcer->status;
    enum err rc = (current ? send_heartbeat : send_registration)(announcer, cancel, why);
    if (!announcer->ever_accepted && rc == ERR_CONFLICT) {
        announcer->refusal = rc;
        announcer->refusal_why = *why;
        kill(getpid(), SIGTERM);
        return ERR_OK;
    }
    bool hurry = rc != ERR_OK && announcer->interval > RETRY_INTERVAL;
    supervisor_set_interval(announcer->supervisor, HEARTBEAT, hurry ? RETRY_INTERVAL : announcer->interval);
    return rc;
}

/* An unhealthy service is a result, and no failure of this task. */
static enum err follow_health(void *ctx, struct cancel *cancel, struct errmsg *why)
{
    struct announcer *announcer = ctx;
    enum err rc = check_health(announcer->probe, cancel, why);
    if (rc == ERR_CANCELLED)
        return rc;
    enum status old = announcer->status;
    enum status status = rc == ERR_OK ? STATUS_UP : old == STATUS_STARTING ? STATUS_STARTING : STATUS_DOWN;
    if (rc != ERR_OK && (status != old || !announcer->checked))
        log_warn("the health check fails: %s", why->text);
    announcer->checked = true;
    announcer->status = status;
    if (status != old)
        supervisor_trigger(announcer->supervisor, HEARTBEAT);
    return ERR_OK;
}

/* Each time-out lets the transport give up first, on every server, so that a silent one is passed over. */
static enum err start_tasks(struct announcer *announcer, const struct ctl *ctl, struct errmsg *why)
{
    mono_ms call = ctl->login.transport.connect_timeout + ctl->login.transport.read_timeout;
    struct supervised heartbeat = {HEARTBEAT, keep_registered, announcer, announcer->interval,
                                   .timeout = call * (mono_ms)(ctl->servers.count + 1)};
    struct supervised health = {"health", follow_health, announcer, ctl->call->number[OPTION_HEALTH_INTERVAL],
                                .timeout = 2 * call};
    announcer->supervisor = supervisor_new(&system_clock, 2);
    enum err rc =
        announcer->supervisor != NULL ? supervisor_add(announcer->supervisor, &heartbeat, why) : err_nomem(why);
    return rc == ERR_OK && announcer->probe != NULL ? supervisor_add(announcer->supervisor, &health, why) : rc;
}

static enum err send_cancellation(struct announcer *announcer, struct errmsg *why)
{
    struct request request = instance_request(announcer, "DELETE");
    enum err rc = ctl_ask(announcer->servers, &request, why);
    ctl_request_free(&request);
    if (rc == ERR_OK)
        log_info("cancelled the registration");
    else if (announcer->ever_accepted)
        return err_set(why, rc, "the instance stays listed until its lease ends: %s", why->text);
    return ERR_OK;
}

/* An ignored SIGHUP is left alone: sigwait would receive it, which defeats nohup. */
static sigset_t stop_signals(void)
{
    sigset_t signals;
    struct sigaction on_hangup;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

static enum err run_until_signalled(struct announcer *announcer, const struct ctl *ctl, struct errmsg *why)
{
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN); /* the reader of the log may go away */
    enum err rc = start_tasks(announcer, ctl, why);
    if (rc == ERR_OK)
        sigwait(&signals, &(int){0});
    supervisor_free(announcer->supervisor);
    if (rc == ERR_OK && announcer->refusal != ERR_OK && !announcer->ever_accepted)
        return err_set(why, announcer->refusal, "%s", announcer->refusal_why.text);
    return rc == ERR_OK && announcer->maybe_listed ? send_cancellation(announcer, why) : rc;
}

enum err ctl_announce(struct ctl *ctl, struct errmsg *why)
{
    const char *health_url = ctl->call->text[OPTION_HEALTH];
    struct announcer announcer = {.interval = ctl->call->number[OPTION_INTERVAL],
                                  .status = health_url != NULL ? STATUS_STARTING : STATUS_UP,
                                  .servers = &ctl->servers,
                                  .sent.override = STATUS_UNKNOWN};
    log_configure(LOG_LEVEL_INFO, ctl->json ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT);
    ctl->servers.warn = warn_in_log;
    enum err rc = make_instance(ctl->call, &announcer.sent.instance, why);
    if (rc == ERR_OK && health_url != NULL)
        rc = open_probe(health_url, &ctl->login, &announcer.probe, why);
    if (rc == ERR_OK && !log_start_writer()) /* a stderr that nobody reads must not stop the heartbeats */
        rc = err_set(why, ERR_NOMEM, "cannot start a thread");
    if (rc == ERR_OK)
        rc = run_until_signalled(&announcer, ctl, why);
    log_flush();
    transport_free(announcer.probe);
    served_release(&announcer.sent);
    return rc;
}
