/* properties.h: Java's .properties format, with Spring's #--- between documents. Part of a load. */
#pragma once
#include "sources.h"

/* Makes one source for each document in `bytes`. Without an `encoding` they are Latin-1, as in Spring. */
void properties_read(struct config_load *load, const char *path, const struct buf *bytes, const char *encoding);
