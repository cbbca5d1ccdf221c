/* loose.h: reads the members of an object as loosely as clients write them. Numbers and flags may be quoted, text may
 * be a number or a flag, and null means absent. A reader remembers its first error, so callers check once.
 * Results borrow from the tree or the reader. Not thread-safe. */
#pragma once
#include <jansson.h>

#include "muster/base/err.h"
#include "muster/registry/served.h"

struct loose {
    enum err rc;
    struct errmsg *why;
    struct loose_block *blocks; /* freed by loose_finish */
};

/* An object and its place, for messages. With `json` NULL it is absent, and so are its members. */
struct loose_object {
    struct loose *reader;
    const json_t *json;
    const char *path; /* "" at the top */
};

/* Frees what the reader lent, and returns its first error. */
enum err loose_finish(struct loose *reader);

/* Memory that lasts until loose_finish. NULL, with the error recorded, if there is none. */
void *loose_allocate(struct loose *reader, size_t size);
/* `text` in upper case, in such memory. NULL for NULL. */
const char *loose_upper(struct loose *reader, const char *text);

void loose_fail(struct loose *reader, enum err rc, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Records that the member must be `what`, and says what it is instead. */
void loose_refuse(struct loose_object object, const char *name, const char *what);

struct loose_object loose_root(struct loose *reader, const json_t *json, const char *what);
/* PHP writes an empty object as [], and an empty XML element is blank text: both count as objects. The last part of
 * `path` is the member's name. */
struct loose_object loose_child(struct loose_object parent, const char *path);

const char *loose_text(struct loose_object object, const char *name); /* NULL if absent */

/* These leave `*value` alone, and return false, if the member is absent, blank or refused. */
bool loose_int32(struct loose_object object, const char *name, int32_t *value);
bool loose_flag(struct loose_object object, const char *name, bool *value);
bool loose_status(struct loose_object object, const char *name, enum status *value);
/* The index of the member among `count` names, in any letter case. */
bool loose_choice(struct loose_object object, const char *name, const char *const *names, size_t count, size_t *value);

/* lastDirtyTimestamp, or DIRTY_ABSENT. */
int64_t loose_dirty(struct loose_object object);

/* For what the server assigns anyway: 0 unless the member is a usable time. */
wall_ms loose_time(struct loose_object object, const char *name);
