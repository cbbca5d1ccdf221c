/* json.h: JSON from outside, read in bounded memory. Thread-safe.
 *
 * A tree can be 80 times the size of its text. So a body is first checked, which allocates nothing; then it is walked
 * as text, and only its small pieces become trees. Bad syntax (with line and column) and too much nesting are
 * ERR_INVALID; a piece past its limits is ERR_TOO_LARGE. A byte order mark is skipped.
 *
 * In a tree, a number that is no 64-bit integer is a string, exactly as it was written: 1.10 stays "1.10".
 * \u0000 and a lone surrogate become U+FFFD, since all text here is UTF-8 in C strings. */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/wire/format.h"

/* A whole body as one piece. The caller owns `*tree`, which is NULL on failure. */
enum err wire_json_parse(const char *text, size_t len, const struct wire_limits *limits, json_t **tree,
                         struct errmsg *why);

/* A value within a checked body, which it borrows. */
struct wire_json {
    const char *at, *end; /* its first byte, and the end of the body */
};

/* Checks the structure of the whole body. What is inside a string or a number is checked when its piece is loaded. */
enum err wire_json_open(const char *text, size_t len, const struct wire_limits *limits, struct wire_json *root,
                        struct errmsg *why);

bool wire_json_is_object(struct wire_json value);
bool wire_json_is_array(struct wire_json value);

/* Steps through an object. Start `*value` from {0}. A name is given as it was written, or as "" if it does not fit. */
bool wire_json_next_member(struct wire_json object, char *name, size_t name_size, struct wire_json *value);

/* False if `object` is no object, lacks the member, or has null for it. Takes time for all that precedes the member. */
bool wire_json_member(struct wire_json object, const char *name, struct wire_json *value);

/* Steps through an array. Any other value counts as a list of one. Start `*item` from {0}. */
bool wire_json_next(struct wire_json list, struct wire_json *item);
size_t wire_json_count(struct wire_json list);

/* Appends the text of a string. False if it is none, or a bad one. Running out of memory fails `out`. */
bool wire_json_add_string(struct wire_json value, struct buf *out);

/* One piece as a tree, owned as from wire_json_parse. */
enum err wire_json_load(struct wire_json value, const struct wire_limits *limits, json_t **tree, struct errmsg *why);

/* A bad item is passed over, so that it holds up no other. But explaining one costs as much as reading a good one, and
 * `[0,0,...]` has 500 of them in the space of one instance. So a list may have this many, and one more for every so
 * many bytes. Call this for each; it fails when the rest of the list is not worth reading. */
#define WIRE_FREE_BAD_ITEMS 1000
#define WIRE_BYTES_PER_BAD_ITEM 256
enum err wire_json_count_bad_item(struct wire_json list, struct wire_json item, size_t *bad_items, struct errmsg *why);
