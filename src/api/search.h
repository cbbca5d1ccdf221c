/* search.h: the parameter `q`, as docs/api.md describes it. One thread at a time. */
#pragma once
#include "muster/http/route.h"
#include "muster/store/history.h"

/* The last takes the rest of the text, with its spaces. */
#define SEARCH_MAX_WORDS 16

/* In upper case. */
struct search_word {
    char *text;
    char *name; /* of NAME=VALUE, or NULL */
    const char *value;
    char *host; /* of HOST:PORT, or NULL */
    int64_t port;
};

struct search {
    struct search_word words[SEARCH_MAX_WORDS];
    size_t count; /* with none, everything is found */
    bool failed;  /* memory ran out, so an answer may have been wrong */
};

/* Whether a word may be part of a text, or must be all of it. */
enum search_fit { SEARCH_PART, SEARCH_WHOLE };

/* False means that the request has been answered. Follow with search_free, whatever the result. */
bool search_open(struct search *search, struct http_request *request);
void search_free(struct search *search); /* accepts a zeroed one */

bool search_finds_instance(struct search *search, const struct instance *instance, enum search_fit fit);
bool search_finds_event(struct search *search, const struct history_event *event);
