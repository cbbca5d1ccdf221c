/* announce: a Eureka client for a service that has none. The heartbeat and the health check are supervised tasks;
 * the main thread waits for a signal. Like a daemon, it writes a log. */
#include "ctl.h"

#include <signal.h>
#include <unistd.h>

#include "health.h"
#include "muster/base/log.h"
#include "muster/schedule/supervisor.h"
#include "roster.h"
#include "service.h"

#define HEARTBEAT "heartbeat"
#define RETRY_INTERVAL SECONDS(3)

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

static void tell_in_log(const char *trouble)
{
    log_warn("%s", trouble);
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
    if (!announcer->ever_accepted && (rc == ERR_CONFLICT || rc == ERR_NOT_FOUND)) {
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
    enum err rc = ctl_health_check(announcer->probe, cancel, why);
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

/* Blocking a signal that is ignored would bring it back, and so defeat nohup. */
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
    ctl->servers.tell = tell_in_log;
    enum err rc = ctl_service_describe(ctl->call, &announcer.sent.instance, why);
    if (rc == ERR_OK && health_url != NULL)
        rc = ctl_health_open(health_url, &ctl->login, &announcer.probe, why);
    if (rc == ERR_OK)
        rc = run_until_signalled(&announcer, ctl, why);
    transport_free(announcer.probe);
    served_release(&announcer.sent);
    return rc;
}
