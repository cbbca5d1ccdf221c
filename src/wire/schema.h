/* schema.h: the names and rules of an instance's document that reading and writing share. No state. */
#pragma once
#include "muster/registry/served.h"

/* Java takes this key of a map for its type, so it is never an entry. */
#define SCHEMA_CLASS_KEY "@class"
#define SCHEMA_AMAZON_ID "instance-id"

#define SCHEMA_ACTION_COUNT 3
extern const char *const schema_action_names[SCHEMA_ACTION_COUNT];
extern const char *const schema_text_names[INSTANCE_TEXT_COUNT];

/* The instanceId to write for the instance whose identity is `id`, or NULL. Spring derives an absent one from the
 * metadata each time it reads or writes a record, so a record with that key states its id. */
const char *schema_stated_id(const struct instance_fields *fields, const char *id);
