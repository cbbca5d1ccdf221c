/* text.h: small jobs on UTF-8 text. No state. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

bool text_is_utf8(const char *bytes, size_t len);

/* Replaces each byte that is not part of a valid character with '?'. */
void text_mend_utf8(char *text);

/* Copies as much as fits into `size` bytes, as valid UTF-8. NULL copies as "". */
void text_copy(char *out, size_t size, const char *text);

/* Upper case by Unicode's rules, as Java gives application names. `text` is valid UTF-8. The caller frees the result;
 * NULL means out of memory. */
char *text_upper(const char *text);
char *text_lower(const char *text); /* likewise */

/* Decimal digits with an optional sign and nothing else, within 64 bits. */
bool text_to_int(const char *text, int64_t *value);

bool text_is_empty(const char *text);        /* NULL too */
const char *text_nonempty(const char *text); /* NULL in place of "" */
bool text_starts_with(const char *text, const char *prefix);

/* A byte order mark, which Windows editors put before UTF-8. */
size_t text_bom_len(const char *bytes, size_t len);
const char *text_skip_bom(const char *text);
