/* From the command line and the environment to an invocation. No message quotes a value that may hold a password. */
#include "commands.h"

#include <getopt.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "muster/config/flags.h"

#define FIRST_CODE 256 /* above every letter */
#define OPERAND 1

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

/* It would silently make another name. Numbers and URLs are trimmed instead. */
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
    const struct option_row *row = &ctl_options[id];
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
    for (size_t i = 0; i < ctl_command_count; i++)
        if (strcmp(word, ctl_commands[i].name) == 0)
            call->command = &ctl_commands[i];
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
        const struct option_row *row = &ctl_options[id];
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
        const struct option_row *row = &ctl_options[id];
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

static enum err settle_option(struct invocation *call, enum option_id id, struct errmsg *why)
{
    const struct option_row *row = &ctl_options[id];
    const struct command *command = call->command;
    bool allowed = ((command->options | OPTIONS_COMMON) & OPTION_BIT(id)) != 0;
    allowed &= id != OPTION_SERVER || !command->takes_urls;
    if (call->text[id] != NULL)
        return allowed ? ERR_OK : err_set(why, ERR_INVALID, "%s takes no --%s", command->name, row->name);
    if (command->required & OPTION_BIT(id))
        return err_set(why, ERR_INVALID, "%s needs --%s %s", command->name, row->name, row->placeholder);
    const char *inherited = row->variable != NULL ? getenv(row->variable) : NULL;
    const char *text = text_is_empty(inherited) ? row->fallback : inherited;
    return text != NULL ? take_value(call, id, text, why) : ERR_OK;
}

enum err ctl_parse(int argc, char **argv, struct invocation *call, struct errmsg *why)
{
    *call = (struct invocation){0};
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
        rc = settle_option(call, id, why);
    return rc;
}
