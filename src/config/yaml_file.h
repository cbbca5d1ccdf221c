/* yaml_file.h: YAML, flattened into dotted keys. Part of a load. */
#pragma once
#include "sources.h"

/* Makes one source for each document in `text`. */
void yaml_read(struct config_load *load, const char *path, const struct buf *text);

/* A double as Java prints it. */
const char *scalar_from_real(struct arena *arena, double value);
