/* arguments.h: the commands, one parsed command line, and --help. For the main thread only. */
#pragma once
#include "muster/base/buf.h"
#include "muster/base/clock.h"
#include "muster/base/err.h"
#include "muster/registry/instance.h"
#include "options.h"

#define OPERANDS_MAX 2

struct ctl;

struct command {
    const char *name, *operands; /* a name may be two words, such as "rule set" */
    size_t min_operands, max_operands;
    enum err (*run)(struct ctl *ctl, struct errmsg *why);
    const char *summary, *details, *examples;
    uint64_t options, required;            /* beside the common ones */
    uint64_t once;                         /* conditions, of which a second would silently replace the first */
    bool takes_file;                       /* so its operand need not be UTF-8 */
    bool takes_urls;                       /* in place of --server */
    bool takes_pairs;                      /* from its last operand on; they count as --metadata */
    bool streams;                          /* with --json it prints many documents, so an error may follow them */
    const char *option_help[OPTION_COUNT]; /* in place of the option's usual words */
};

/* Borrows from the arguments and the environment. */
struct invocation {
    const struct command *commands;     /* all of them */
    const struct command *command;      /* NULL only with --help or --version */
    const char *first_word;             /* of a command with two, until the second comes */
    const char *operands[OPERANDS_MAX]; /* NULL if absent */
    size_t operand_count;
    uint64_t given, repeated;       /* the options that the command line has; and more than once */
    const char *text[OPTION_COUNT]; /* NULL if absent; "" for an option that takes nothing */
    int64_t number[OPTION_COUNT];   /* durations in milliseconds */
    struct buf pairs[OPTION_COUNT]; /* behind ctl_pairs; owns the names */
};

/* `commands` ends with {0}. Release `call` whatever the result. */
enum err ctl_parse(const struct command *commands, int argc, char **argv, struct invocation *call, struct errmsg *why);
/* As far as the words make sense, for completion. Only the common options get their defaults. */
void ctl_parse_unfinished(const struct command *commands, int argc, char **argv, struct invocation *call);
bool ctl_takes_option(const struct command *command, enum option_id id); /* `command` may be NULL */
void ctl_invocation_release(struct invocation *call);
struct pairs ctl_pairs(const struct invocation *call, enum option_id id); /* of an option that is repeated */

static inline struct pairs ctl_metadata(const struct invocation *call)
{
    return ctl_pairs(call, OPTION_METADATA);
}

void ctl_print_help(const struct invocation *call); /* of its command, or else the overview */
const char *ctl_option_help(const struct command *command, enum option_id id); /* `command` may be NULL */

/* Reads a file that an argument names. Appends at most `max` bytes, else ERR_TOO_LARGE. The path "-" is standard input.
 */
enum err ctl_read_file(const char *path, size_t max, struct buf *content, struct errmsg *why);
const char *ctl_file_name(const char *path); /* for messages */
