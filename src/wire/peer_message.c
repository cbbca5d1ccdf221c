/* Node ids as text, and reading a peer message. */
#include "muster/wire/peer_message.h"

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

/* The plain members are read from the text. It has been checked, so a closing brace follows each of them. */
static size_t word_len(const char *text)
{
    size_t len = 0;
    while (text[len] > ' ' && text[len] != ',' && text[len] != '}')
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

static bool is_count(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= PEER_TIME_MAX;
}

static bool take_indexes(json_t *value, void *indexes)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!is_count(json_array_get(value, i)))
            return false;
        numbers_add(indexes, (uint64_t)json_integer_value(json_array_get(value, i)));
    }
    return json_is_array(value);
}

static bool take_leases(json_t *value, void *leases)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *lease = json_array_get(value, i);
        if (!json_is_string(json_array_get(lease, 0)) || !json_is_string(json_array_get(lease, 1)) ||
            !is_count(json_array_get(lease, 2)))
            return false;
    }
    json_decref(*(json_t **)leases);
    *(json_t **)leases = json_incref(value);
    return json_is_array(value) && json_array_size(value) <= PEER_MAX_LEASES;
}

static const struct member {
    const char *name;
    size_t offset;
    bool (*from_text)(const char *text, void *field);
    bool (*from_tree)(json_t *value, void *field);
} members[] = {
    {"protocol", offsetof(struct peer_message, header.protocol), .from_text = take_number},
    {"ready", offsetof(struct peer_message, header.ready), .from_text = take_flag},
    {"clock", offsetof(struct peer_message, header.clock), .from_text = take_number},
    {"node", offsetof(struct peer_message, header.node), .from_text = take_id},
    {"to", offsetof(struct peer_message, header.to), .from_text = take_id},
    {"digest", offsetof(struct peer_message, header.digest), .from_text = take_id},
    {"evicted", offsetof(struct peer_message, header.evicted), .from_text = take_id},
    {"done", offsetof(struct peer_message, header.done), .from_text = take_number},
    {"digests", offsetof(struct peer_message, digests), .from_text = take_digests},
    {"indexes", offsetof(struct peer_message, indexes), .from_tree = take_indexes},
    {"leases", offsetof(struct peer_message, leases), .from_tree = take_leases},
};

static enum err read_member(struct peer_message *message, const char *name, struct wire_json value, struct errmsg *why)
{
    if (strcmp(name, "records") == 0) {
        message->records = value;
        return wire_json_is_array(value) ? ERR_OK : err_set(why, ERR_INVALID, "records is no list");
    }
    for (const struct member *member = members; member < members + COUNT_OF(members); member++) {
        if (strcmp(name, member->name) != 0)
            continue;
        void *field = (char *)message + member->offset;
        json_t *tree = NULL;
        enum err rc = member->from_tree != NULL ? wire_json_load(value, message->limits, &tree, why) : ERR_OK;
        if (rc == ERR_OK &&
            !(member->from_tree != NULL ? member->from_tree(tree, field) : member->from_text(value.at, field)))
            rc = err_set(why, ERR_INVALID, "%s has a bad value", name);
        json_decref(tree);
        return rc;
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
    if (message->digests.bytes.failed || message->indexes.bytes.failed)
        return err_nomem(why);
    /* Later versions only add members, and use them only with peers that speak them. */
    return message->header.protocol >= 1 ? ERR_OK : err_set(why, ERR_INVALID, "protocol is missing");
}

void peer_message_close(struct peer_message *message)
{
    numbers_free(&message->digests);
    numbers_free(&message->indexes);
    json_decref(message->leases);
    *message = (struct peer_message){0};
}

size_t peer_message_lease_count(const struct peer_message *message)
{
    return json_array_size(message->leases);
}

struct peer_lease peer_message_lease(const struct peer_message *message, size_t index)
{
    const json_t *lease = json_array_get(message->leases, index);
    return (struct peer_lease){
        .app = json_string_value(json_array_get(lease, 0)),
        .id = json_string_value(json_array_get(lease, 1)),
        .ages = {.lease = json_integer_value(json_array_get(lease, 2)),
                 .restored = json_is_true(json_array_get(lease, 3))},
    };
}

static enum err read_record(const struct peer_message *message, struct wire_json item, peer_record_fn *each, void *ctx,
                            struct errmsg *why)
{
    json_t *tree;
    struct replica replica = {0};
    enum err rc = wire_json_load(item, message->limits, &tree, why);
    if (rc == ERR_OK)
        rc = peer_record_read(tree, &replica, why);
    json_decref(tree);
    if (rc == ERR_OK)
        rc = each(ctx, &replica, why);
    record_release(&replica.record);
    return rc;
}

enum err peer_message_read_records(const struct peer_message *message, peer_record_fn *each, void *ctx,
                                   struct errmsg *why)
{
    enum err last_failure = ERR_OK;
    struct wire_json item = {0};
    while (last_failure != ERR_NOMEM && message->records.at != NULL && wire_json_next(message->records, &item)) {
        struct errmsg problem;
        enum err rc = read_record(message, item, each, ctx, &problem);
        if (rc != ERR_OK)
            last_failure = err_set(why, rc, "%s", problem.text);
    }
    return last_failure;
}
