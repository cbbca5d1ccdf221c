/* api.h: reads the JSON of Muster's own routes. No state. */
#pragma once
#include <jansson.h>

#include "client.h"

/* The reply must be an object that has `member`. The caller releases `*reply`, which is NULL on failure. */
enum err ctl_parse_reply(const struct server *server, const struct request *request, const char *member, json_t **reply,
                         struct errmsg *why);
/* The same for a GET under muster/v1/ that needs no escaping. */
enum err ctl_get(struct servers *servers, const char *path, const char *member, json_t **reply, struct errmsg *why);

/* Follows a URL. */
#define KNOWS_NO_CALLERS "does not track callers: it is a Java server, or a Muster node that needs an upgrade"

#define CURSOR_SIZE 64

/* Set the first five fields, and leave the rest zero. */
struct pages {
    const char *member;                           /* the list in each page */
    size_t limit;                                 /* 0: all */
    void (*visit)(void *ctx, const json_t *item); /* may be NULL */
    void *ctx;
    json_t *unreachable; /* may be NULL; else gets the URLs that the pages list under that name, once each */

    size_t count;
    bool more;                /* the limit left items out */
    char cursor[CURSOR_SIZE]; /* the first page's, to watch from */
};

/* Follows `next`, on the node that gave the first page. */
enum err ctl_read_pages(struct servers *servers, struct request *request, struct pages *pages, struct errmsg *why);

/* The PUT that sets a rule. `rule` is NULL if memory ran out. */
struct request ctl_rule_request(const char *name, const json_t *rule);
/* The list of rules in force, for the caller to release; NULL if the server does not give it. */
json_t *ctl_rules_of(struct server *server);

/* A member that is a string; else "". */
const char *ctl_text_of(const json_t *object, const char *name);
/* A member that is an integer; else 0. */
int64_t ctl_number_of(const json_t *object, const char *name);
/* The first item of `list` whose member `name` is `text`; else NULL. Nothing is found by "". */
const json_t *ctl_find(const json_t *list, const char *name, const char *text);
