/* scope.h: the applications and VIPs that a caller wants to see. Immutable; threads share it by counting references.
 * A name is a glob, as in fnmatch(3), and matches in any letter case. A NULL scope covers everything. */
#pragma once
#include "muster/base/err.h"
#include "muster/registry/instance.h"

#define SCOPE_MAX_NAMES 64
#define SCOPE_MAX_NAME_BYTES 255
#define SCOPE_MAX_BYTES 2048

struct scope;

/* `only` is like "orders+billing-*". `own` is the caller's application, which joins the names and is no glob; it may be
 * NULL. ERR_INVALID and ERR_NOMEM fill in `why`. */
enum err scope_parse(const char *only, const char *own, struct scope **scope, struct errmsg *why);

/* Both accept NULL. */
struct scope *scope_ref(struct scope *scope);
void scope_unref(struct scope *scope);

/* Whether a name matches the instance's application, or one of its VIPs or secure VIPs. */
bool scope_covers(const struct scope *scope, const struct instance *instance);

/* Whether a name matches this one. An instance of another application may still be covered, by a VIP. */
bool scope_covers_application(const struct scope *scope, const char *app);

/* The names in upper case and in order, each once, such as "BILLING-*+ORDERS+SHOP". Parsing it gives an equal scope, as
 * long as it is within the bounds. "" for NULL. */
const char *scope_text(const struct scope *scope);

/* About how much memory it takes. 0 for NULL. */
size_t scope_size(const struct scope *scope);
