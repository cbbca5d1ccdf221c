#include "muster/wire/rule.h"

#include <stdlib.h>

#include "decode.h"
#include "muster/base/text.h"
#include "schema.h"

#define NAME_SIGNS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define MAX_PAIRS 32
#define AUTHOR_MAX 256
#define UNTIL_MAX (INT64_C(1) << 48)

static const char *const field_names[RULE_FIELDS] = {"app", "id", "host", "ip", "zone", "group"};

/* ---- Writing ---- */

/* Takes over `value`. After a failure `*object` is NULL. */
static void set_member(json_t **object, const char *name, json_t *value)
{
    if (json_object_set_new(*object, name, value) != 0) {
        json_decref(*object);
        *object = NULL;
    }
}

json_t *wire_pairs_to_json(struct pairs pairs)
{
    json_t *object = json_object();
    for (size_t i = 0; i < pairs.count; i++)
        set_member(&object, pairs.items[i].name, json_string(pairs.items[i].value));
    return object;
}

json_t *wire_rule_to_json(const struct rule *rule)
{
    const struct rule_fields *fields = &rule->fields;
    json_t *match = json_object();
    for (size_t i = 0; i < RULE_FIELDS; i++)
        if (fields->match[i] != NULL)
            set_member(&match, field_names[i], json_string(fields->match[i]));
    if (fields->match_metadata.count > 0)
        set_member(&match, "metadata", wire_pairs_to_json(fields->match_metadata));
    return json_pack("{so ss? so ss? so ss? ss? ss?}", "match", match, "status",
                     fields->drains ? status_name(STATUS_OUT_OF_SERVICE) : NULL, "metadata",
                     wire_pairs_to_json(fields->metadata), "reason", text_nonempty(fields->reason), "until",
                     fields->until != 0 ? json_integer(fields->until) : json_null(), "user",
                     text_nonempty(fields->user), "address", text_nonempty(fields->address), "node",
                     text_nonempty(fields->node));
}

void wire_write_rule(struct buf *out, const struct rule *rule)
{
    json_t *object = wire_rule_to_json(rule);
    size_t len = object != NULL ? json_dumpb(object, NULL, 0, JSON_COMPACT) : 0;
    if (len > 0 && buf_reserve(out, len) && json_dumpb(object, out->data + out->len, len, JSON_COMPACT) == len)
        out->data[out->len += len] = '\0';
    else
        out->failed = true;
    json_decref(object);
}

/* ---- Reading ---- */

/* Its texts are borrowed from the JSON, but for those that had to be made. */
struct draft {
    struct rule_fields fields;
    struct pair pairs[2 * MAX_PAIRS];
    char numbers[2 * MAX_PAIRS][WORD_SIZE]; /* people write a weight as a number */
    size_t pair_count;
    char *app;
    struct errmsg *why;
};

static bool is_absent(const json_t *value)
{
    return value == NULL || json_is_null(value);
}

static enum err read_pairs(struct draft *draft, json_t *object, const char *path, struct pairs *pairs)
{
    if (!is_absent(object) && !json_is_object(object))
        return err_set(draft->why, ERR_INVALID, "%s: must be an object of keys and values", path);
    if (json_object_size(object) > MAX_PAIRS)
        return err_set(draft->why, ERR_INVALID, "%s: has more than the limit of %d keys", path, MAX_PAIRS);
    *pairs = (struct pairs){draft->pairs + draft->pair_count, json_object_size(object)};
    const char *name;
    const json_t *value;
    json_object_foreach(object, name, value) {
        struct pair pair = {name, scalar_text(value, draft->numbers[draft->pair_count])};
        if (*name == '\0' || strcmp(name, SCHEMA_CLASS_KEY) == 0)
            return err_set(draft->why, ERR_INVALID, "%s: \"%s\" cannot be a key", path, name);
        if (pair.value == NULL)
            return err_set(draft->why, ERR_INVALID, "%s.%.60s: must be a text", path, name);
        draft->pairs[draft->pair_count++] = pair;
    }
    return ERR_OK;
}

static enum err read_condition(struct draft *draft, const char *name, json_t *value)
{
    if (strcmp(name, "metadata") == 0)
        return read_pairs(draft, value, "match.metadata", &draft->fields.match_metadata);
    for (size_t i = 0; i < RULE_GROUP; i++) {
        if (strcmp(name, field_names[i]) != 0)
            continue;
        /* Taking an empty one for "any" would let a script's unset variable drain everything. */
        if (text_is_empty(draft->fields.match[i] = json_string_value(value)))
            return err_set(draft->why, ERR_INVALID, "match.%s: must be a text that is not empty", name);
        return ERR_OK;
    }
    return err_set(draft->why, ERR_INVALID, "match.%.60s: is unknown; use app, id, host, ip, zone or metadata", name);
}

static enum err read_match(struct draft *draft, json_t *match)
{
    struct rule_fields *fields = &draft->fields;
    const char *name;
    json_t *value;
    json_object_foreach(match, name, value) {
        enum err rc = read_condition(draft, name, value);
        if (rc != ERR_OK)
            return rc;
    }
    if (fields->match[RULE_APP] != NULL &&
        (fields->match[RULE_APP] = draft->app = text_upper(fields->match[RULE_APP])) == NULL)
        return err_nomem(draft->why);
    size_t bytes = pairs_size(fields->match_metadata);
    for (size_t i = 0; i < RULE_FIELDS; i++)
        bytes += fields->match[i] != NULL ? strlen(fields->match[i]) : 0;
    if (bytes == 0)
        return err_set(draft->why, ERR_INVALID, "match: must name an app, id, host, ip, zone or metadata");
    if (bytes > RULE_MATCH_BYTES)
        return err_set(draft->why, ERR_INVALID, "match: is larger than the limit of %d bytes", RULE_MATCH_BYTES);
    return ERR_OK;
}

static enum err read_effect(struct draft *draft, const json_t *object)
{
    struct rule_fields *fields = &draft->fields;
    const json_t *status = json_object_get(object, "status");
    fields->drains = !is_absent(status);
    if (fields->drains &&
        (!json_is_string(status) || strcmp(json_string_value(status), status_name(STATUS_OUT_OF_SERVICE)) != 0))
        return err_set(draft->why, ERR_INVALID, "status: a rule can only set OUT_OF_SERVICE");
    enum err rc = read_pairs(draft, json_object_get(object, "metadata"), "metadata", &fields->metadata);
    if (rc != ERR_OK)
        return rc;
    if (pairs_size(fields->metadata) > RULE_METADATA_BYTES)
        return err_set(draft->why, ERR_INVALID, "metadata: is larger than the limit of %d bytes", RULE_METADATA_BYTES);
    if (!fields->drains && fields->metadata.count == 0)
        return err_set(draft->why, ERR_INVALID, "a rule needs a status or metadata to set");
    return ERR_OK;
}

static enum err read_text(const json_t *object, const char *name, size_t max, const char **text, struct errmsg *why)
{
    const json_t *value = json_object_get(object, name);
    *text = json_string_value(value);
    if (!is_absent(value) && (*text == NULL || strlen(*text) > max))
        return err_set(why, ERR_INVALID, "%s: must be a text of at most %zu bytes", name, max);
    return ERR_OK;
}

static enum err read_fields(struct draft *draft, const json_t *object)
{
    const char *name = draft->fields.name;
    if (*name == '\0' || *name == '.' || strlen(name) > RULE_NAME_MAX || name[strspn(name, NAME_SIGNS)] != '\0')
        return err_set(draft->why, ERR_INVALID,
                       "a rule's name has up to %d letters, digits, '.', '_' and '-', and starts with no dot",
                       RULE_NAME_MAX);
    const json_t *until = json_object_get(object, "until");
    draft->fields.until = json_integer_value(until);
    if (!is_absent(until) && (draft->fields.until <= 0 || draft->fields.until > UNTIL_MAX))
        return err_set(draft->why, ERR_INVALID, "until: must be a time in milliseconds since 1970");
    enum err rc = read_match(draft, json_object_get(object, "match"));
    if (rc == ERR_OK)
        rc = read_effect(draft, object);
    return rc == ERR_OK ? read_text(object, "reason", RULE_REASON_MAX, &draft->fields.reason, draft->why) : rc;
}

static enum err read_rule(const json_t *object, const struct rule_fields *given, struct rule **rule, struct errmsg *why)
{
    struct draft draft = {
        .fields = {.name = given->name, .user = given->user, .address = given->address, .node = given->node},
        .why = why};
    enum err rc = read_fields(&draft, object);
    if (rc == ERR_OK && (*rule = rule_new(&draft.fields)) == NULL)
        rc = err_nomem(why);
    free(draft.app);
    return rc;
}

static bool is_known(const char *member)
{
    /* The last six come with a rule that was listed, and is now sent back. */
    static const char *const known[] = {"match", "status",  "metadata", "reason", "until",  "name",
                                        "user",  "address", "node",     "since",  "matched"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(member, known[i]) == 0)
            return true;
    return false;
}

enum err wire_read_rule(const json_t *object, const struct rule_fields *given, struct rule **rule, struct errmsg *why)
{
    if (!json_is_object(object))
        return err_set(why, ERR_INVALID, "a rule must be a JSON object");
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)object, name, value)
        if (!is_known(name))
            return err_set(why, ERR_INVALID, "%.60s: is unknown; use match, status, metadata, reason or until", name);
    return read_rule(object, given, rule, why);
}

enum err wire_read_ruling(const json_t *object, struct record *parts, struct errmsg *why)
{
    struct rule_fields given = {.name = parts->key->id};
    struct rule *rule = NULL;
    enum err rc = stamp_exists(parts->override.stamp) ? ERR_OK : err_set(why, ERR_INVALID, "a rule has no stamp");
    if (rc == ERR_OK)
        rc = read_text(object, "user", AUTHOR_MAX, &given.user, why);
    if (rc == ERR_OK)
        rc = read_text(object, "address", AUTHOR_MAX, &given.address, why);
    if (rc == ERR_OK)
        rc = read_text(object, "node", AUTHOR_MAX, &given.node, why);
    if (rc == ERR_OK)
        rc = read_text(object, "reason", RULE_REASON_MAX, &given.reason, why);
    if (rc == ERR_OK && !key_is_group(parts->key))
        rc = read_rule(object, &given, &rule, why);
    else if (rc == ERR_OK && (rule = rule_new_group(parts->key->id, &given)) == NULL)
        rc = err_nomem(why);
    record_from_parts(parts, rule);
    return rc;
}
