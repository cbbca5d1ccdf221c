/* No message here quotes a value that may hold a password. */
#include "arguments.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "muster/config/flags.h"

#define FIRST_CODE 256 /* above every letter */
#define OPERAND 1
#define UNTIL_SAFE_TIMEOUT "3m"

#define TEXT_COLUMN 30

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

static const struct option_row option_rows[OPTION_COUNT] = {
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
    [OPTION_UNTIL_SAFE] = {"until-safe", 0, TAKES_NOTHING, NULL, "wait until no caller can still pick it"},
    [OPTION_TIMEOUT] = {"timeout", 0, TAKES_DURATION, "TIME", "give up after this long", .fallback = "60s", .low = "0s",
                        .high = "7d"},
    [OPTION_RETRY_FOR] = {"retry-for", 0, TAKES_DURATION, "TIME", "compare again until they agree", .fallback = "0s",
                          .low = "0s", .high = "7d"},
};

/* ---- Parsing ---- */

struct pairs ctl_metadata(const struct invocation *call)
{
    return (struct pairs){(const struct pair *)call->pairs.data, call->pairs.len / sizeof(struct pair)};
}

void ctl_invocation_release(struct invocation *call)
{
    struct pairs pairs = ctl_metadata(call);
    for (size_t i = 0; i < pairs.count; i++)
        free((char *)pairs.items[i].name);
    buf_free(&call->pairs);
}

/* A carriage return would become part of a name, unseen. Numbers and URLs are trimmed instead. */
static enum err check_line_end(const char *text, struct errmsg *why)
{
    if (text[strlen(text) - 1] != '\r')
        return ERR_OK;
    return err_set(why, ERR_INVALID, "an argument ends in a carriage return; save the script with Unix line ends");
}

static enum err take_pair(struct invocation *call, const char *text, struct errmsg *why)
{
    const char *equals = strchr(text, '=');
    if (equals == NULL || equals == text)
        return err_set(why, ERR_INVALID, "--metadata takes KEY=VALUE");
    enum err rc = check_line_end(text, why);
    if (rc != ERR_OK)
        return rc;
    char *name = strndup(text, (size_t)(equals - text));
    if (name == NULL || !buf_reserve(&call->pairs, sizeof(struct pair)))
        rc = err_nomem(why);
    else if (pairs_find(ctl_metadata(call), name) != NULL)
        rc = err_set(why, ERR_INVALID, "--metadata names '%s' twice", name);
    if (rc == ERR_OK)
        buf_add(&call->pairs, &(struct pair){name, equals + 1}, sizeof(struct pair));
    else
        free(name);
    return rc; /* NOLINT(clang-analyzer-unix.Malloc): `pairs` owns the name */
}

static enum err take_value(struct invocation *call, enum option_id id, const char *text, struct errmsg *why)
{
    const struct option_row *row = &option_rows[id];
    call->text[id] = text;
    if (row->type != TAKES_NOTHING && *text == '\0')
        return err_set(why, ERR_INVALID, "--%s is empty", row->name);
    if (row->type != TAKES_FILE && !text_is_utf8(text, strlen(text)))
        return err_set(why, ERR_INVALID, "--%s is not UTF-8", row->name);
    if (row->type == TAKES_PAIR)
        return take_pair(call, text, why);
    if (row->type != TAKES_NUMBER && row->type != TAKES_DURATION)
        return ERR_OK;
    struct flag_range range = {row->type == TAKES_DURATION, row->low, row->high};
    enum err rc = flag_read_number(text, range, &call->number[id], why);
    return rc == ERR_INVALID ? err_set(why, rc, "--%s: '%.40s' %s", row->name, text, why->text) : rc;
}

static enum err take_command(struct invocation *call, const char *word, struct errmsg *why)
{
    if (strcmp(word, "help") == 0)
        return take_value(call, OPTION_HELP, "", why);
    for (const struct command *each = call->commands; each->name != NULL; each++)
        if (strcmp(word, each->name) == 0)
            call->command = each;
    if (call->command != NULL)
        return ERR_OK;
    if (strchr(word, ':') != NULL)
        return err_set(why, ERR_INVALID, "a URL is no command: put --server before it");
    return err_set(why, ERR_INVALID, "there is no command '%.40s'", word);
}

static enum err take_operand(struct invocation *call, const char *word, struct errmsg *why)
{
    if (call->command == NULL)
        return take_command(call, word, why);
    if (*word == '\0' || (!call->command->takes_file && !text_is_utf8(word, strlen(word))))
        return err_set(why, ERR_INVALID, "an argument of %s is %s", call->command->name, *word ? "not UTF-8" : "empty");
    if (call->operand_count < OPERANDS_MAX)
        call->operands[call->operand_count] = word;
    call->operand_count++;
    return call->command->takes_urls ? ERR_OK : check_line_end(word, why);
}

/* getopt_long takes any prefix, which would make --password=SECRET the name of a file, and quote it in a message. */
static bool is_spelt_out(const char *word, const struct option_row *row)
{
    return !text_starts_with(word, "--") || strcspn(word + 2, "=") == strlen(row->name);
}

static enum err refuse_option(const char *word, struct errmsg *why)
{
    bool secret = text_starts_with(word, "--password") || text_starts_with(word, "-p");
    return err_set(why, ERR_INVALID, "there is no option %.*s%s", word[1] == '-' ? (int)strcspn(word, "=") : 2, word,
                   secret ? "; a password goes into " PASSWORD_SOURCES ", where ps cannot show it" : "");
}

static enum err take_option(struct invocation *call, int code, const char *word, struct errmsg *why)
{
    int wanted = code == ':' || code == '?' ? optopt : code;
    for (enum option_id id = 0; id < OPTION_COUNT && wanted != 0; id++) {
        const struct option_row *row = &option_rows[id];
        if ((wanted != FIRST_CODE + (int)id && wanted != row->letter) || !is_spelt_out(word, row))
            continue;
        if (code == ':')
            return err_set(why, ERR_INVALID, "--%s needs %s", row->name, row->placeholder);
        if (code == '?')
            return err_set(why, ERR_INVALID, "--%s takes no value", row->name);
        return take_value(call, id, optarg != NULL ? optarg : "", why);
    }
    return refuse_option(word, why);
}

struct syntax {
    struct option names[OPTION_COUNT + 1];
    char letters[3 + 2 * OPTION_COUNT];
};

static struct syntax describe_syntax(void)
{
    struct syntax syntax = {.letters = "-:"}; /* operands in their place, and no messages from getopt */
    char *end = strchr(syntax.letters, '\0');
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_row *row = &option_rows[id];
        bool valued = row->type != TAKES_NOTHING;
        syntax.names[id] = (struct option){row->name, valued, NULL, FIRST_CODE + (int)id};
        if (row->letter != '\0')
            *end++ = row->letter;
        if (row->letter != '\0' && valued)
            *end++ = ':';
    }
    return syntax;
}

static enum err take_words(int argc, char **argv, struct invocation *call, struct errmsg *why)
{
    struct syntax syntax = describe_syntax();
    enum err rc = ERR_OK;
    optind = 0;
    for (int at = 1, code; rc == ERR_OK && (code = getopt_long(argc, argv, syntax.letters, syntax.names, NULL)) != -1;
         at = optind)
        rc = code == OPERAND ? take_operand(call, optarg, why) : take_option(call, code, argv[at], why);
    while (rc == ERR_OK && optind < argc)
        rc = take_operand(call, argv[optind++], why);
    return rc;
}

static enum err check_or_default(struct invocation *call, enum option_id id, struct errmsg *why)
{
    const struct option_row *row = &option_rows[id];
    const struct command *command = call->command;
    bool allowed = ((command->options | OPTIONS_COMMON) & OPTION_BIT(id)) != 0;
    allowed &= id != OPTION_SERVER || !command->takes_urls;
    if (call->text[id] != NULL)
        return allowed ? ERR_OK : err_set(why, ERR_INVALID, "%s takes no --%s", command->name, row->name);
    if (command->required & OPTION_BIT(id))
        return err_set(why, ERR_INVALID, "%s needs --%s %s", command->name, row->name, row->placeholder);
    const char *inherited = row->variable != NULL ? getenv(row->variable) : NULL;
    const char *text = text_is_empty(inherited) ? row->fallback : inherited;
    if (id == OPTION_TIMEOUT && call->text[OPTION_UNTIL_SAFE] != NULL)
        text = UNTIL_SAFE_TIMEOUT;
    return text != NULL ? take_value(call, id, text, why) : ERR_OK;
}

enum err ctl_parse(const struct command *commands, int argc, char **argv, struct invocation *call, struct errmsg *why)
{
    *call = (struct invocation){.commands = commands};
    enum err rc = take_words(argc, argv, call, why);
    if (rc != ERR_OK || call->text[OPTION_HELP] != NULL || call->text[OPTION_VERSION] != NULL)
        return rc;
    const struct command *command = call->command;
    if (command == NULL)
        return err_set(why, ERR_INVALID, "a command is missing");
    if (call->operand_count < command->min_operands || call->operand_count > command->max_operands)
        return err_set(why, ERR_INVALID, "%s takes %s", command->name,
                       command->max_operands > 0 ? command->operands : "no arguments");
    for (enum option_id id = 0; rc == ERR_OK && id < OPTION_COUNT; id++)
        rc = check_or_default(call, id, why);
    return rc;
}

/* ---- Files ---- */

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *ctl_file_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

static enum err read_stream(FILE *stream, const char *name, size_t max, struct buf *content, struct errmsg *why)
{
    char piece[BUFSIZ];
    while (!feof(stream) && !ferror(stream) && !content->failed && content->len <= max)
        buf_add(content, piece, fread(piece, 1, sizeof piece, stream));
    if (ferror(stream))
        return err_errno(why, "cannot read %s", name);
    if (content->len > max)
        return err_set(why, ERR_TOO_LARGE, "%s is larger than the limit of %zu bytes", name, max);
    return content->failed ? err_nomem(why) : ERR_OK;
}

enum err ctl_read_file(const char *path, size_t max, struct buf *content, struct errmsg *why)
{
    if (is_standard_input(path))
        return read_stream(stdin, ctl_file_name(path), max, content, why);
    FILE *stream = fopen(path, "rbe");
    if (stream == NULL)
        return err_errno(why, "cannot read %s", path);
    enum err rc = read_stream(stream, path, max, content, why);
    fclose(stream);
    return rc;
}

/* ---- Help ---- */

static void print_description(int used, const char *text)
{
    printf("%*s%s", used < TEXT_COLUMN ? TEXT_COLUMN - used : 1, "", text);
}

static void print_option(const struct option_row *row)
{
    int used = row->letter != '\0' ? printf("  -%c, --%s", row->letter, row->name) : printf("  --%s", row->name);
    if (row->placeholder != NULL)
        used += printf(" %s", row->placeholder);
    print_description(used, row->help);
    if (row->variable != NULL && row->fallback != NULL)
        printf(" ($%s)\n%*s(default: %s)", row->variable, TEXT_COLUMN, "", row->fallback);
    else if (row->variable != NULL)
        printf(" ($%s)", row->variable);
    else if (row->fallback != NULL)
        printf(" (default: %s)", row->fallback);
    putchar('\n');
}

static void print_options(uint64_t options)
{
    if (options != 0)
        puts("\nOptions:");
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (options & OPTION_BIT(id))
            print_option(&option_rows[id]);
}

static void print_examples(const char *lines)
{
    puts("\nExamples:");
    while (*lines != '\0') {
        size_t len = strcspn(lines, "\n");
        printf("  musterctl %.*s\n", (int)len, lines);
        lines += len + (lines[len] != '\0');
    }
}

static void print_overview(const struct command *commands)
{
    puts("Usage: musterctl [OPTION]... COMMAND [ARGUMENT]...\nShows and steers a Muster registry.\n\nCommands:");
    for (const struct command *each = commands; each->name != NULL; each++) {
        print_description(printf("  %s %s", each->name, each->operands), each->summary);
        putchar('\n');
    }
    print_options(OPTIONS_COMMON);
    print_examples("--server http://registry:8761/eureka/ apps\ndrain orders orders-1\nwait orders --up 3");
    puts("\nA TIME is 500ms, 30s or 15m. `musterctl COMMAND --help` describes a command.\n"
         "Exit status: 0 done, 1 refused or not so, 2 wrong usage.");
}

static void print_command(const struct command *command)
{
    printf("Usage: musterctl [OPTION]... %s%s%s", command->name, *command->operands ? " " : "", command->operands);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (command->required & OPTION_BIT(id))
            printf(" --%s %s", option_rows[id].name, option_rows[id].placeholder);
    printf("\n%c%s.\n", toupper(*command->summary), command->summary + 1);
    if (command->details != NULL)
        printf("\n%s\n", command->details);
    print_options(command->options);
    print_examples(command->examples);
    puts("\n`musterctl --help` lists the options that every command takes.");
}

void ctl_print_help(const struct invocation *call)
{
    if (call->command != NULL)
        print_command(call->command);
    else
        print_overview(call->commands);
}
