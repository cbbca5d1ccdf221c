#include "commands.h"

#include "muster/base/text.h"

const struct option_row ctl_options[OPTION_COUNT] = {
    [OPTION_SERVER] = {"server", 's', TAKES_TEXT, "URL[,URL]", "service URLs, tried in turn", "MUSTER_SERVER",
                       "http://127.0.0.1:8761/eureka/"},
    [OPTION_JSON] = {"json", 0, TAKES_NOTHING, NULL, "print JSON, for scripts"},
    [OPTION_USER] = {"user", 'u', TAKES_TEXT, "NAME", "log in as NAME", "MUSTER_USER"},
    [OPTION_PASSWORD_FILE] = {"password-file", 0, TAKES_FILE, "FILE", "holds the password; or set $MUSTER_PASSWORD"},
    [OPTION_CACERT] = {"cacert", 0, TAKES_FILE, "FILE", "authorities to trust, PEM", "MUSTER_CACERT"},
    [OPTION_TRUST_STORE] = {"trust-store", 0, TAKES_FILE, "FILE", "the same as PKCS#12", "MUSTER_TRUST_STORE"},
    [OPTION_TRUST_PASSWORD_FILE] = {"trust-password-file", 0, TAKES_FILE, "FILE",
                                    "for that store; or set $MUSTER_TRUST_PASSWORD"},
    [OPTION_CERT] = {"cert", 0, TAKES_FILE, "FILE", "client certificate, PEM", "MUSTER_CERT"},
    [OPTION_KEY] = {"key", 0, TAKES_FILE, "FILE", "its key, if not in the same file", "MUSTER_KEY"},
    [OPTION_KEY_STORE] = {"key-store", 0, TAKES_FILE, "FILE", "both as PKCS#12", "MUSTER_KEY_STORE"},
    [OPTION_KEY_PASSWORD_FILE] = {"key-password-file", 0, TAKES_FILE, "FILE",
                                  "for the key; or set $MUSTER_KEY_PASSWORD"},
    [OPTION_REQUEST_TIMEOUT] = {"request-timeout", 0, TAKES_DURATION, "TIME", "how long a server may be silent",
                                .fallback = "5s", .low = "100ms", .high = "4m"},
    [OPTION_HELP] = {"help", 'h', TAKES_NOTHING, NULL, "describe musterctl, or one command"},
    [OPTION_VERSION] = {"version", 0, TAKES_NOTHING, NULL, "print the version"},

    [OPTION_APP] = {"app", 0, TAKES_TEXT, "NAME", "the application, and its VIP"},
    [OPTION_PORT] = {"port", 0, TAKES_NUMBER, "PORT", "the service's port", .low = "1", .high = "65535"},
    [OPTION_SECURE] = {"secure", 0, TAKES_NOTHING, NULL, "the port speaks HTTPS"},
    [OPTION_HOST] = {"host", 0, TAKES_TEXT, "HOST", "its name (default: --ip, else this machine's)"},
    [OPTION_IP] = {"ip", 0, TAKES_TEXT, "IP", "its address (default: --host, or this machine's)"},
    [OPTION_ID] = {"id", 0, TAKES_TEXT, "ID", "the instance's id (default: HOST:NAME:PORT)"},
    [OPTION_STATUS] = {"status", 0, TAKES_TEXT, "STATUS", STATUS_NAMES},
    [OPTION_ZONE] = {"zone", 0, TAKES_TEXT, "ZONE", "only this zone"},
    [OPTION_METADATA] = {"metadata", 0, TAKES_PAIR, "KEY=VALUE", "with this metadata; may be repeated"},
    [OPTION_SEARCH] = {"search", 0, TAKES_TEXT, "TEXT", "only with TEXT in the id, host or metadata"},
    [OPTION_HEALTH] = {"health", 0, TAKES_TEXT, "URL", "report UP only while this answers 2xx"},
    [OPTION_HEALTH_INTERVAL] = {"health-interval", 0, TAKES_DURATION, "TIME", "between health checks", .fallback = "2s",
                                .low = "100ms", .high = "1h"},
    [OPTION_INTERVAL] = {"interval", 0, TAKES_DURATION, "TIME", "between heartbeats", .fallback = "30s", .low = "1s",
                         .high = "1h"},
    [OPTION_LIMIT] = {"limit", 0, TAKES_NUMBER, "N", "the newest N events", .fallback = "100", .low = "1",
                      .high = "1000000000"},
    [OPTION_UP] = {"up", 0, TAKES_NUMBER, "N", "at least N are UP; 0: none is", .fallback = "1", .low = "0",
                   .high = "1000000000"},
    [OPTION_TIMEOUT] = {"timeout", 0, TAKES_DURATION, "TIME", "give up after this long", .fallback = "60s", .low = "0s",
                        .high = "7d"},
    [OPTION_RETRY_FOR] = {"retry-for", 0, TAKES_DURATION, "TIME", "compare again until they agree", .fallback = "0s",
                          .low = "0s", .high = "7d"},
};

#define WITH(name) OPTION_BIT(OPTION_##name)

#define CONFIRMED                                                                                                      \
    "Returns once every reachable node serves the change, and names the nodes that it\n"                               \
    "could not reach. Clients see it at their next fetch."

const struct command ctl_commands[] = {
    {"apps", "", 0, 0, ctl_apps, "list applications, with their counts by status", .examples = "apps"},
    {"instances", "[APP]", 0, 1, ctl_instances, "list instances",
     .examples = "instances orders\ninstances --status DOWN --metadata version=2.1",
     .options = WITH(STATUS) | WITH(ZONE) | WITH(METADATA) | WITH(SEARCH)},
    {"show", "APP ID", 2, 2, ctl_show, "describe one instance", .examples = "show orders orders-1"},
    {"peers", "", 0, 0, ctl_peers, "list the node's peers, with state and lag", .examples = "peers"},
    {"tasks", "", 0, 0, ctl_tasks, "list the node's timed tasks", .examples = "tasks"},
    {"history", "[APP [ID]]", 0, 2, ctl_history, "tell who changed what, and why instances left",
     "The newest event comes first.", "history orders orders-1\nhistory --limit 20", .options = WITH(LIMIT)},
    {"watch", "[APP]", 0, 1, ctl_watch, "print changes as they happen",
     "Goes on through a restart or a fail-over, and says that changes may have been\n"
     "missed. With --json, each line is one event; such a gap has the type \"gap\".",
     .examples = "watch orders\n--json watch | jq -r .id"},
    {"drain", "APP ID", 2, 2, ctl_drain, "take an instance out of service",
     "Overrides its status with OUT_OF_SERVICE, until `restore`.\n" CONFIRMED, "drain orders orders-1",
     .options = WITH(TIMEOUT)},
    {"restore", "APP ID", 2, 2, ctl_restore, "put a drained instance back",
     "Removes its override, so that the status that it reports counts again.\n" CONFIRMED, "restore orders orders-1",
     .options = WITH(TIMEOUT)},
    {"remove", "APP ID", 2, 2, ctl_remove, "cancel an instance's registration",
     "One that still runs registers again at its next heartbeat: drain that instead.\n" CONFIRMED,
     "remove orders orders-1", .options = WITH(TIMEOUT)},
    {"guard", "[release]", 0, 1, ctl_guard, "show the eviction guard, or end its hold",
     "The guard stops eviction while many leases are late at once. Release it when\n"
     "those instances are really gone. Each node has its own.",
     .examples = "guard\nguard release"},
    {"wait", "APP", 1, 1, ctl_wait, "wait until enough instances are UP",
     "For deploy scripts, in place of sleep. It outlasts a restart of the registry.",
     "wait orders --up 3 --timeout 2m\nwait orders --up 0", .options = WITH(UP) | WITH(TIMEOUT)},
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
    {"export", "", 0, 0, ctl_export, "print the registry as Eureka's JSON listing", "The server may be a Java server.",
     .examples = "export > registry.json"},
    {"import", "FILE", 1, 1, ctl_import, "register every instance of an export",
     "Keeps overrides. A FILE of - is standard input. Exits 1 if any is skipped.\n"
     "An imported instance stays for one lease, unless its client renews it.",
     "import registry.json\n-s http://old:8761 export | musterctl -s http://new:8761 import -", .takes_file = true},
};

const size_t ctl_command_count = COUNT_OF(ctl_commands);
