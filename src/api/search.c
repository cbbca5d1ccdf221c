#include "search.h"

#include <stdlib.h>

#include "handlers.h"
#include "query.h"

#define SPACES " \t\r\n"

static char *copy_of(struct search *search, const char *text, size_t len)
{
    char *copy = strndup(text, len);
    search->failed |= copy == NULL;
    return copy;
}

static void add_word(struct search *search, const char *text, size_t len)
{
    struct search_word *word = &search->words[search->count++];
    if ((word->text = copy_of(search, text, len)) == NULL)
        return;
    const char *equals = strchr(word->text, '='), *colon = strrchr(word->text, ':');
    if (equals != NULL) {
        word->name = copy_of(search, word->text, (size_t)(equals - word->text));
        word->value = equals + 1;
    }
    if (colon != NULL && text_to_int(colon + 1, &word->port)) {
        size_t bracket = word->text[0] == '[' && colon[-1] == ']';
        word->host = copy_of(search, word->text + bracket, (size_t)(colon - word->text) - 2 * bracket);
    }
}

bool search_open(struct search *search, struct http_request *request)
{
    *search = (struct search){0};
    char *text;
    if (!query_upper(request, "q", &text))
        return false;
    for (const char *at = text; at != NULL && *(at += strspn(at, SPACES)) != '\0';) {
        size_t len = search->count + 1 < SEARCH_MAX_WORDS ? strcspn(at, SPACES) : strlen(at);
        add_word(search, at, len);
        at += len;
    }
    /* Spaces alone must not select everything. */
    if (text != NULL && search->count == 0)
        add_word(search, text, strlen(text));
    free(text);
    if (search->failed)
        http_reply_out_of_memory(request);
    return !search->failed;
}

void search_free(struct search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        free(search->words[i].text);
        free(search->words[i].name);
        free(search->words[i].host);
    }
}

static bool is_ascii(const char *text)
{
    while (*text != '\0' && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

/* Nearly all text is ASCII, and searching that allocates nothing. */
static bool holds(struct search *search, const char *text, const char *wanted, enum search_fit fit)
{
    if (is_ascii(text))
        return fit == SEARCH_WHOLE ? strcasecmp(text, wanted) == 0 : strcasestr(text, wanted) != NULL;
    char *upper = text_upper(text);
    search->failed |= upper == NULL;
    bool found = upper != NULL && (fit == SEARCH_WHOLE ? strcmp(upper, wanted) == 0 : strstr(upper, wanted) != NULL);
    free(upper);
    return found;
}

static bool in_fields(struct search *search, const struct search_word *word, struct pairs fields, enum search_fit fit)
{
    for (size_t i = 0; i < fields.count; i++) {
        const struct pair *field = &fields.items[i];
        if (field->value == NULL)
            continue;
        if (holds(search, field->value, word->text, fit) ||
            (word->name != NULL && holds(search, field->name, word->name, SEARCH_WHOLE) &&
             holds(search, field->value, word->value, SEARCH_WHOLE)))
            return true;
    }
    return false;
}

static bool in_names(struct search *search, const struct search_word *word, struct pairs fields, enum search_fit fit)
{
    for (size_t i = 0; i < fields.count; i++)
        if (holds(search, fields.items[i].name, word->text, fit))
            return true;
    return false;
}

static bool names_host(struct search *search, const struct search_word *word, const char *host, const char *ip,
                       enum search_fit fit)
{
    return word->host != NULL && (holds(search, host, word->host, fit) || holds(search, ip, word->host, fit));
}

static bool names_port(const struct search_word *word, struct port port)
{
    return port.enabled && port.number == word->port;
}

bool search_finds_instance(struct search *search, const struct instance *instance, enum search_fit fit)
{
    if (search->count == 0)
        return true;
    const struct instance_fields *fields = instance->common;
    const char *host = instance->host, *ip = instance_ip(instance);
    struct pair own[] = {{"app", instance->key->app},
                         {"id", instance->key->id},
                         {"host", host},
                         {"ip", ip},
                         {"zone", instance_zone(instance)}};
    for (const struct search_word *word = search->words; word < search->words + search->count; word++) {
        bool on_port = names_port(word, fields->port) || names_port(word, fields->secure_port);
        if (!in_fields(search, word, (struct pairs){.items = own, .count = COUNT_OF(own)}, fit) &&
            !in_fields(search, word, fields->metadata, fit) && !in_names(search, word, fields->metadata, fit) &&
            !(on_port && names_host(search, word, host, ip, fit)))
            return false;
    }
    return true;
}

/* An event has no port, so HOST:PORT finds those of the host. */
bool search_finds_event(struct search *search, const struct history_event *event)
{
    const char *const *text = event->text;
    struct pair own[] = {{"app", text[HISTORY_APP]},  {"id", text[HISTORY_ID]},       {"host", text[HISTORY_HOST]},
                         {"ip", text[HISTORY_IP]},    {"user", text[HISTORY_AUTHOR]}, {"reason", text[HISTORY_REASON]},
                         {"rule", text[HISTORY_RULE]}};
    for (const struct search_word *word = search->words; word < search->words + search->count; word++)
        if (!in_fields(search, word, (struct pairs){.items = own, .count = COUNT_OF(own)}, SEARCH_PART) &&
            !(!text_is_empty(word->host) &&
              names_host(search, word, text[HISTORY_HOST], text[HISTORY_IP], SEARCH_WHOLE)))
            return false;
    return true;
}
