#include "names.h"

#include <ctype.h>
#include <sys/param.h>

#include "table.h"

#define LETTERS_MAX 96 /* of a name that is compared; above that of any setting */

const char *name_unbracket(struct arena *arena, const char *name)
{
    struct buf plain = {0};
    for (const char *at = name; *at != '\0'; at++) {
        if (*at != '[' && *at != ']')
            buf_add_char(&plain, *at);
        else if (*at == '[' && at > name && at[-1] != '.')
            buf_add_char(&plain, '.');
    }
    return arena_take(arena, &plain);
}

const char *name_canonical(struct arena *arena, const char *name)
{
    struct buf canonical = {0};
    for (; *name != '\0'; name++)
        if (*name != '-' && *name != '_')
            buf_add_char(&canonical, (char)tolower((unsigned char)*name));
    return arena_take(arena, &canonical);
}

bool name_is_kebab(const char *name)
{
    return name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")] == '\0';
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

const char *name_after(const char *name, const char *prefix)
{
    for (;; name++, prefix++) {
        name += strspn(name, "-_");
        prefix += strspn(prefix, "-_");
        if (*prefix == '\0')
            return name;
        if (!same_letter(*name, *prefix))
            return NULL;
    }
}

bool name_equals(const char *a, const char *b)
{
    const char *rest = name_after(a, b);
    return rest != NULL && *rest == '\0';
}

const char *variable_after(const char *variable, const char *prefix)
{
    for (; *prefix != '\0'; prefix++) {
        if (same_letter(*variable, *prefix) || (*variable == '_' && (*prefix == '.' || *prefix == '-')))
            variable++;
        else if (*prefix != '-')
            return NULL;
    }
    return variable;
}

/* Up to any <part>, so that a map is compared by its prefix. */
static size_t letters_of(const char *name, char letters[static LETTERS_MAX])
{
    size_t count = 0;
    for (; *name != '\0' && *name != '<' && count < LETTERS_MAX; name++)
        if (isalnum((unsigned char)*name))
            letters[count++] = (char)tolower((unsigned char)*name);
    return count;
}

/* Levenshtein's distance; with `open_end`, to the best prefix of `typed`. */
static size_t edit_distance(const char *typed, const char *known, bool open_end)
{
    char a[LETTERS_MAX], b[LETTERS_MAX];
    size_t a_len = letters_of(typed, a), b_len = letters_of(known, b), costs[LETTERS_MAX + 1], best = b_len;
    for (size_t j = 0; j <= b_len; j++)
        costs[j] = j;
    for (size_t i = 0; i < a_len; i++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 0; j < b_len; j++) {
            size_t replaced = diagonal + (a[i] != b[j]);
            diagonal = costs[j + 1];
            costs[j + 1] = MIN(replaced, MIN(costs[j], diagonal) + 1);
        }
        best = MIN(best, costs[b_len]);
    }
    return open_end ? best : costs[b_len];
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot != NULL ? dot + 1 : name;
}

/* Lower is nearer; SIZE_MAX is not near at all. */
static size_t row_distance(const struct row *row, const char *name, bool misplaced)
{
    size_t distance = edit_distance(name, row->name, row->is_map);
    bool keyed_last = *last_part(row->name) == '<';
    if (distance <= MIN(3, strcspn(row->name, "<") / 5) && (distance > 0 || strcspn(row->name, "<") > 8))
        return row->is_map && !keyed_last ? distance + edit_distance(last_part(name), last_part(row->name), false)
                                          : distance;
    if (misplaced && name_equals(last_part(name), keyed_last ? "defaultZone" : last_part(row->name)))
        return !keyed_last || row == &rows[ROW_service_urls] ? LETTERS_MAX + distance : SIZE_MAX;
    return SIZE_MAX;
}

const char *name_nearest(const char *name, bool misplaced)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (const struct row *row = rows; row < rows + ROW_COUNT; row++) {
        size_t distance = row_distance(row, name, misplaced);
        if (distance < least) {
            least = distance;
            nearest = row->name;
        }
    }
    return nearest;
}
