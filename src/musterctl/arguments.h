/* arguments.h: the options, one parsed command line, and --help. For the main thread only. */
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
    OPTION_UNTIL_SAFE,
    OPTION_TIMEOUT,
    OPTION_RETRY_FOR,
    OPTION_COUNT
};

#define OPTION_BIT(id) (UINT64_C(1) << (id))
#define OPTIONS_COMMON (OPTION_BIT(OPTION_APP) - 1)
#define OPERANDS_MAX 2

#define PASSWORD_SOURCES "--password-file or $MUSTER_PASSWORD"
#define STATUS_NAMES "UP, DOWN, STARTING, OUT_OF_SERVICE or UNKNOWN"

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

/* Borrows from the arguments and the environment. */
struct invocation {
    const struct command *commands;     /* all of them */
    const struct command *command;      /* NULL only with --help or --version */
    const char *operands[OPERANDS_MAX]; /* NULL if absent */
    size_t operand_count;
    const char *text[OPTION_COUNT]; /* NULL if absent; "" for an option that takes nothing */
    int64_t number[OPTION_COUNT];   /* durations in milliseconds */
    struct buf pairs;               /* behind ctl_metadata; owns the names */
};

/* `commands` ends with {0}. Release `call` whatever the result. */
enum err ctl_parse(const struct command *commands, int argc, char **argv, struct invocation *call, struct errmsg *why);
void ctl_invocation_release(struct invocation *call);
struct pairs ctl_metadata(const struct invocation *call);

void ctl_print_help(const struct invocation *call); /* of its command, or else the overview */

/* Reads a file that an argument names. Appends at most `max` bytes, else ERR_TOO_LARGE. The path "-" is standard input.
 */
enum err ctl_read_file(const char *path, size_t max, struct buf *content, struct errmsg *why);
const char *ctl_file_name(const char *path); /* for messages */
