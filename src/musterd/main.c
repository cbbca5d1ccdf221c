/* musterd: the flags that print and exit, signals, and systemd. */
#include <curl/curl.h>
#include <inttypes.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "muster/base/log.h"
#include "muster/base/memory.h"
#include "muster/base/random.h"
#include "muster/config/modes.h"
#include "reload.h"

#define EXIT_BAD_SETTINGS 2

static struct settings *load_or_complain(const struct settings_input *input)
{
    struct settings *settings = NULL;
    struct errmsg why;
    if (settings_load(input, &settings, &why) != ERR_OK)
        log_error("%s", why.text);
    return settings;
}

static int print_config(const struct settings_input *input, struct buf *out)
{
    struct settings *settings = load_or_complain(input);
    if (settings == NULL)
        return EXIT_BAD_SETTINGS;
    mode_print_config(settings, out);
    settings_free(settings);
    return EXIT_SUCCESS;
}

static enum err verify_files(const struct settings *settings, struct errmsg *why)
{
    struct health health;
    enum err rc = health_load(&health, settings, why);
    health_release(&health);
    return rc == ERR_OK ? security_verify(settings, why) : rc;
}

static int print(enum run_mode mode, const struct settings_input *input)
{
    struct buf out = {0};
    int status = EXIT_SUCCESS;
    if (mode == MODE_HELP)
        mode_print_help(&out);
    else if (mode == MODE_VERSION)
        mode_print_version(&out);
    else if (mode == MODE_PRINT_REFERENCE)
        mode_print_reference(&out);
    else
        status = mode == MODE_CHECK_CONFIG ? mode_check_config(input, verify_files, &out) : print_config(input, &out);
    bool printed = !out.failed && fputs(buf_text(&out), stdout) != EOF && fflush(stdout) == 0;
    buf_free(&out);
    return printed ? status : EXIT_FAILURE;
}

static void reload(struct daemon *daemon)
{
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_micros());
    reload_settings(daemon);
    sd_notify(0, "READY=1");
}

/* Returns on SIGTERM or SIGINT. */
static void wait_for_stop(struct daemon *daemon, const sigset_t *signals)
{
    uint64_t watchdog_micros = 0;
    bool watched = sd_watchdog_enabled(0, &watchdog_micros) > 0;
    mono_ms watchdog = (mono_ms)(watchdog_micros / 1000), tick = watched ? watchdog / 3 + 1 : MINUTES(60);
    for (;;) {
        int signal = sigtimedwait(signals, NULL, &(struct timespec){tick / 1000, tick % 1000 * 1000000});
        if (signal == SIGTERM || signal == SIGINT)
            return;
        if (signal == SIGHUP)
            reload(daemon);
        if (watched && http_server_is_alive(daemon->serving.server, watchdog))
            sd_notify(0, "WATCHDOG=1");
    }
}

static int serve(const struct settings_input *input, const sigset_t *signals)
{
    struct settings *settings = load_or_complain(input);
    if (settings == NULL)
        return EXIT_BAD_SETTINGS;
    apply_log_settings(settings);

    struct daemon daemon;
    struct errmsg why;
    log_hold();
    enum err rc = daemon_start(&daemon, settings, *input, &why);
    log_release(rc == ERR_OK);
    if (rc == ERR_OK) {
        sd_notify(0, "READY=1");
        wait_for_stop(&daemon, signals);
        sd_notify(0, "STOPPING=1");
        log_info("stopping");
    } else {
        log_configure(LOG_LEVEL_ERROR, strcmp(settings->log_format, "json") == 0 ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT);
        log_error("%s", why.text);
    }
    daemon_stop(&daemon);
    return rc == ERR_OK ? EXIT_SUCCESS : rc == ERR_INVALID ? EXIT_BAD_SETTINGS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    struct settings_input input = {.argc = argc, .argv = argv, .env = environ, .seed = random_from_system()};
    enum run_mode mode = mode_from_arguments(argc, argv);
    if (mode != MODE_SERVE)
        return print(mode, &input);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is a full disk, not a reason to die */

    memory_tune();
    if (!log_start_writer()) {
        log_error("cannot start a thread");
        return EXIT_FAILURE;
    }
    json_object_seed(0);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        log_error("libcurl cannot start");
        return EXIT_FAILURE;
    }
    int status = serve(&input, &signals);
    curl_global_cleanup();
    return status;
}
