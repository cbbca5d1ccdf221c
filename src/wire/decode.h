/* decode.h: reads the members of an object leniently, as clients write them. Numbers and flags may be quoted, text may
 * be a number or a flag, and null means absent. A decoder remembers its first error, so callers check once.
 * Results borrow from the tree or the decoder. Not thread-safe. */
#pragma once
#include <jansson.h>

#include "muster/base/err.h"
#include "muster/registry/served.h"

#define WORD_SIZE 32 /* holds any integer, flag or name of a choice */

/* A string, integer or flag as text, which may be put in `scratch`. NULL for anything else. */
const char *scalar_text(const json_t *value, char scratch[WORD_SIZE]);

struct tree_decoder {
    enum err rc;
    struct errmsg *why;
    struct decoder_block *blocks; /* freed by decoder_finish */
};

/* An object and its place, for messages. With `json` NULL it is absent, and so are its members. */
struct object {
    struct tree_decoder *decoder;
    const json_t *json;
    const char *path; /* "" at the top */
};

/* Frees the decoder's memory, and returns its first error. */
enum err decoder_finish(struct tree_decoder *decoder);

/* Memory that lasts until decoder_finish. NULL, with the error recorded, if there is none. */
void *decoder_allocate(struct tree_decoder *decoder, size_t size);
/* `text` in upper case, in such memory. NULL for NULL. */
const char *decoder_upper(struct tree_decoder *decoder, const char *text);

void decoder_fail(struct tree_decoder *decoder, enum err rc, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Records that the member must be `what`, and says what it is instead. */
void decode_refuse(struct object object, const char *name, const char *what);

struct object decode_root(struct tree_decoder *decoder, const json_t *json, const char *what);
/* PHP writes an empty object as [], and an empty XML element is blank text: both count as objects. The last part of
 * `path` is the member's name. */
struct object decode_child(struct object parent, const char *path);

const char *decode_text(struct object object, const char *name); /* NULL if absent */

/* These leave `*value` alone, and return false, if the member is absent, blank or refused. */
bool decode_int32(struct object object, const char *name, int32_t *value);
bool decode_flag(struct object object, const char *name, bool *value);
bool decode_status(struct object object, const char *name, enum status *value);
/* The index of the member among `count` names, in any letter case. */
bool decode_choice(struct object object, const char *name, const char *const *names, size_t count, size_t *value);

/* lastDirtyTimestamp, or DIRTY_ABSENT. */
int64_t decode_dirty(struct object object);

/* A time that the server assigns anyway, so a bad one is no error: it gives 0. */
wall_ms decode_time(struct object object, const char *name);
