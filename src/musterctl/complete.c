/* Completion for every shell, from the tables of commands and options and from the registry. */
#include "complete.h"

#include <stdio.h>
#include <strings.h>

#include "api.h"
#include "muster/base/text.h"
#include "muster/registry/status.h"
#include "output.h"

#define PATIENCE SECONDS(1)
#define IDS_MAX "1000"
#define APPS_MAX "10000"

struct completion {
    struct ctl ctl;
    const char *lead, *partial; /* the word under the cursor: "--status=" or "", and the rest */
    bool wants_file;
};

static void offer(const struct completion *completion, const char *word, const char *description)
{
    struct buf line = {0};
    buf_add_text(&line, completion->lead);
    ctl_add_printable(&line, word);
    if (strncasecmp(word, completion->partial, strlen(completion->partial)) == 0)
        printf("%s%s%s\n", buf_text(&line), description != NULL ? "\t" : "", description != NULL ? description : "");
    buf_free(&line);
}

/* Copies the first word of `*text`, and moves past it. Brackets mark what is optional. */
static void take_word(const char **text, char *word, size_t size)
{
    *text += strspn(*text, " []");
    size_t len = strcspn(*text, " []");
    snprintf(word, size, "%.*s", (int)len, *text);
    *text += len;
}

static void offer_commands(const struct completion *completion)
{
    const struct invocation *call = completion->ctl.call;
    char first[32], last[32] = "";
    for (const struct command *each = call->commands; each->name != NULL; each++) {
        const char *rest = each->name;
        take_word(&rest, first, sizeof first);
        if (call->first_word == NULL && strcmp(first, last) != 0)
            offer(completion, first, *rest == '\0' ? each->summary : NULL);
        else if (call->first_word != NULL && strcmp(first, call->first_word) == 0)
            offer(completion, rest + 1, each->summary);
        text_copy(last, sizeof last, first);
    }
}

static void offer_options(const struct completion *completion)
{
    const struct command *command = completion->ctl.call->command;
    char word[64];
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        snprintf(word, sizeof word, "--%s", ctl_options[id].name);
        if (ctl_takes_option(command, id))
            offer(completion, word, ctl_option_help(command, id));
    }
}

/* Asks the registry that the line names, with its login, for one page. A failure offers nothing. */
static void offer_listed(struct completion *completion, const char *list, const char *member, const char *limit,
                         const char *app)
{
    struct ctl *ctl = &completion->ctl;
    if (ctl->call->command == NULL)
        return;
    struct request request = ctl_api_request(list);
    struct errmsg ignored;
    json_t *reply = NULL;
    ctl_request_query(&request, "app", app);
    ctl_request_query(&request, "limit", limit);
    if (strcmp(list, "instances") == 0)
        ctl_request_query(&request, "q", completion->partial);
    if (ctl_login_open(&ctl->login, ctl->call, &ignored) == ERR_OK &&
        ctl_servers_open(&ctl->servers, ctl->call->text[OPTION_SERVER], "", &ctl->login, &ignored) == ERR_OK &&
        ctl_ask(&ctl->servers, &request, &ignored) == ERR_OK)
        ctl_parse_reply(ctl_current(&ctl->servers), &request, list, &reply, &ignored);
    const json_t *items = json_object_get(reply, list);
    for (size_t i = 0; i < json_array_size(items); i++)
        offer(completion, ctl_text_of(json_array_get(items, i), member), NULL);
    json_decref(reply);
    ctl_servers_close(&ctl->servers);
    ctl_login_close(&ctl->login);
    ctl_request_free(&request);
}

/* `placeholder` is as --help shows it. One in lower case stands for itself. */
static void offer_values(struct completion *completion, const char *placeholder)
{
    const struct invocation *call = completion->ctl.call;
    completion->wants_file = strcmp(placeholder, "FILE") == 0;
    if (strcmp(placeholder, "APP") == 0)
        offer_listed(completion, "apps", "name", APPS_MAX, NULL);
    else if (strcmp(placeholder, "ID") == 0)
        offer_listed(completion, "instances", "id", IDS_MAX,
                     call->text[OPTION_APP] != NULL ? call->text[OPTION_APP] : call->operands[0]);
    else if (strcmp(placeholder, "RULE") == 0)
        offer_listed(completion, "rules", "name", NULL, NULL);
    else if (strcmp(placeholder, "STATUS") == 0)
        for (enum status status = 0; status < STATUS_COUNT; status++)
            offer(completion, status_name(status), NULL);
    else if (*placeholder >= 'a' && *placeholder <= 'z')
        offer(completion, placeholder, NULL);
}

static void offer_operands(struct completion *completion)
{
    const struct invocation *call = completion->ctl.call;
    const char *rest = call->command->operands;
    char placeholder[32];
    for (size_t i = 0; i <= call->operand_count; i++)
        take_word(&rest, placeholder, sizeof placeholder);
    offer_values(completion, placeholder);
}

/* The option that `word` names, as "-s", "--server" or "--server=...", if it takes a value; else OPTION_COUNT. */
static enum option_id valued_option(const char *word)
{
    size_t len = strcspn(word, "=");
    for (enum option_id id = 0; id < OPTION_COUNT && *word == '-'; id++) {
        const struct option_row *row = &ctl_options[id];
        bool named = word[1] == '-' ? len == strlen(row->name) + 2 && text_starts_with(word + 2, row->name)
                                    : len == 2 && word[1] == row->letter;
        if (named && row->type != TAKES_NOTHING)
            return id;
    }
    return OPTION_COUNT;
}

bool ctl_complete(const struct command *commands, int argc, char **argv)
{
    const char *current = argc > 1 ? argv[argc - 1] : "", *previous = argc > 2 ? argv[argc - 2] : "";
    const char *equals = *current == '-' ? strchr(current, '=') : NULL;
    enum option_id id = equals != NULL                  ? valued_option(current)
                        : strchr(previous, '=') == NULL ? valued_option(previous)
                                                        : OPTION_COUNT;
    char lead[64];
    snprintf(lead, sizeof lead, "%.*s", equals != NULL ? (int)(equals + 1 - current) : 0, current);

    struct invocation call;
    ctl_parse_unfinished(commands, argc > 1 ? argc - 1 : 1, argv, &call);
    call.number[OPTION_REQUEST_TIMEOUT] = PATIENCE;
    struct completion completion = {.ctl.call = &call, .lead = lead, .partial = equals != NULL ? equals + 1 : current};
    if (id != OPTION_COUNT)
        offer_values(&completion, id == OPTION_APP ? "APP" : ctl_options[id].placeholder);
    else if (*current == '-')
        offer_options(&completion);
    else if (call.command == NULL)
        offer_commands(&completion);
    else
        offer_operands(&completion);
    ctl_invocation_release(&call);
    return !completion.wants_file;
}
