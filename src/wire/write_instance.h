/* write_instance.h: an instance, for each payload that holds one. No state. */
#pragma once
#include "writer.h"

/* The members, in the writer's style. The caller opens and closes the group. */
void write_instance_members(struct writer *writer, const struct served *served);

/* The whole group, under `name`. Nothing for NULL. */
void write_instance(struct writer *writer, const char *name, const struct served *served);
