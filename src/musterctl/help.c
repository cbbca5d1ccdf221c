/* --help, from the tables of commands and options. */
#include "arguments.h"

#include <ctype.h>
#include <stdio.h>

#define TEXT_COLUMN 30

const char *ctl_option_help(const struct command *command, enum option_id id)
{
    return command != NULL && command->option_help[id] != NULL ? command->option_help[id] : ctl_options[id].help;
}

static void print_description(int used, const char *text)
{
    printf("%*s%s", used < TEXT_COLUMN ? TEXT_COLUMN - used : 1, "", text);
}

static void print_option(const struct option_row *row, const char *help)
{
    int used = row->letter != '\0' ? printf("  -%c, --%s", row->letter, row->name) : printf("  --%s", row->name);
    if (row->placeholder != NULL)
        used += printf(" %s", row->placeholder);
    print_description(used, help);
    if (row->variable != NULL && row->fallback != NULL)
        printf(" ($%s)\n%*s(default: %s)", row->variable, TEXT_COLUMN, "", row->fallback);
    else if (row->variable != NULL)
        printf(" ($%s)", row->variable);
    else if (row->fallback != NULL)
        printf(" (default: %s)", row->fallback);
    putchar('\n');
}

static void print_options(const struct command *command, uint64_t options)
{
    if (options != 0)
        puts("\nOptions:");
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (options & OPTION_BIT(id))
            print_option(&ctl_options[id], ctl_option_help(command, id));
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
    print_options(NULL, OPTIONS_COMMON);
    print_examples("--server http://registry:8761/eureka/ apps\ndrain orders orders-1\nwait orders --up 3");
    puts("\nA TIME is 500ms, 30s or 15m. `musterctl COMMAND --help` describes a command.\n"
         "Exit status: 0 done, 1 refused or not so, 2 wrong usage.");
}

static void print_command(const struct command *command)
{
    printf("Usage: musterctl [OPTION]... %s%s%s", command->name, *command->operands ? " " : "", command->operands);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (command->required & OPTION_BIT(id))
            printf(" --%s %s", ctl_options[id].name, ctl_options[id].placeholder);
    printf("\n%c%s.\n", toupper(*command->summary), command->summary + 1);
    if (command->details != NULL)
        printf("\n%s\n", command->details);
    print_options(command, command->options);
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
