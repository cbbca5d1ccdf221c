#include "query.h"

#include <stdlib.h>

#include "handlers.h"
#include "muster/base/duration.h"
#include "muster/base/timestamp.h"
#include "muster/wire/peer_message.h"

static bool is_prefix(const char *known)
{
    return known[strlen(known) - 1] == '.';
}

static bool name_is(const char *name, const char *known)
{
    return is_prefix(known) ? text_starts_with(name, known) : strcmp(name, known) == 0;
}

static void refuse_unknown(struct http_request *request, const char *name, const char *const *known)
{
    struct buf names = {0};
    for (size_t i = 0; known[i] != NULL; i++)
        buf_printf(&names, "%s%s%s", i > 0 ? ", " : "", known[i], is_prefix(known[i]) ? "KEY" : "");
    http_reply_error(request, 400, "%.200s: no such parameter; this route takes %s", name,
                     known[0] != NULL ? buf_text(&names) : "none");
    buf_free(&names);
}

bool query_check(struct http_request *request, const char *const *known)
{
    uint32_t seen = 0;
    for (struct http_pair pair = {0}; http_query_next(request, &pair);) {
        size_t i = 0;
        while (known[i] != NULL && !name_is(pair.name, known[i]))
            i++;
        if (known[i] == NULL) {
            refuse_unknown(request, pair.name, known);
            return false;
        }
        if ((seen & (1U << i)) != 0 && !is_prefix(known[i])) {
            http_reply_error(request, 400, "%s: may be given only once", pair.name);
            return false;
        }
        seen |= 1U << i;
    }
    return true;
}

const char *query_text(const struct http_request *request, const char *name)
{
    return text_nonempty(http_query(request, name));
}

bool query_upper(struct http_request *request, const char *name, char **text)
{
    const char *given = query_text(request, name);
    *text = given != NULL ? text_upper(given) : NULL;
    if (given == NULL || *text != NULL)
        return true;
    http_reply_out_of_memory(request);
    return false;
}

bool query_flag(struct http_request *request, const char *name, bool *flag)
{
    const char *text = http_query(request, name);
    if (text == NULL)
        return true;
    *flag = strcmp(text, "true") == 0;
    if (*flag || strcmp(text, "false") == 0)
        return true;
    http_reply_error(request, 400, "%s: must be true or false", name);
    return false;
}

bool query_reason(struct http_request *request, const char **reason)
{
    *reason = query_text(request, "reason");
    if (*reason == NULL || strlen(*reason) <= RULE_REASON_MAX)
        return true;
    http_reply_error(request, 400, "reason: is longer than the limit of %d bytes", RULE_REASON_MAX);
    return false;
}

bool query_limit(struct http_request *request, size_t max, size_t *limit)
{
    const char *text = query_text(request, "limit");
    int64_t number = (int64_t)*limit;
    if (text != NULL && (!text_to_int(text, &number) || number < 1 || number > (int64_t)max)) {
        http_reply_error(request, 400, "limit: must be a whole number from 1 to %zu", max);
        return false;
    }
    *limit = (size_t)number;
    return true;
}

bool query_duration(struct http_request *request, const char *name, mono_ms max, mono_ms *duration)
{
    const char *text = query_text(request, name);
    if (text == NULL || (duration_from_text(text, 1, duration) && *duration >= 0 && *duration <= max))
        return true;
    http_reply_error(request, 400, "%s: must be a duration such as 500ms or 30s, and at most %lldm", name,
                     (long long)(max / MINUTES(1)));
    return false;
}

bool query_time(struct http_request *request, const char *name, wall_ms *time)
{
    const char *text = query_text(request, name);
    if (text == NULL || timestamp_from_text(text, clock_now().wall, time))
        return true;
    http_reply_error(request, 400, "%s: must be " TIMESTAMP_FORMS, name);
    return false;
}

void cursor_add(struct buf *out, uint64_t node, uint64_t sequence)
{
    char id[PEER_ID_SIZE];
    peer_format_id(id, node);
    buf_add_text(out, id);
    buf_add_char(out, '-');
    buf_add_int(out, (int64_t)sequence);
}

enum err cursor_parse(const char *text, uint64_t node, uint64_t *sequence)
{
    char id[PEER_ID_SIZE];
    uint64_t owner;
    int64_t number;
    text_copy(id, sizeof id, text);
    const char *rest = text + strlen(id);
    if (!peer_parse_id(id, &owner) || *rest != '-' || !text_to_int(rest + 1, &number) || number < 0)
        return ERR_INVALID;
    *sequence = (uint64_t)number;
    return owner == node ? ERR_OK : ERR_NOT_FOUND;
}
