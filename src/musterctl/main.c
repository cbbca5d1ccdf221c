/* musterctl: from the command line to an exit status. */
#include "ctl.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/version.h"
#include "output.h"

#define EXIT_USAGE 2

static enum err run_command(const struct invocation *call, struct errmsg *why)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return err_set(why, ERR_IO, "libcurl cannot start");
    struct ctl ctl = {.call = call, .json = call->text[OPTION_JSON] != NULL};
    enum err rc = ctl_login_open(&ctl.login, call, why);
    if (rc == ERR_OK && !call->command->takes_urls)
        rc = ctl_servers_open(&ctl.servers, call->text[OPTION_SERVER], "--server (or $MUSTER_SERVER)", &ctl.login, why);
    for (size_t i = 0; i < ctl.servers.count; i++)
        ctl.servers.items[i].from_option = true;
    if (rc == ERR_OK)
        rc = call->command->run(&ctl, why);
    ctl_servers_close(&ctl.servers);
    ctl_login_close(&ctl.login);
    curl_global_cleanup();
    return rc;
}

static enum err run(const struct invocation *call, struct errmsg *why)
{
    if (call->text[OPTION_HELP] != NULL)
        ctl_print_help(call->command);
    else if (call->text[OPTION_VERSION] != NULL)
        puts("musterctl " MUSTER_VERSION);
    else
        return run_command(call, why);
    return ERR_OK;
}

static void complain(enum err rc, const struct command *command, const struct errmsg *why)
{
    ctl_note("%s", why->text);
    if (rc == ERR_INVALID)
        fprintf(stderr, "Try `musterctl %s%s--help`.\n", command != NULL ? command->name : "",
                command != NULL ? " " : "");
}

int main(int argc, char **argv)
{
    struct invocation call;
    struct errmsg why;
    enum err rc = ctl_parse(argc, argv, &call, &why);
    if (rc == ERR_OK)
        rc = run(&call, &why);
    if (rc == ERR_OK)
        rc = ctl_flush(&why);
    if (rc != ERR_OK)
        complain(rc, call.command, &why);
    ctl_invocation_release(&call);
    return rc == ERR_OK ? EXIT_SUCCESS : rc == ERR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}
