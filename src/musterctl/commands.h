/* commands.h: what a command runs with, and the commands, which only main.c calls.
 * A command returns ERR_INVALID for wrong usage (exit 2) and any other error for "refused or not so" (exit 1). The code
 * also gives the `kind` of the JSON error, so ERR_IO is only for servers that cannot be reached, and ERR_NOT_FOUND only
 * for something that the user named. */
#pragma once
#include <jansson.h>

#include "client.h"

struct ctl {
    const struct invocation *call;
    bool json;
    struct login login;
    struct servers servers; /* --server's; none for a command that names its own */
};

typedef enum err command_fn(struct ctl *ctl, struct errmsg *why);

command_fn ctl_apps, ctl_instances, ctl_callers, ctl_checks, ctl_peers, ctl_tasks, ctl_history; /* lists.c */
command_fn ctl_show;                                                                            /* show.c */
command_fn ctl_guard;                                                                           /* guard.c */
command_fn ctl_status;                                                                          /* status.c */
command_fn ctl_watch;                                                                           /* watch.c */
command_fn ctl_wait;                                                                            /* wait.c */
command_fn ctl_drain, ctl_restore, ctl_remove, ctl_set_metadata;                                /* drain.c */
command_fn ctl_rule_set, ctl_rule_list, ctl_rule_remove;                                        /* rule.c */
command_fn ctl_export;                                                                          /* export.c */
command_fn ctl_import;                                                                          /* import.c */
command_fn ctl_logins;                                                                          /* logins.c */
command_fn ctl_announce;                                                                        /* announce.c */
command_fn ctl_compare;                                                                         /* compare.c */

/* One long poll, for the command's APP if it has one. Moves `cursor`, of CURSOR_SIZE, on; without one it gets the
 * present. The caller releases `*reply`. If the node does not know the cursor, `*reply` is NULL and the cursor becomes
 * "". */
enum err ctl_poll_changes(struct ctl *ctl, char *cursor, mono_ms wait, json_t **reply, struct errmsg *why);

enum err ctl_print_rules(const json_t *rules, struct errmsg *why); /* as `rule list` does */
