/* No message here quotes a value that may hold a password. */
#include "arguments.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/base/text.h"
#include "muster/config/flags.h"
#include "output.h"

#define FIRST_CODE 256 /* above every letter */
#define OPERAND 1
#define UNTIL_SAFE_TIMEOUT "3m"

/* ---- Parsing ---- */

struct pairs ctl_pairs(const struct invocation *call, enum option_id id)
{
    return (struct pairs){(const struct pair *)call->pairs[id].data, call->pairs[id].len / sizeof(struct pair)};
}

void ctl_invocation_release(struct invocation *call)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        struct pairs pairs = ctl_pairs(call, id);
        for (size_t i = 0; i < pairs.count; i++)
            free((char *)pairs.items[i].name);
        buf_free(&call->pairs[id]);
    }
}

/* A carriage return would become part of a name, unseen. Numbers and URLs are trimmed instead. */
static enum err check_line_end(const char *text, struct errmsg *why)
{
    if (text[strlen(text) - 1] != '\r')
        return ERR_OK;
    return err_set(why, ERR_INVALID, "an argument ends in a carriage return; save the script with Unix line ends");
}

/* The name is `text` up to `end`. */
static enum err add_pair(struct invocation *call, enum option_id id, const char *text, const char *end,
                         struct errmsg *why)
{
    enum err rc = check_line_end(text, why);
    if (rc != ERR_OK)
        return rc;
    char *name = strndup(text, (size_t)(end - text));
    if (name == NULL || !buf_reserve(&call->pairs[id], sizeof(struct pair)))
        rc = err_nomem(why);
    else if (pairs_find(ctl_pairs(call, id), name) != NULL)
        rc = err_set(why, ERR_INVALID, "%s%s names '%s' twice", call->text[id] != NULL ? "--" : "",
                     ctl_options[id].name, name);
    if (rc == ERR_OK)
        buf_add(&call->pairs[id], &(struct pair){name, end + (*end != '\0')}, sizeof(struct pair));
    else
        free(name);
    return rc; /* NOLINT(clang-analyzer-unix.Malloc): `pairs` owns the name */
}

static enum err take_pair(struct invocation *call, enum option_id id, const char *text, struct errmsg *why)
{
    const char *equals = strchr(text, '=');
    if (equals == NULL || equals == text)
        return err_set(why, ERR_INVALID, "%s%s takes KEY=VALUE", call->text[id] != NULL ? "--" : "",
                       ctl_options[id].name);
    return add_pair(call, id, text, equals, why);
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
        return take_pair(call, id, text, why);
    if (row->type == TAKES_NAME)
        return add_pair(call, id, text, strchr(text, '\0'), why);
    if (row->type != TAKES_NUMBER && row->type != TAKES_DURATION)
        return ERR_OK;
    struct flag_range range = {row->type == TAKES_DURATION, row->low, row->high};
    enum err rc = flag_read_number(text, range, &call->number[id], why);
    if (rc != ERR_INVALID)
        return rc;
    bool bare = range.duration && text[strspn(text, "0123456789")] == '\0';
    return err_set(why, rc, "--%s: '%.40s' %s%s", row->name, text, why->text,
                   bare ? "; a bare number is milliseconds" : "");
}

/* The second word of the command's name, if `first` is its first; else NULL. */
static const char *word_after(const struct command *command, const char *first)
{
    return text_starts_with(command->name, first) && command->name[strlen(first)] == ' '
               ? command->name + strlen(first) + 1
               : NULL;
}

static enum err ask_for_second_word(const struct invocation *call, struct errmsg *why)
{
    const char *separator = ": ", *second;
    err_write(why, "%s takes one of", call->first_word);
    for (const struct command *each = call->commands; each->name != NULL; each++) {
        if ((second = word_after(each, call->first_word)) != NULL) {
            err_write(why, "%s%s%s", why->text, separator, second);
            separator = ", ";
        }
    }
    return ERR_INVALID;
}

static enum err take_command(struct invocation *call, const char *word, struct errmsg *why)
{
    const char *first = call->first_word;
    if (strcmp(word, "help") == 0)
        return take_value(call, OPTION_HELP, "", why);
    for (const struct command *each = call->commands; each->name != NULL; each++) {
        const char *rest = first != NULL ? word_after(each, first) : each->name;
        if (rest != NULL && strcmp(word, rest) == 0)
            call->command = each;
        else if (first == NULL && word_after(each, word) != NULL)
            call->first_word = word;
    }
    if (call->command != NULL || call->first_word != first)
        return ERR_OK;
    if (first != NULL)
        return ask_for_second_word(call, why);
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
    if (call->command->takes_pairs && call->operand_count >= call->command->min_operands)
        return take_pair(call, OPTION_METADATA, word, why);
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
        call->repeated |= call->given & OPTION_BIT(id);
        call->given |= OPTION_BIT(id);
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

bool ctl_takes_option(const struct command *command, enum option_id id)
{
    if (command == NULL)
        return (OPTIONS_COMMON & OPTION_BIT(id)) != 0;
    return ((command->options | OPTIONS_COMMON) & OPTION_BIT(id)) != 0 && (id != OPTION_SERVER || !command->takes_urls);
}

static enum err take_default(struct invocation *call, enum option_id id, struct errmsg *why)
{
    const struct option_row *row = &ctl_options[id];
    const char *inherited = row->variable != NULL ? getenv(row->variable) : NULL;
    const char *text = text_is_empty(inherited) ? row->fallback : inherited;
    if (id == OPTION_TIMEOUT && call->text[OPTION_UNTIL_SAFE] != NULL)
        text = UNTIL_SAFE_TIMEOUT;
    return text != NULL ? take_value(call, id, text, why) : ERR_OK;
}

static enum err check_or_default(struct invocation *call, enum option_id id, struct errmsg *why)
{
    const struct option_row *row = &ctl_options[id];
    const struct command *command = call->command;
    if (command->once & call->repeated & OPTION_BIT(id))
        return err_set(why, ERR_INVALID, "%s takes --%s only once", command->name, row->name);
    if (call->text[id] != NULL)
        return ctl_takes_option(command, id) ? ERR_OK
                                             : err_set(why, ERR_INVALID, "%s takes no --%s", command->name, row->name);
    if (command->required & OPTION_BIT(id))
        return err_set(why, ERR_INVALID, "%s needs --%s %s", command->name, row->name, row->placeholder);
    return take_default(call, id, why);
}

static void warn_of_bare_number(const struct invocation *call, enum option_id id)
{
    long long time = call->number[id];
    if (ctl_options[id].type == TAKES_DURATION && time != 0 && strpbrk(call->text[id], "dhmsDHMS") == NULL)
        ctl_note("--%s %lld means %lld milliseconds; write %llds for seconds, or %lldms", ctl_options[id].name, time,
                 time, time, time);
}

enum err ctl_parse(const struct command *commands, int argc, char **argv, struct invocation *call, struct errmsg *why)
{
    *call = (struct invocation){.commands = commands};
    enum err rc = take_words(argc, argv, call, why);
    if (rc != ERR_OK || call->text[OPTION_HELP] != NULL || call->text[OPTION_VERSION] != NULL)
        return rc;
    const struct command *command = call->command;
    if (command == NULL)
        return call->first_word != NULL ? ask_for_second_word(call, why)
                                        : err_set(why, ERR_INVALID, "a command is missing");
    if (call->operand_count < command->min_operands || call->operand_count > command->max_operands)
        return err_set(why, ERR_INVALID, "%s takes %s", command->name,
                       command->max_operands > 0 ? command->operands : "no arguments");
    for (enum option_id id = 0; rc == ERR_OK && id < OPTION_COUNT; id++)
        rc = check_or_default(call, id, why);
    for (enum option_id id = 0; rc == ERR_OK && id < OPTION_COUNT; id++)
        warn_of_bare_number(call, id);
    return rc;
}

void ctl_parse_unfinished(const struct command *commands, int argc, char **argv, struct invocation *call)
{
    struct errmsg ignored;
    *call = (struct invocation){.commands = commands};
    take_words(argc, argv, call, &ignored);
    for (enum option_id id = 0; ctl_takes_option(NULL, id); id++)
        if (call->text[id] == NULL)
            take_default(call, id, &ignored);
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

/* Not ERR_IO, which stands for a server that cannot be reached. */
static enum err refuse_file(const char *name, struct errmsg *why)
{
    enum err rc = errno == ENOENT ? ERR_NOT_FOUND : ERR_CONFLICT;
    err_write_errno(why, "cannot read %s", name);
    return rc;
}

static enum err read_stream(FILE *stream, const char *name, size_t max, struct buf *content, struct errmsg *why)
{
    char piece[BUFSIZ];
    while (!feof(stream) && !ferror(stream) && !content->failed && content->len <= max)
        buf_add(content, piece, fread(piece, 1, sizeof piece, stream));
    if (ferror(stream))
        return refuse_file(name, why);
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
        return refuse_file(path, why);
    enum err rc = read_stream(stream, path, max, content, why);
    fclose(stream);
    return rc;
}
