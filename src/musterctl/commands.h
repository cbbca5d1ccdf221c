/* commands.h: the tables of options and commands, which drive parsing and --help, and one parsed command line.
 * A command returns ERR_INVALID for wrong usage (exit 2) and any other error for "refused or not so" (exit 1). */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/err.h"
#include "muster/registry/instance.h"

enum option_id {
    OPTION_SERVER,
    OPTION_JSON,
    OPTION_USER,
    OPTION_PASSWORD_FILE,
    OPTION_CACERT,
    OPTION_TRUST_STORE,
    OPTION_TRUST_PASSWORD_FILE,
    OPTION_CERT,
    OPTION_KEY,
    OPTION_KEY_STORE,
    OPTION_KEY_PASSWORD_FILE,
    OPTION_REQUEST_TIMEOUT,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_APP, /* the first that only some commands take */
    OPTION_PORT,
    OPTION_SECURE,
    OPTION_HOST,
    OPTION_IP,
    OPTION_ID,
    OPTION_STATUS,
    OPTION_ZONE,
    OPTION_METADATA,
    OPTION_SEARCH,
    OPTION_HEALTH,
    OPTION_HEALTH_INTERVAL,
    OPTION_INTERVAL,
    OPTION_LIMIT,
    OPTION_UP,
    OPTION_TIMEOUT,
    OPTION_RETRY_FOR,
    OPTION_COUNT
};

#define OPTION_BIT(id) (UINT64_C(1) << (id))
#define OPTIONS_COMMON (OPTION_BIT(OPTION_APP) - 1)
#define OPERANDS_MAX 2

#define PASSWORD_SOURCES "--password-file or $MUSTER_PASSWORD"
#define STATUS_NAMES "UP, DOWN, STARTING, OUT_OF_SERVICE or UNKNOWN"

enum option_type { TAKES_NOTHING, TAKES_TEXT, TAKES_FILE, TAKES_NUMBER, TAKES_DURATION, TAKES_PAIR };

struct option_row {
    const char *name;
    char letter; /* or 0 */
    enum option_type type;
    const char *placeholder, *help;
    const char *variable; /* gives the value if the option is absent */
    const char *fallback;
    const char *low, *high; /* of a number or a duration */
};

struct ctl;

struct command {
    const char *name, *operands;
    size_t min_operands, max_operands;
    enum err (*run)(struct ctl *ctl, struct errmsg *why);
    const char *summary, *details, *examples;
    uint64_t options, required; /* beside the common ones */
    bool takes_file;            /* so its operand need not be UTF-8 */
    bool takes_urls;            /* in place of --server */
};

extern const struct option_row ctl_options[OPTION_COUNT];
extern const struct command ctl_commands[];
extern const size_t ctl_command_count;

/* Borrows from the arguments and the environment. */
struct invocation {
    const struct command *command;      /* NULL only with --help or --version */
    const char *operands[OPERANDS_MAX]; /* NULL if absent */
    size_t operand_count;
    const char *text[OPTION_COUNT]; /* NULL if absent; "" for an option that takes nothing */
    int64_t number[OPTION_COUNT];   /* durations in milliseconds */
    struct buf pairs;               /* behind ctl_metadata; owns the names */
};

/* Release `call` whatever the result. */
enum err ctl_parse(int argc, char **argv, struct invocation *call, struct errmsg *why);
void ctl_invocation_release(struct invocation *call);
struct pairs ctl_metadata(const struct invocation *call);

void ctl_print_help(const struct command *command); /* NULL: the overview */

enum err ctl_apps(struct ctl *ctl, struct errmsg *why);
enum err ctl_instances(struct ctl *ctl, struct errmsg *why);
enum err ctl_show(struct ctl *ctl, struct errmsg *why);
enum err ctl_peers(struct ctl *ctl, struct errmsg *why);
enum err ctl_tasks(struct ctl *ctl, struct errmsg *why);
enum err ctl_history(struct ctl *ctl, struct errmsg *why);
enum err ctl_guard(struct ctl *ctl, struct errmsg *why);
enum err ctl_watch(struct ctl *ctl, struct errmsg *why);
enum err ctl_wait(struct ctl *ctl, struct errmsg *why);
enum err ctl_drain(struct ctl *ctl, struct errmsg *why);
enum err ctl_restore(struct ctl *ctl, struct errmsg *why);
enum err ctl_remove(struct ctl *ctl, struct errmsg *why);
enum err ctl_announce(struct ctl *ctl, struct errmsg *why);
enum err ctl_compare(struct ctl *ctl, struct errmsg *why);
enum err ctl_export(struct ctl *ctl, struct errmsg *why);
enum err ctl_import(struct ctl *ctl, struct errmsg *why);
