/* placeholders.h: ${name:default} in a property's value, against every source in force. Part of a load. */
#pragma once
#include "sources.h"

struct resolved {
    const char *text;
    const char *shown;   /* with URLs' passwords masked, and whatever came from a secret */
    const char *missing; /* the first placeholder that has no value, and so stayed as text; or NULL */
    const char *failure; /* why the text must not be used, or NULL */
};

/* Whether `text` is a value of Spring Cloud's or Jasypt's that only their key could read. */
bool text_is_encrypted(const char *text);

/* Such as @project.version@, which a build fills in. */
bool text_has_maven_token(const char *text);
#define UNFILLED "has a token between two @ that Maven has not filled in; take the file from the built jar"

struct resolved property_resolve(struct config_load *load, struct property *property);

/* Its comma list, empty for NULL. A failure, a placeholder without a value or a Maven token is a problem. */
struct text_list property_list(struct config_load *load, struct property *property);

/* Whether some source sets `name` to false. */
bool sources_switch_off(struct config_load *load, const char *name);
