/* attribution.h: who made an instance's latest changes, and who set its status. It is replicated and stored with the
 * record, but no digest covers it, and no merge of records depends on it. No I/O, no clock. */
#pragma once
#include "muster/base/err.h"
#include "muster/registry/record.h"

/* Sizes with the NUL. Longer texts are cut. */
#define ATTRIBUTION_NAME_SIZE 80
#define ATTRIBUTION_REASON_SIZE (RULE_REASON_MAX + 1)

/* Besides those that the record still shows, the latest changes that are no registration are kept. So a peer that is
 * sent only the outcome of a drain and a restore can tell of both. */
#define ATTRIBUTIONS_RECENT 3

/* Those, one for each of the record's four stamps, the latest registration, and the one that set the status. */
#define ATTRIBUTIONS_MAX (ATTRIBUTIONS_RECENT + 6)

/* The numbers are stored. */
enum request_kind {
    REQUEST_REGISTRATION,
    REQUEST_OVERRIDE,
    REQUEST_OVERRIDE_REMOVAL,
    REQUEST_EDIT,
    REQUEST_CANCELLATION,
    REQUEST_RULE, /* of the rule that decided the status, and so no change to this record */
    REQUEST_KINDS
};

/* One request. It borrows its texts, which are "" when unknown. */
struct attribution {
    struct stamp stamp;
    enum request_kind kind;
    enum status status; /* after it; before it for a cancellation, and STATUS_UNKNOWN if that found no instance */
    const char *user, *address, *node, *reason;
};

/* A plain value to read or build. Start from {0}. */
struct attribution_list {
    size_t count;
    struct attribution items[2 * ATTRIBUTIONS_MAX + 2]; /* oldest first; two lists and more fit until it is trimmed */

    enum status status; /* as served, if `since` is not 0 */
    wall_ms since;
    struct stamp setter; /* of the item that set that status; it does not exist if nobody is known to have */
};

/* NULL if there is none. */
const struct attribution *attribution_find(const struct attribution_list *list, struct stamp stamp);

/* Does nothing if the list has that stamp, or is full. */
void attribution_add(struct attribution_list *list, const struct attribution *item);

/* Whether the record shows the request, or it would be among the latest in `list`. */
bool attribution_matters(const struct attribution *item, const struct attribution_list *list,
                         const struct record *record);

/* Leaves those that matter, and the setter. */
void attribution_trim(struct attribution_list *list, const struct record *record);

/* A list in one allocation. Immutable; threads share it by counting references. */
struct attributions {
    atomic_uint refs;
    uint32_t len;
    char bytes[]; /* the same on every machine; docs/state.md gives the layout */
};

/* Of a list with at most ATTRIBUTIONS_MAX items. NULL means out of memory. */
struct attributions *attributions_pack(const struct attribution_list *list);

/* The list borrows from `packed`, and is empty for NULL. */
void attributions_unpack(const struct attributions *packed, struct attribution_list *list);

/* Copies bytes that were stored. ERR_INVALID or ERR_NOMEM; no bytes give NULL. */
enum err attributions_load(const char *bytes, size_t len, struct attributions **packed);

/* Since when the instance has had `status`; 0 if `packed` does not say. */
wall_ms attributions_since(const struct attributions *packed, enum status status);

static inline size_t attributions_len(const struct attributions *packed)
{
    return packed != NULL ? packed->len : 0;
}

struct attributions *attributions_ref(struct attributions *packed); /* accepts NULL */
void attributions_unref(struct attributions *packed);               /* accepts NULL */
