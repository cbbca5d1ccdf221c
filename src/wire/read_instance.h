/* read_instance.h: the rules that turn a tree into an instance, whichever format it came from. Thread-safe. */
#pragma once
#include "muster/wire/registration.h"

/* Applies the format, application and Amazon rule of `request`; its body is not looked at. Results are as in
 * registration.h. `*undecodable` tells a member of the wrong kind from a failed check. */
enum err read_instance(const json_t *json, const struct wire_registration *request, struct served *served,
                       bool *undecodable, struct errmsg *why);
