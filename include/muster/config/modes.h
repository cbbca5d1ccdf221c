/* modes.h: the flags that make musterd print something and exit. No state. Each printer appends whole lines to `out`,
 * with secrets masked; the caller checks `out->failed`. */
#pragma once
#include "muster/base/buf.h"
#include "muster/config/settings.h"

/* The first mode flag among the arguments. It is settings_load that refuses a wrong argument. */
enum run_mode mode_from_arguments(int argc, char *const *argv);

void mode_print_help(struct buf *out);
void mode_print_version(struct buf *out);
void mode_print_reference(struct buf *out); /* docs/settings.md */
void mode_print_config(const struct settings *settings, struct buf *out);

/* What a start checks beyond the load. */
typedef enum err settings_verify_fn(const struct settings *settings, struct errmsg *why);

/* Loads, and prints what becomes of each key and every problem. `verify` may be NULL. Returns the exit status: 0, or 2
 * if a start would fail. */
int mode_check_config(const struct settings_input *input, settings_verify_fn *verify, struct buf *out);
