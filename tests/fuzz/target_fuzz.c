/* A request's path and query, against the real route table. What is accepted must mean the same when it is spelt with
 * every byte escaped: the same route, and so the same right, the same parameters and the same query. */
#include "../../src/http/router.h"
#include "../unit/support/desk.h"
#include "fuzz.h"

static void respell(const struct target *target, struct buf *out)
{
    for (const char *at = target->path; at <= target->path_end; at += strlen(at) + 1) {
        buf_add_text(out, at == target->path ? "" : "/");
        fuzz_add_escaped(out, at);
    }
    buf_add_char(out, '?');
    bool is_name = true;
    for (const char *at = target->query; at < target->query_end; at += strlen(at) + 1, is_name = !is_name) {
        fuzz_add_escaped(out, at);
        buf_add_char(out, is_name ? '=' : '&');
    }
    require(is_name);
}

static void add_text(struct buf *out, const char *text)
{
    require(text_is_utf8(text, strlen(text)));
    buf_add_json_string(out, text);
}

static void describe(const char *raw, enum http_method method, struct buf *out)
{
    struct target target = {0};
    struct match match = {0};
    require(target_parse(&target, raw) == NULL);
    if (!router_match(desk_table(), method, &target, &match))
        router_list_methods(desk_table(), &target, out);
    buf_printf(out, "%p %d", (const void *)match.route, match.trailing_slash);
    for (size_t i = 0; i < HTTP_MAX_PARAMS && match.params[i] != NULL; i++) {
        require(*match.params[i] != '\0');
        add_text(out, match.params[i]);
    }
    for (const char *at = target.query; at < target.query_end; at += strlen(at) + 1)
        add_text(out, at);
    buf_free(&target.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    static struct registry *opened;
    if (opened == NULL)
        opened = desk_open();
    char *raw = fuzz_text(bytes, len);
    struct target target = {0};
    struct buf respelt = {0};
    if (target_parse(&target, raw) == NULL)
        respell(&target, &respelt);
    for (enum http_method method = HTTP_GET; respelt.len > 0 && method <= HTTP_DELETE; method++) {
        struct buf first = {0}, second = {0};
        describe(raw, method, &first);
        describe(respelt.data, method, &second);
        fuzz_check_same(&first, &second);
    }
    buf_free(&respelt);
    buf_free(&target.text);
    free(raw);
    return 0;
}
