/* properties.h: Java's .properties format, with Spring's #--- between documents. Part of a load. */
#pragma once
#include "sources.h"

/* Makes one source for each document in `text`. */
void properties_read(struct load *load, const char *path, const struct buf *text);
