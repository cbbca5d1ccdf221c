/* musterctl: the table of commands, and the way from a command line to an exit status. */
#include "commands.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

#include "complete.h"
#include "muster/base/version.h"
#include "output.h"

#define EXIT_USAGE 2
#define EXIT_OFFER_FILES 3 /* only from --complete */
#define WITH(name) OPTION_BIT(OPTION_##name)

#define CONFIRMED                                                                                                      \
    "Returns once every reachable node serves the change, and names the nodes that it\n"                               \
    "could not reach. Default Spring callers follow within 65 s."

static const struct command commands[] = {
    {"status", "", 0, 0, ctl_status, "show the whole cluster, and what needs attention",
     "Asks the nodes of --server and the first one's peers. Exits 1 if anything needs\n"
     "attention: a node, its disk or its guard, replication, a failing check, or an\n"
     "application with nothing UP.",
     .examples = "status\n--json status | jq -r '.problems[].kind'"},
    {"apps", "", 0, 0, ctl_apps, "list applications, with their counts by status", .examples = "apps"},
    {"instances", "[APP]", 0, 1, ctl_instances, "list instances",
     .examples = "instances orders\ninstances --status DOWN --metadata version=2.1\ninstances orders --column version",
     .options = WITH(STATUS) | WITH(ZONE) | WITH(METADATA) | WITH(SEARCH) | WITH(COLUMN)},
    {"show", "APP ID", 2, 2, ctl_show, "describe one instance", .examples = "show orders orders-1"},
    {"callers", "[APP]", 0, 1, ctl_callers, "list who fetches the registry, on all nodes",
     "With APP, only the callers that are sent that application.", .examples = "callers\ncallers orders"},
    {"checks", "[APP]", 0, 1, ctl_checks, "list health checks, and why they fail",
     .examples = "checks orders\nchecks --state failing", .options = WITH(STATE)},
    {"peers", "", 0, 0, ctl_peers, "list the node's peers, with state and lag", .examples = "peers"},
    {"tasks", "", 0, 0, ctl_tasks, "list the node's timed tasks", .examples = "tasks"},
    {"history", "[APP [ID]]", 0, 2, ctl_history, "tell who changed what, and why instances left",
     "The newest event comes first.", "history orders orders-1\nhistory --host web-7 --since 2h",
     .options = WITH(HOST) | WITH(ADDRESS) | WITH(BY) | WITH(SINCE) | WITH(UNTIL) | WITH(LIMIT),
     .once = WITH(HOST) | WITH(ADDRESS) | WITH(BY), .option_help[OPTION_HOST] = "only of instances on this host"},
    {"logins", "[USER]", 0, 1, ctl_logins, "list who uses each password, on all nodes",
     "While a password is being changed, it shows who still has the previous one.",
     .examples = "logins\nlogins orders"},
    {"watch", "[APP]", 0, 1, ctl_watch, "print changes as they happen",
     "Goes on through a restart or a fail-over, and says that changes may have been\n"
     "missed. With --json, each line is one event; such a gap has the type \"gap\".",
     .examples = "watch orders\n--json watch | jq -r .id", .streams = true},
    {"drain", "APP ID", 2, 2, ctl_drain, "take an instance out of service",
     "Overrides its status with OUT_OF_SERVICE, until `restore`.\n" CONFIRMED "\n\n"
     "With --until-safe it returns only when the instance can be stopped: every caller\n"
     "has had the change, and its cache has run out. --timeout then defaults to 3m.",
     "drain orders orders-1\ndrain orders orders-1 --until-safe && systemctl stop orders",
     .options = WITH(REASON) | WITH(UNTIL_SAFE) | WITH(TIMEOUT)},
    {"restore", "APP ID", 2, 2, ctl_restore, "put a drained instance back",
     "Removes its override, so that the status that it reports counts again.\n"
     "Exits 1 if it is still OUT_OF_SERVICE then.\n" CONFIRMED,
     "restore orders orders-1", .options = WITH(REASON) | WITH(TIMEOUT)},
    {"remove", "APP ID", 2, 2, ctl_remove, "cancel an instance's registration",
     "One that still runs registers again at its next heartbeat: drain that instead.\n" CONFIRMED,
     "remove orders orders-1", .options = WITH(REASON) | WITH(TIMEOUT)},
    {"metadata", "APP ID K=V...", 3, SIZE_MAX, ctl_set_metadata, "change an instance's metadata",
     "Other keys stay. The change lasts until the instance registers again.\n" CONFIRMED,
     "metadata orders orders-1 weight=5 owner=shop", .options = WITH(TIMEOUT), .takes_pairs = true},
    {"rule set", "NAME", 1, 1, ctl_rule_set, "drain all that match, or set their metadata",
     "The rule holds for instances that register later too, until `rule remove`. All\n"
     "conditions must hold. It replaces any rule of that name.\n" CONFIRMED "\n\n"
     "With --until-safe it returns only when every caller has had the change, and its\n"
     "cache has run out. --timeout then defaults to 3m.",
     "rule set zone-a --zone a --drain --for 2h --until-safe\n"
     "rule set canary --app orders --metadata version=2.4.1 --set weight=1",
     WITH(APP) | WITH(HOST) | WITH(IP) | WITH(ID) | WITH(ZONE) | WITH(METADATA) | WITH(DRAIN) | WITH(SET) |
         WITH(REASON) | WITH(FOR) | WITH(DRY_RUN) | WITH(FORCE) | WITH(UNTIL_SAFE) | WITH(TIMEOUT),
     .once = WITH(APP) | WITH(HOST) | WITH(IP) | WITH(ID) | WITH(ZONE),
     .option_help = {[OPTION_APP] = "only this application",
                     [OPTION_HOST] = "only on this host",
                     [OPTION_IP] = "only at this address",
                     [OPTION_ID] = "only with this id",
                     [OPTION_UNTIL_SAFE] = "wait until every caller has had the change"}},
    {"rule list", "", 0, 0, ctl_rule_list, "list the rules in force",
     "A disabled auto-scaling group is the rule asg:NAME.", .examples = "rule list"},
    {"rule remove", "RULE", 1, 1, ctl_rule_remove, "end a rule", CONFIRMED, "rule remove zone-a",
     WITH(REASON) | WITH(UNTIL_SAFE) | WITH(TIMEOUT),
     .option_help = {[OPTION_UNTIL_SAFE] = "wait until every caller has had the change"}},
    {"guard", "[release]", 0, 1, ctl_guard, "show the eviction guard, or end its hold",
     "The guard stops eviction while many leases are late at once. Release it when\n"
     "those instances are really gone. Each node has its own.",
     .examples = "guard\nguard release --all", .options = WITH(REASON) | WITH(ALL)},
    {"wait", "APP", 1, 1, ctl_wait, "wait until enough instances are UP",
     "For deploy scripts, in place of sleep. It outlasts a restart of the registry.\n"
     "An instance that has missed a heartbeat does not count. With --stable, one\n"
     "counts once this command has seen it UP and unchanged for that long, which is\n"
     "added to the default --timeout.",
     "wait orders --up 3 --timeout 2m\nwait orders --id orders-1 --metadata version=2.1 --stable 10s\nwait orders --up "
     "0",
     .options = WITH(ID) | WITH(METADATA) | WITH(UP) | WITH(STABLE) | WITH(TIMEOUT), .once = WITH(ID),
     .option_help =
         {[OPTION_ID] = "count only this instance", [OPTION_METADATA] = "count only those with this; may be repeated"}},
    {"announce", "", 0, 0, ctl_announce, "register a service that has no Eureka client",
     "Runs until SIGTERM, SIGINT or SIGHUP, and then cancels. Meanwhile it renews the\n"
     "lease, which lasts three intervals, and registers again if the registry forgets\n"
     "the instance. With --health, it is STARTING until the first check passes.",
     "announce --app search --port 9200 --health http://127.0.0.1:9200/\n"
     "announce --app cache --port 6379 --ip 10.0.0.7 --metadata zone=a",
     WITH(APP) | WITH(PORT) | WITH(SECURE) | WITH(HOST) | WITH(IP) | WITH(ID) | WITH(METADATA) | WITH(HEALTH) |
         WITH(HEALTH_INTERVAL) | WITH(INTERVAL),
     .required = WITH(APP) | WITH(PORT)},
    {"compare", "URL URL", 2, 2, ctl_compare, "list what two registries disagree on",
     "Either may be a Java server. Compares every field of every instance but the\n"
     "times, and exits 0 if they agree. A Java server's listing may be 30 s old.",
     "compare http://old:8761/eureka/ http://new:8761/eureka/\ncompare http://old:8761 http://new:8761 --retry-for 45s",
     .options = WITH(RETRY_FOR), .takes_urls = true},
    {"export", "", 0, 0, ctl_export, "print the registry as Eureka's JSON listing",
     "The server may be a Java server. A listing shows what rules and groups do, but\n"
     "does not keep them. --full does, with what each instance itself has said.",
     "export > registry.json\nexport --full > backup.json", .options = WITH(FULL)},
    {"import", "FILE", 1, 1, ctl_import, "register every instance of an export",
     "Keeps overrides, and the rules of `export --full`. A FILE of - is standard\n"
     "input. Exits 1 if an instance, override or rule could not be kept.\n"
     "An imported instance stays for one lease, unless its client renews it.",
     "import registry.json\n-s http://old:8761 export | musterctl -s http://new:8761 import -", .takes_file = true},
    {0},
};

static enum err run_command(const struct invocation *call, struct errmsg *why)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return err_set(why, ERR_NOMEM, "libcurl cannot start");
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
        ctl_print_help(call);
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

/* Scripts rely on these words. */
static const char *kind_of(enum err rc)
{
    switch (rc) {
    case ERR_INVALID:
        return "usage";
    case ERR_CONFLICT:
    case ERR_FULL:
    case ERR_TOO_LARGE:
        return "refused";
    case ERR_NOT_FOUND:
        return "not-found";
    case ERR_IO:
        return "unreachable";
    case ERR_TIMEOUT:
        return "timed-out";
    default:
        return "failed";
    }
}

/* Not from the parser, which stops at the first mistake. */
static bool asks_for_json(char **argv)
{
    while (*++argv != NULL && strcmp(*argv, "--") != 0)
        if (strcmp(*argv, "--json") == 0)
            return true;
    return false;
}

/* The output is one document, so a result that tells what is wrong, as compare's does, stands alone. */
static void print_error(enum err rc, const struct command *command, const struct errmsg *why)
{
    if (!ctl_has_printed_json() || (command != NULL && command->streams))
        ctl_print_json(json_pack("{ss ss}", "error", why->text, "kind", kind_of(rc)), NULL);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--complete") == 0)
        return ctl_complete(commands, argc - 1, argv + 1) ? EXIT_SUCCESS : EXIT_OFFER_FILES;
    struct invocation call;
    struct errmsg why;
    enum err rc = ctl_parse(commands, argc, argv, &call, &why);
    if (rc == ERR_OK)
        rc = run(&call, &why);
    if (rc == ERR_OK)
        rc = ctl_flush(&why);
    if (rc != ERR_OK)
        complain(rc, call.command, &why);
    if (rc != ERR_OK && asks_for_json(argv))
        print_error(rc, call.command, &why);
    ctl_invocation_release(&call);
    return rc == ERR_OK ? EXIT_SUCCESS : rc == ERR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}
