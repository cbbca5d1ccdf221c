/* xml_text.h: escapes names and text as XStream does for Eureka, except where a strict parser would refuse the result.
 * Takes valid UTF-8 and appends to `out`. Thread-safe. */
#pragma once
#include "muster/base/buf.h"

/* A character that XML cannot hold becomes U+FFFD. */
void xml_add_text(struct buf *out, const char *text);

/* As xml_add_text, but with the fewer escapes of the encoder that Java uses for the compact form. */
void xml_add_compact_text(struct buf *out, const char *text);

/* False for what would make a Java server's XML ill-formed: in a name, a colon or no character at all; elsewhere, a
 * character that XML cannot hold. */
bool xml_is_fit_for_java(const char *text, bool is_name);

/* `text`, unescaped, with U+FFFD for each such fault. */
void xml_add_fit_for_java(struct buf *out, const char *text, bool is_name);

/* Any text as an element's name, without loss. */
void xml_add_name(struct buf *out, const char *name);

/* The reverse of xml_add_name. What is no valid escape stays as it is. */
void xml_add_unescaped_name(struct buf *out, const char *name);
