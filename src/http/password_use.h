/* password_use.h: the callers of one password. The policies that have that password share it by counting references.
 * Thread-safe; nothing is locked under its lock. */
#pragma once
#include "muster/http/logins.h"

struct password_use;

struct password_use *password_use_new(wall_ms now); /* NULL means out of memory */
struct password_use *password_use_ref(struct password_use *use);
void password_use_unref(struct password_use *use); /* accepts NULL */

/* `app` and `agent` may be NULL. */
void password_use_note(struct password_use *use, const char *address, const char *app, const char *agent, wall_ms now);

/* Fills in the times and the callers. */
void password_use_report(struct password_use *use, struct login_report *report);
