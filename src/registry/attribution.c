#include "muster/registry/attribution.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "muster/base/text.h"

/* ---- Lists ---- */

const struct attribution *attribution_find(const struct attribution_list *list, struct stamp stamp)
{
    for (size_t i = 0; i < list->count; i++)
        if (stamp_compare(list->items[i].stamp, stamp) == 0)
            return &list->items[i];
    return NULL;
}

void attribution_add(struct attribution_list *list, const struct attribution *item)
{
    if (list->count == COUNT_OF(list->items) || attribution_find(list, item->stamp) != NULL)
        return;
    size_t at = list->count++;
    for (; at > 0 && stamp_compare(list->items[at - 1].stamp, item->stamp) > 0; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = *item;
}

static bool is_shown(struct stamp stamp, const struct record *record)
{
    const struct stamp shown[] = {record->cancellation.stamp, record->registration.stamp, record->registration.edit,
                                  record->override.stamp};
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        if (stamp_compare(shown[i], stamp) == 0)
            return true;
    return false;
}

bool attribution_matters(const struct attribution *item, const struct attribution_list *list,
                         const struct record *record)
{
    bool registers = item->kind == REQUEST_REGISTRATION;
    size_t later = 0;
    for (const struct attribution *other = list->items; other < list->items + list->count; other++)
        later += other->kind != REQUEST_RULE && (other->kind == REQUEST_REGISTRATION) == registers &&
                 stamp_compare(other->stamp, item->stamp) > 0;
    return item->kind != REQUEST_RULE &&
           (later < (registers ? 1 : ATTRIBUTIONS_RECENT) || is_shown(item->stamp, record));
}

void attribution_trim(struct attribution_list *list, const struct record *record)
{
    for (size_t i = list->count; i-- > 0;) {
        struct attribution *item = &list->items[i];
        if (!attribution_matters(item, list, record) && stamp_compare(item->stamp, list->setter) != 0)
            memmove(item, item + 1, (--list->count - i) * sizeof *item);
    }
}

/* ---- The packed form ---- */

#define NO_SETTER 255
#define TEXTS 4

struct __attribute__((packed)) packed_head {
    uint64_t since;
    uint8_t status, setter;
};

/* Its texts follow it. */
struct __attribute__((packed)) packed_item {
    uint64_t time, node;
    uint8_t kind, status;
};

static size_t text_size(size_t index)
{
    return index == TEXTS - 1 ? ATTRIBUTION_REASON_SIZE : ATTRIBUTION_NAME_SIZE;
}

static struct attributions *attributions_new(const char *bytes, size_t len)
{
    struct attributions *packed = malloc(sizeof *packed + len);
    if (packed != NULL) {
        *packed = (struct attributions){1, (uint32_t)len};
        memcpy(packed->bytes, bytes, len);
    }
    return packed;
}

struct attributions *attributions_pack(const struct attribution_list *list)
{
    char bytes[sizeof(struct packed_head) +
               ATTRIBUTIONS_MAX *
                   (sizeof(struct packed_item) + (size_t)3 * ATTRIBUTION_NAME_SIZE + ATTRIBUTION_REASON_SIZE)];
    const struct attribution *setter = attribution_find(list, list->setter);
    struct packed_head head = {htole64(list->since), list->status, setter != NULL ? setter - list->items : NO_SETTER};
    char *at = mempcpy(bytes, &head, sizeof head);
    for (const struct attribution *item = list->items; item < list->items + list->count; item++) {
        struct packed_item fixed = {htole64(item->stamp.time), htole64(item->stamp.node), item->kind, item->status};
        const char *const texts[TEXTS] = {item->user, item->address, item->node, item->reason};
        at = mempcpy(at, &fixed, sizeof fixed);
        for (size_t i = 0; i < TEXTS; i++) {
            text_copy(at, text_size(i), texts[i]);
            at += strlen(at) + 1;
        }
    }
    return attributions_new(bytes, (size_t)(at - bytes));
}

/* Returns what follows, or NULL if it is damaged. */
static const char *read_item(const char *at, const char *end, struct attribution *item)
{
    struct packed_item fixed;
    if ((size_t)(end - at) < sizeof fixed)
        return NULL;
    memcpy(&fixed, at, sizeof fixed);
    at += sizeof fixed;
    *item = (struct attribution){
        {(wall_ms)le64toh(fixed.time), le64toh(fixed.node)}, .kind = fixed.kind, .status = fixed.status};
    const char **texts[TEXTS] = {&item->user, &item->address, &item->node, &item->reason};
    for (size_t i = 0; i < TEXTS; i++) {
        *texts[i] = at;
        if ((at = memchr(at, '\0', (size_t)(end - at))) == NULL)
            return NULL;
        at++;
    }
    return fixed.kind < REQUEST_KINDS && fixed.status < STATUS_COUNT ? at : NULL;
}

static bool read_list(const char *at, const char *end, struct attribution_list *list)
{
    struct packed_head head;
    if ((size_t)(end - at) < sizeof head)
        return false;
    memcpy(&head, at, sizeof head);
    list->since = (wall_ms)le64toh(head.since);
    list->status = head.status;
    for (at += sizeof head; at != NULL && at < end && list->count < ATTRIBUTIONS_MAX; list->count++)
        at = read_item(at, end, &list->items[list->count]);
    if (at == end && head.setter < list->count)
        list->setter = list->items[head.setter].stamp;
    return at == end && head.status < STATUS_COUNT;
}

void attributions_unpack(const struct attributions *packed, struct attribution_list *list)
{
    *list = (struct attribution_list){0};
    if (packed != NULL)
        read_list(packed->bytes, packed->bytes + packed->len, list);
}

enum err attributions_load(const char *bytes, size_t len, struct attributions **packed)
{
    *packed = NULL;
    if (len == 0)
        return ERR_OK;
    if (!read_list(bytes, bytes + len, &(struct attribution_list){0}))
        return ERR_INVALID;
    return (*packed = attributions_new(bytes, len)) != NULL ? ERR_OK : ERR_NOMEM;
}

wall_ms attributions_since(const struct attributions *packed, enum status status)
{
    struct packed_head head = {0};
    if (packed != NULL)
        memcpy(&head, packed->bytes, sizeof head);
    return head.status == status ? (wall_ms)le64toh(head.since) : 0;
}

struct attributions *attributions_ref(struct attributions *packed)
{
    if (packed != NULL)
        atomic_fetch_add(&packed->refs, 1);
    return packed;
}

void attributions_unref(struct attributions *packed)
{
    if (packed != NULL && atomic_fetch_sub(&packed->refs, 1) == 1)
        free(packed);
}
