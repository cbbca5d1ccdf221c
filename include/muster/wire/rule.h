/* rule.h: a rule in JSON, as the API, peers and the state directory have it. Thread-safe. */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/base/err.h"
#include "muster/registry/record.h"

/* Reads what an operator has sent, and refuses a member that it does not know, since a misspelt condition would match
 * too much. Takes the name, user, address and node from `given`. ERR_INVALID or ERR_NOMEM; after ERR_OK, release
 * `*rule`. */
enum err wire_read_rule(const json_t *object, const struct rule_fields *given, struct rule **rule, struct errmsg *why);

/* An object. NULL means out of memory. */
json_t *wire_pairs_to_json(struct pairs pairs);

/* All but the name. NULL means out of memory. */
json_t *wire_rule_to_json(const struct rule *rule);
void wire_write_rule(struct buf *out, const struct rule *rule);

/* Makes a rule's record of `parts` (record_from_parts), with what wire_write_rule wrote. A group of the first release
 * has no such `object`. Fails as wire_read_rule does; release the record either way. */
enum err wire_read_ruling(const json_t *object, struct record *parts, struct errmsg *why);
