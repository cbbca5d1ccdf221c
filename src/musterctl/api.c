#include "api.h"

#include "muster/base/text.h"
#include "output.h"

#define PAGE_ITEMS 1000

const char *ctl_text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text != NULL ? text : "";
}

int64_t ctl_number_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

const json_t *ctl_find(const json_t *list, const char *name, const char *text)
{
    for (size_t i = 0; *text != '\0' && i < json_array_size(list); i++)
        if (strcmp(ctl_text_of(json_array_get(list, i), name), text) == 0)
            return json_array_get(list, i);
    return NULL;
}

enum err ctl_parse_reply(const struct server *server, const struct request *request, const char *member, json_t **reply,
                         struct errmsg *why)
{
    *reply = json_loadb(buf_text(&request->call.reply), request->call.reply.len, 0, NULL);
    if (json_object_get(*reply, member) != NULL)
        return ERR_OK;
    json_decref(*reply);
    *reply = NULL;
    return err_set(why, ERR_CONFLICT, "%s does not answer as a Muster node does; check the service URL", server->url);
}

static enum err ask_json(struct servers *servers, struct request *request, const char *member, json_t **reply,
                         struct errmsg *why)
{
    *reply = NULL;
    enum err rc = ctl_ask(servers, request, why);
    return rc == ERR_OK ? ctl_parse_reply(ctl_current(servers), request, member, reply, why) : rc;
}

enum err ctl_get(struct servers *servers, const char *path, const char *member, json_t **reply, struct errmsg *why)
{
    struct request request = ctl_api_request(path);
    enum err rc = ask_json(servers, &request, member, reply, why);
    ctl_request_free(&request);
    return rc;
}

static void add_missing(json_t *set, const json_t *items)
{
    for (size_t i = 0; set != NULL && i < json_array_size(items); i++) {
        size_t at = 0;
        while (at < json_array_size(set) && !json_equal(json_array_get(set, at), json_array_get(items, i)))
            at++;
        if (at == json_array_size(set))
            json_array_append(set, json_array_get(items, i));
    }
}

static void take_page(struct pages *pages, const json_t *page)
{
    const json_t *items = json_object_get(page, pages->member);
    if (*pages->cursor == '\0')
        text_copy(pages->cursor, sizeof pages->cursor, ctl_text_of(page, "cursor"));
    for (size_t i = 0; pages->visit != NULL && i < json_array_size(items); i++)
        pages->visit(pages->ctx, json_array_get(items, i));
    add_missing(pages->unreachable, json_object_get(page, "unreachable"));
    pages->count += json_array_size(items);
    pages->more = *ctl_text_of(page, "next") != '\0';
}

static size_t room_left(const struct pages *pages)
{
    if (pages->limit == 0 || pages->count + PAGE_ITEMS < pages->limit)
        return PAGE_ITEMS;
    return pages->count < pages->limit ? pages->limit - pages->count : 0;
}

enum err ctl_read_pages(struct servers *servers, struct request *request, struct pages *pages, struct errmsg *why)
{
    size_t common_len = request->path.len;
    json_t *page = NULL;
    enum err rc;
    do {
        ctl_cut(&request->path, common_len);
        ctl_request_number(request, "limit", (int64_t)room_left(pages));
        ctl_request_query(request, "after", json_string_value(json_object_get(page, "next")));
        json_decref(page);
        rc = ask_json(servers, request, pages->member, &page, why);
        take_page(pages, page);
        request->pinned = true;
    } while (rc == ERR_OK && pages->more && room_left(pages) > 0);
    json_decref(page);
    return rc;
}

struct request ctl_rule_request(const char *name, const json_t *rule)
{
    struct request request = {.method = "PUT", .routes = ROUTES_MUSTER};
    ctl_request_path(&request, "rules/", name);
    if (rule != NULL)
        ctl_add_json(&request.call.body, rule);
    request.call.body.failed |= rule == NULL;
    return request;
}

json_t *ctl_rules_of(struct server *server)
{
    struct request request = ctl_api_request("rules");
    struct errmsg ignored;
    json_t *reply = NULL;
    bool failing = server->failing;
    if (ctl_server_ask(server, &request, &ignored) == ERR_OK)
        ctl_parse_reply(server, &request, "rules", &reply, &ignored);
    server->failing = failing;
    json_t *rules = json_incref(json_object_get(reply, "rules"));
    json_decref(reply);
    ctl_request_free(&request);
    return rules;
}
