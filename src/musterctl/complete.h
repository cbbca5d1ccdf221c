/* complete.h: `musterctl --complete WORD... PARTIAL`, which the scripts in conf/completion call. For the main thread
 * only. */
#pragma once
#include "commands.h"

/* `argv[0]` is skipped, and the last word is the one under the cursor. Prints a line for each candidate, with a tab and
 * a description if it has one. False means that the shell should offer files. */
bool ctl_complete(const struct command *commands, int argc, char **argv);
