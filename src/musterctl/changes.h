/* changes.h: follows a node's changes by long poll, those of the command's APP if it has one. No state. */
#pragma once
#include "ctl.h"
#include "pages.h"

#define POLL_RETRY_PAUSE 250

/* Moves `cursor` on; without one it gets the present. The caller releases `*reply`. If the node does not know the
 * cursor, `*reply` is NULL and the cursor becomes "". */
enum err ctl_poll_changes(struct ctl *ctl, char cursor[CURSOR_SIZE], mono_ms wait, json_t **reply, struct errmsg *why);
