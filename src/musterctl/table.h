/* table.h: JSON objects as the rows of a table, aligned by display width, with control characters escaped.
 * Colour appears only on a terminal, and not with $NO_COLOR. For the main thread only. */
#pragma once
#include "output.h"

#define TABLE_MAX_COLUMNS 12

/* `value` is neither absent nor null. A cell that stays empty shows as "-". */
typedef void cell_fn(struct buf *out, const json_t *value);

cell_fn ctl_cell_text, ctl_cell_time, ctl_cell_event_time, ctl_cell_duration;
cell_fn ctl_cell_heartbeat; /* of a lease */

/* USER@ADDRESS, or whichever of them is not "". */
void ctl_add_login(struct buf *out, const char *user, const char *address);

/* Which word, such as UP or evicted, decides. */
enum colouring { COLOUR_NONE, COLOUR_BY_TEXT, COLOUR_BY_TITLE };

/* A list of columns ends with {0}. */
struct column {
    const char *title;
    const char *member, *inner; /* the value is row[member][inner]; either step may be NULL */
    cell_fn *write;
    enum colouring colour;
    bool spare; /* left out if that makes the table fit the terminal; never the last column */
    bool minor; /* a spare one that goes before the others */
    size_t min_width;
};

/* Set `columns`, and leave the rest zero. */
struct ctl_table {
    const struct column *columns;
    bool hidden[TABLE_MAX_COLUMNS];
    bool title_next; /* the next row to be printed holds the titles */
    size_t widths[TABLE_MAX_COLUMNS];
    struct buf cells; /* each ends in a NUL */
};

/* What `column` shows of `row`, not yet escaped. */
void ctl_column_write(struct buf *out, const struct column *column, const json_t *row);

void ctl_table_add_titles(struct ctl_table *table);
void ctl_table_add(struct ctl_table *table, const json_t *row);
void ctl_table_add_texts(struct ctl_table *table, const char *const *texts);

/* Prints the rows so far and forgets them. The widths stay, for rows that follow. */
enum err ctl_table_print(struct ctl_table *table, struct errmsg *why);
void ctl_table_free(struct ctl_table *table);

/* All of the above for a JSON list, with titles. */
enum err ctl_print_table(const struct column *columns, const json_t *rows, struct errmsg *why);
