/* peer_attributions.h: the member `attributions` of a record in a peer message. No state. */
#pragma once
#include <jansson.h>

#include "muster/base/buf.h"
#include "muster/registry/attribution.h"

/* Writes the member after a comma; nothing for NULL. */
void peer_attributions_write(struct buf *out, const struct attributions *packed);

/* What cannot be read is left out, since a record counts without it. May give NULL. */
struct attributions *peer_attributions_read(const json_t *record);
