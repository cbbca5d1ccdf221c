#include "table.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uniwidth.h>

#include "api.h"
#include "muster/base/text.h"

#define GAP 2
#define MAX_WIDTH 120 /* a longer cell pushes its own row aside, and no other */

#define BOLD "1"
#define RED "31"
#define GREEN "32"
#define YELLOW "33"

void ctl_cell_text(struct buf *out, const json_t *value)
{
    if (json_is_string(value))
        buf_add_text(out, json_string_value(value));
    else
        ctl_add_json(out, value);
}

void ctl_cell_time(struct buf *out, const json_t *value)
{
    if (json_integer_value(value) > 0)
        ctl_add_time(out, json_integer_value(value));
}

/* On a terminal, today's date would take the room of a column. */
void ctl_cell_event_time(struct buf *out, const json_t *value)
{
    struct buf time = {0}, now = {0};
    ctl_cell_time(&time, value);
    ctl_add_time(&now, clock_now().wall);
    size_t date_len = strcspn(buf_text(&now), " ") + 1;
    bool today = now.len > date_len && strncmp(buf_text(&time), now.data, date_len) == 0;
    buf_add_text(out, buf_text(&time) + (today && isatty(STDOUT_FILENO) ? date_len : 0));
    out->failed |= time.failed;
    buf_free(&time);
    buf_free(&now);
}

void ctl_cell_duration(struct buf *out, const json_t *value)
{
    buf_add_text(out, ctl_duration(json_integer_value(value)).text);
}

void ctl_cell_heartbeat(struct buf *out, const json_t *lease)
{
    mono_ms age = ctl_number_of(lease, "ageMs");
    buf_add_text(out, age < SECONDS(1) ? "0s" : ctl_duration(age).text);
    buf_add_text(out, json_is_true(json_object_get(lease, "late")) ? " ago, late" : " ago");
}

void ctl_add_login(struct buf *out, const char *user, const char *address)
{
    buf_printf(out, "%s%s%s", user, *user != '\0' && *address != '\0' ? "@" : "", address);
}

void ctl_column_write(struct buf *out, const struct column *column, const json_t *row)
{
    const json_t *value = column->member != NULL ? json_object_get(row, column->member) : row;
    if (column->inner != NULL)
        value = json_object_get(value, column->inner);
    if (value != NULL && !json_is_null(value))
        column->write(out, value);
}

static size_t display_width(const char *text)
{
    return (size_t)u8_strwidth((const uint8_t *)text, "UTF-8");
}

static void add_cell(struct ctl_table *table, size_t index, const char *text)
{
    size_t start = table->cells.len;
    ctl_add_printable(&table->cells, *text != '\0' ? text : "-");
    size_t width = table->cells.failed ? 0 : display_width(table->cells.data + start);
    buf_add_char(&table->cells, '\0');
    if (width < table->columns[index].min_width)
        width = table->columns[index].min_width;
    if (width > table->widths[index] && width <= MAX_WIDTH)
        table->widths[index] = width;
}

void ctl_table_add_titles(struct ctl_table *table)
{
    table->title_next = true;
    for (size_t i = 0; table->columns[i].title != NULL; i++)
        add_cell(table, i, table->columns[i].title);
}

void ctl_table_add_texts(struct ctl_table *table, const char *const *texts)
{
    for (size_t i = 0; table->columns[i].title != NULL; i++)
        add_cell(table, i, texts[i]);
}

void ctl_table_add(struct ctl_table *table, const json_t *row)
{
    struct buf text = {0};
    for (size_t i = 0; table->columns[i].title != NULL; i++) {
        buf_clear(&text);
        ctl_column_write(&text, &table->columns[i], row);
        table->cells.failed |= text.failed;
        add_cell(table, i, buf_text(&text));
    }
    buf_free(&text);
}

static const char *colour_of_state(const char *state)
{
    static const char *const colours[][2] = {
        {"UP", GREEN},         {"up", GREEN},       {"registered", GREEN}, {"DOWN", RED},
        {"down", RED},         {"evicted", RED},    {"STARTING", YELLOW},  {"OUT_OF_SERVICE", YELLOW},
        {"cancelled", YELLOW}, {"UNKNOWN", YELLOW}, {"ready", GREEN},      {"starting", YELLOW},
        {"unreachable", RED},  {"failing", RED},    {"holding", YELLOW},   {"passing", GREEN},
        {"doubted", YELLOW}};
    for (size_t i = 0; i < COUNT_OF(colours); i++)
        if (strcmp(state, colours[i][0]) == 0)
            return colours[i][1];
    return NULL;
}

static const char *colour_of_cell(const struct column *column, const char *text)
{
    if (column->colour == COLOUR_BY_TITLE && strcmp(text, "-") != 0)
        return colour_of_state(column->title);
    return column->colour == COLOUR_BY_TEXT ? colour_of_state(text) : NULL;
}

static bool wants_colour(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && text_is_empty(getenv("NO_COLOR")) &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

static void print_cell(const struct ctl_table *table, size_t index, const char *text, bool coloured)
{
    const char *colour = table->title_next ? BOLD : colour_of_cell(&table->columns[index], text);
    if (coloured && colour != NULL)
        printf("\033[%sm%s\033[0m", colour, text);
    else
        fputs(text, stdout);
    size_t width = display_width(text), padding = width < table->widths[index] ? table->widths[index] - width : 0;
    if (table->columns[index + 1].title != NULL)
        printf("%*s", (int)padding + GAP, "");
}

static void fit_terminal(struct ctl_table *table)
{
    size_t room = ctl_terminal_width(STDOUT_FILENO) + GAP, needed = 0, spare = 0;
    for (size_t i = 0; table->columns[i].title != NULL; i++) {
        needed += table->widths[i] + GAP;
        spare += table->columns[i].spare ? table->widths[i] + GAP : 0;
    }
    if (needed - spare > room)
        return;
    for (int minor_only = 1; minor_only >= 0; minor_only--) {
        for (size_t i = 0; needed > room && table->columns[i].title != NULL; i++) {
            if (table->hidden[i] || !table->columns[i].spare || (minor_only && !table->columns[i].minor))
                continue;
            table->hidden[i] = true;
            needed -= table->widths[i] + GAP;
        }
    }
}

static void note_hidden(const struct ctl_table *table)
{
    struct buf titles = {0};
    for (size_t i = 0; table->columns[i].title != NULL; i++)
        if (table->hidden[i])
            buf_printf(&titles, "%s%s", titles.len > 0 ? " and " : "", table->columns[i].title);
    if (titles.len > 0)
        ctl_note("no room for %s; `| less -S` shows all", titles.data);
    buf_free(&titles);
}

enum err ctl_table_print(struct ctl_table *table, struct errmsg *why)
{
    if (table->cells.failed)
        return err_nomem(why);
    ctl_progress_clear();
    fit_terminal(table);
    bool coloured = wants_colour();
    for (size_t at = 0; at < table->cells.len; table->title_next = false) {
        for (size_t i = 0; table->columns[i].title != NULL; i++) {
            if (!table->hidden[i])
                print_cell(table, i, table->cells.data + at, coloured);
            at += strlen(table->cells.data + at) + 1;
        }
        putchar('\n');
    }
    buf_clear(&table->cells);
    note_hidden(table);
    return ERR_OK;
}

void ctl_table_free(struct ctl_table *table)
{
    buf_free(&table->cells);
}

enum err ctl_print_table(const struct column *columns, const json_t *rows, struct errmsg *why)
{
    struct ctl_table table = {.columns = columns};
    ctl_table_add_titles(&table);
    for (size_t i = 0; i < json_array_size(rows); i++)
        ctl_table_add(&table, json_array_get(rows, i));
    enum err rc = ctl_table_print(&table, why);
    ctl_table_free(&table);
    return rc;
}
