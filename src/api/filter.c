#include "filter.h"

#include <stdlib.h>

#include "describe.h"
#include "handlers.h"
#include "query.h"

static bool read_status(struct filter *filter, struct http_request *request)
{
    char *name;
    if (!query_upper(request, "status", &name))
        return false;
    filter->by_status = name != NULL;
    bool valid = name == NULL || status_parse(name, &filter->status);
    free(name);
    if (!valid)
        http_reply_error(request, 400, "status: must be UP, DOWN, STARTING, OUT_OF_SERVICE or UNKNOWN");
    return valid;
}

bool filter_open(struct filter *filter, struct http_request *request)
{
    *filter = (struct filter){.request = request, .zone = query_text(request, "zone")};
    return query_upper(request, "app", &filter->app) && query_upper(request, "q", &filter->search) &&
           read_status(filter, request);
}

void filter_free(struct filter *filter)
{
    free(filter->app);
    free(filter->search);
}

static bool is_ascii(const char *text)
{
    while (*text != '\0' && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

/* Nearly all text is ASCII, and searching that allocates nothing. */
static bool found_in(struct filter *filter, const char *text)
{
    if (is_ascii(text))
        return strcasestr(text, filter->search) != NULL;
    char *upper = text_upper(text);
    filter->failed |= upper == NULL;
    bool found = upper != NULL && strstr(upper, filter->search) != NULL;
    free(upper);
    return found;
}

static bool search_finds(struct filter *filter, const struct instance *instance)
{
    const struct instance_fields *fields = &instance->fields;
    bool found = found_in(filter, instance->key->app) || found_in(filter, instance->key->id) ||
                 found_in(filter, fields->text[INSTANCE_HOST_NAME]) ||
                 found_in(filter, fields->text[INSTANCE_IP_ADDRESS]);
    for (size_t i = 0; !found && i < fields->metadata.count; i++)
        found = found_in(filter, fields->metadata.items[i].name) || found_in(filter, fields->metadata.items[i].value);
    return found;
}

static bool text_is(const char *text, const char *wanted)
{
    return text != NULL && strcmp(text, wanted) == 0;
}

static bool metadata_matches(const struct http_request *request, struct pairs metadata)
{
    for (struct http_pair pair = {0}; http_query_next(request, &pair);)
        if (text_starts_with(pair.name, FILTER_METADATA) &&
            !text_is(pairs_find(metadata, pair.name + strlen(FILTER_METADATA)), pair.value))
            return false;
    return true;
}

bool filter_admits(struct filter *filter, const struct served *served)
{
    const struct instance *instance = served->instance;
    return (!filter->by_status || served->status == filter->status) &&
           (filter->zone == NULL || text_is(instance_zone(instance), filter->zone)) &&
           metadata_matches(filter->request, instance->fields.metadata) &&
           (filter->search == NULL || search_finds(filter, instance));
}
