#include "muster/wire/peer_message.h"

#include <inttypes.h>

#include "muster/base/text.h"
#include "peer_record.h"

#define ID_DIGITS (PEER_ID_SIZE - 1)

static const char hex_digits[] = "0123456789abcdef";

void peer_format_id(char text[PEER_ID_SIZE], uint64_t id)
{
    for (int i = ID_DIGITS - 1; i >= 0; i--, id >>= 4)
        text[i] = hex_digits[id & 15];
    text[ID_DIGITS] = '\0';
}

/* Stops at the first byte that is no digit. */
static bool read_id(const char *digits, uint64_t *id)
{
    *id = 0;
    for (const char *at = digits; at < digits + ID_DIGITS; at++) {
        bool letter = *at >= 'a' && *at <= 'f';
        if (!letter && (*at < '0' || *at > '9'))
            return false;
        *id = *id << 4 | (uint64_t)(letter ? *at - 'a' + 10 : *at - '0');
    }
    return true;
}

bool peer_parse_id(const char *text, uint64_t *id)
{
    return read_id(text, id) && text[ID_DIGITS] == '\0';
}

/* ---- Writing ---- */

void peer_builder_add_record(struct peer_builder *builder, const struct replica *replica)
{
    buf_add_text(&builder->records, builder->records.len > 0 ? "," : "");
    peer_record_write(&builder->records, replica);
}

void peer_builder_add_lease(struct peer_builder *builder, const struct key *key, struct ages ages)
{
    struct buf *out = &builder->leases;
    buf_add_text(out, out->len > 0 ? ",[" : "[");
    buf_add_json_string(out, key->app);
    buf_add_char(out, ',');
    buf_add_json_string(out, key->id);
    buf_add_char(out, ',');
    buf_add_int(out, ages.lease);
    buf_add_text(out, ages.restored ? ",true]" : "]");
}

size_t peer_builder_size(const struct peer_builder *builder)
{
    return builder->records.len + builder->leases.len;
}

static void add_id(struct buf *out, uint64_t id)
{
    char text[PEER_ID_SIZE];
    peer_format_id(text, id);
    buf_add(out, text, sizeof text - 1);
}

static void write_id(struct buf *out, const char *opening, uint64_t id)
{
    if (id == 0)
        return;
    buf_add_text(out, opening);
    add_id(out, id);
    buf_add_char(out, '"');
}

static void write_header(struct buf *out, const struct peer_header *header)
{
    buf_add_text(out, "{\"protocol\":");
    buf_add_int(out, PEER_PROTOCOL);
    buf_add_text(out, header->ready ? ",\"ready\":true,\"clock\":" : ",\"ready\":false,\"clock\":");
    buf_add_int(out, header->clock);
    write_id(out, ",\"node\":\"", header->node);
    write_id(out, ",\"to\":\"", header->to);
    write_id(out, ",\"digest\":\"", header->digest);
    write_id(out, ",\"rules\":\"", header->rules);
    write_id(out, ",\"evicted\":\"", header->evicted);
    if (header->done != 0)
        buf_printf(out, ",\"done\":%" PRId64, header->done);
}

/* One string, since a JSON value for each digest would take twenty times the memory. */
static void write_digests(struct buf *out, const struct numbers *digests)
{
    buf_add_text(out, ",\"digests\":\"");
    for (size_t i = 0; i < numbers_count(digests); i++)
        add_id(out, numbers_at(digests, i));
    buf_add_char(out, '"');
}

static void write_indexes(struct buf *out, const struct numbers *indexes)
{
    for (size_t i = 0; i < numbers_count(indexes); i++) {
        buf_add_text(out, i == 0 ? ",\"indexes\":[" : ",");
        buf_add_int(out, (int64_t)numbers_at(indexes, i));
    }
    buf_add_char(out, ']');
}

static void write_list(struct buf *out, const char *opening, const struct buf *items)
{
    if (items->len == 0)
        return;
    buf_add_text(out, opening);
    buf_add(out, items->data, items->len);
    buf_add_char(out, ']');
}

void peer_builder_finish(struct peer_builder *builder, struct buf *out)
{
    write_header(out, &builder->header);
    if (numbers_count(&builder->digests) > 0)
        write_digests(out, &builder->digests);
    if (numbers_count(&builder->indexes) > 0)
        write_indexes(out, &builder->indexes);
    write_list(out, ",\"leases\":[", &builder->leases);
    write_list(out, ",\"records\":[", &builder->records);
    buf_add_char(out, '}');
    out->failed |= builder->records.failed || builder->leases.failed || builder->digests.bytes.failed ||
                   builder->indexes.bytes.failed;
    peer_builder_free(builder);
}

void peer_builder_free(struct peer_builder *builder)
{
    buf_free(&builder->records);
    buf_free(&builder->leases);
    numbers_free(&builder->digests);
    numbers_free(&builder->indexes);
    *builder = (struct peer_builder){0};
}

/* ---- Reading ---- */

/* Only records become trees: a message may renew 10,000 leases, and trees were most of what that cost. The text has
 * been checked, so a closing brace follows every value. */
static size_t word_len(const char *text)
{
    size_t len = 0;
    while (text[len] > ' ' && text[len] != ',' && text[len] != '}' && text[len] != ']')
        len++;
    return len;
}

static bool take_id(const char *text, void *id)
{
    return *text == '"' && read_id(text + 1, id) && text[1 + ID_DIGITS] == '"';
}

static bool take_number(const char *text, void *field)
{
    char word[24] = {0};
    int64_t *number = field;
    size_t len = word_len(text);
    return len < sizeof word && text_to_int(memcpy(word, text, len), number) && *number >= -PEER_TIME_MAX &&
           *number <= PEER_TIME_MAX;
}

static bool take_flag(const char *text, void *flag)
{
    bool *set = flag;
    *set = *text == 't';
    const char *word = *set ? "true" : "false";
    return word_len(text) == strlen(word) && memcmp(text, word, strlen(word)) == 0;
}

static bool take_digests(const char *text, void *digests)
{
    if (*text++ != '"')
        return false;
    for (uint64_t digest; read_id(text, &digest); text += ID_DIGITS)
        numbers_add(digests, digest);
    return *text == '"';
}

static bool take_count(const char *text, int64_t *count)
{
    return take_number(text, count) && *count >= 0;
}

static bool take_indexes(struct wire_json list, struct peer_message *message)
{
    int64_t index;
    message->indexes.bytes.len = 0;
    for (struct wire_json item = {0}; wire_json_next(list, &item); numbers_add(&message->indexes, (uint64_t)index))
        if (!take_count(item.at, &index))
            return false;
    return true;
}

struct kept_lease {
    size_t names_at; /* in `lease_names`: the application, then the id */
    struct ages ages;
};

static bool take_lease(struct wire_json list, struct peer_message *message)
{
    struct kept_lease lease = {.names_at = message->lease_names.len};
    struct wire_json item = {0};
    for (int name = 0; name < 2; name++) {
        if (!wire_json_next(list, &item) || !wire_json_add_string(item, &message->lease_names))
            return false;
        buf_add_char(&message->lease_names, '\0');
    }
    if (!wire_json_next(list, &item) || !take_count(item.at, &lease.ages.lease))
        return false;
    lease.ages.restored = wire_json_next(list, &item) && *item.at == 't';
    buf_add(&message->leases, &lease, sizeof lease);
    return true;
}

static bool take_leases(struct wire_json list, struct peer_message *message)
{
    message->leases.len = message->lease_names.len = 0; /* of a repeated member, the last counts */
    for (struct wire_json item = {0}; wire_json_next(list, &item);)
        if (!take_lease(item, message))
            return false;
    return true;
}

static bool take_records(struct wire_json list, struct peer_message *message)
{
    message->records = list;
    return true;
}

static const struct member {
    const char *name;
    size_t offset;
    bool (*from_text)(const char *text, void *field);
    bool (*from_list)(struct wire_json list, struct peer_message *message);
    bool counted; /* it has at most PEER_MAX_LEASES items */
} members[] = {
    {"protocol", offsetof(struct peer_message, header.protocol), .from_text = take_number},
    {"ready", offsetof(struct peer_message, header.ready), .from_text = take_flag},
    {"clock", offsetof(struct peer_message, header.clock), .from_text = take_number},
    {"node", offsetof(struct peer_message, header.node), .from_text = take_id},
    {"to", offsetof(struct peer_message, header.to), .from_text = take_id},
    {"digest", offsetof(struct peer_message, header.digest), .from_text = take_id},
    {"rules", offsetof(struct peer_message, header.rules), .from_text = take_id},
    {"evicted", offsetof(struct peer_message, header.evicted), .from_text = take_id},
    {"done", offsetof(struct peer_message, header.done), .from_text = take_number},
    {"digests", offsetof(struct peer_message, digests), .from_text = take_digests},
    {"indexes", .from_list = take_indexes, .counted = true},
    {"leases", .from_list = take_leases, .counted = true},
    {"records", .from_list = take_records},
};

static enum err read_member(struct peer_message *message, const char *name, struct wire_json value, struct errmsg *why)
{
    for (const struct member *member = members; member < members + COUNT_OF(members); member++) {
        if (strcmp(name, member->name) != 0)
            continue;
        if (member->from_list != NULL && !wire_json_is_array(value))
            return err_set(why, ERR_INVALID, "%s is no list", name);
        if (member->counted && wire_json_count(value) > PEER_MAX_LEASES)
            return err_set(why, ERR_TOO_LARGE, "%s is over the limit of %d items", name, PEER_MAX_LEASES);
        bool taken = member->from_list != NULL ? member->from_list(value, message)
                                               : member->from_text(value.at, (char *)message + member->offset);
        return taken ? ERR_OK : err_set(why, ERR_INVALID, "%s has a bad value", name);
    }
    return ERR_OK;
}

enum err peer_message_open(struct peer_message *message, const char *body, size_t len, const struct wire_limits *limits,
                           struct errmsg *why)
{
    *message = (struct peer_message){.limits = limits};
    struct wire_json root, value = {0};
    enum err rc = wire_json_open(body, len, limits, &root, why);
    for (char name[16]; rc == ERR_OK && wire_json_next_member(root, name, sizeof name, &value);)
        rc = read_member(message, name, value, why);
    if (rc != ERR_OK)
        return rc;
    if (message->digests.bytes.failed || message->indexes.bytes.failed || message->leases.failed ||
        message->lease_names.failed)
        return err_nomem(why);
    /* Later versions only add members, and use them only with peers that speak them. */
    return message->header.protocol >= 1 ? ERR_OK : err_set(why, ERR_INVALID, "protocol is missing");
}

void peer_message_close(struct peer_message *message)
{
    numbers_free(&message->digests);
    numbers_free(&message->indexes);
    buf_free(&message->leases);
    buf_free(&message->lease_names);
    *message = (struct peer_message){0};
}

size_t peer_message_lease_count(const struct peer_message *message)
{
    return message->leases.len / sizeof(struct kept_lease);
}

struct peer_lease peer_message_lease(const struct peer_message *message, size_t index)
{
    const struct kept_lease *lease = (const struct kept_lease *)message->leases.data + index;
    const char *app = message->lease_names.data + lease->names_at;
    return (struct peer_lease){app, app + strlen(app) + 1, lease->ages};
}

static enum err read_record(const struct peer_message *message, struct wire_json item, struct replica *replica,
                            struct errmsg *why)
{
    json_t *tree;
    enum err rc = wire_json_load(item, message->limits, &tree, why);
    if (rc == ERR_OK)
        rc = peer_record_read(tree, replica, why);
    json_decref(tree);
    return rc == ERR_TOO_LARGE ? ERR_INVALID : rc;
}

enum err peer_message_read_records(const struct peer_message *message, peer_record_fn *each, void *ctx,
                                   struct errmsg *why)
{
    enum err last_failure = ERR_OK;
    size_t bad_items = 0;
    for (struct wire_json item = {0}; message->records.at != NULL && wire_json_next(message->records, &item);) {
        struct errmsg problem;
        struct replica replica = {0};
        enum err read = read_record(message, item, &replica, &problem);
        enum err rc = read == ERR_OK ? each(ctx, &replica, &problem) : read;
        record_release(&replica.record);
        if (rc != ERR_OK)
            last_failure = err_set(why, rc, "%s", problem.text);
        if (rc == ERR_NOMEM || rc == ERR_CANCELLED)
            break;
        if (read != ERR_OK && wire_json_count_bad_item(message->records, item, &bad_items, &problem) != ERR_OK)
            return err_set(why, ERR_TOO_LARGE, "%s; the last: %s", problem.text, why->text);
    }
    return last_failure;
}
