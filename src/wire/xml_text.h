/* xml_text.h: escapes names and text as XStream does for Eureka, except where a strict parser would refuse the result.
 * Takes valid UTF-8 and appends to `out`. Thread-safe. */
#pragma once
#include "muster/base/buf.h"

/* A character that XML cannot hold becomes U+FFFD. */
void xml_add_text(struct buf *out, const char *text);

/* Any text as an element's name, without loss. */
void xml_add_name(struct buf *out, const char *name);

/* The reverse of xml_add_name. What is no valid escape stays as it is. */
void xml_add_unescaped_name(struct buf *out, const char *name);
