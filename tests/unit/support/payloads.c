#include "payloads.h"

#include <expat.h>
#include <stdio.h>

const struct wire_style payload_styles[PAYLOAD_STYLES] = {
    {.format = WIRE_JSON},
    {.format = WIRE_XML},
    {.format = WIRE_JSON, .compact = true},
    {.format = WIRE_XML, .compact = true},
};

struct buf payload_load(const char *name)
{
    char path[200], block[4096];
    snprintf(path, sizeof path, "tests/data/traffic/%s", name);
    FILE *file = fopen(path, "rb");
    require(file != NULL);
    struct buf content = {0};
    while (!feof(file) && !ferror(file))
        buf_add(&content, block, fread(block, 1, sizeof block, file));
    fclose(file);
    require(content.len > 0);
    return content;
}

struct wire_registration payload_request(const char *body)
{
    return (struct wire_registration){.body = body, .len = strlen(body), .format = *body == '<' ? WIRE_XML : WIRE_JSON};
}

struct served payload_accept(const struct wire_registration *request)
{
    struct served served;
    struct errmsg why;
    if (wire_read_registration(request, &served, &why) != ERR_OK)
        fail_msg("%s: %.2000s", why.text, request->body);
    require(served.instance != NULL);
    return served;
}

struct served payload_accept_file(const char *name)
{
    char path[100];
    snprintf(path, sizeof path, "registrations/%s", name);
    struct buf body = payload_load(path);
    struct wire_registration request = payload_request(body.data);
    struct served served = payload_accept(&request);
    buf_free(&body);
    return served;
}

bool payload_is_xml(const char *text, size_t len)
{
    XML_Parser parser = XML_ParserCreateNS(NULL, ' ');
    bool parsed = XML_Parse(parser, text, (int)len, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    return parsed;
}

static bool is_json(const struct buf *text)
{
    json_t *tree = json_loadb(text->data, text->len, JSON_REJECT_DUPLICATES, NULL);
    bool parsed = tree != NULL;
    json_decref(tree);
    return parsed;
}

static void check_reads_back(const struct served *served, const struct buf *json)
{
    struct wire_registration request = payload_request(json->data);
    struct served again = payload_accept(&request);
    struct buf rendered = {0};
    wire_render_instance_document(&rendered, &payload_styles[0], &again);
    assert_string_equal(rendered.data, json->data);
    assert_true(instance_equal(served->instance, again.instance));
    buf_free(&rendered);
    served_release(&again);
}

void payload_check_renders(const struct served *served)
{
    for (size_t i = 0; i < PAYLOAD_STYLES; i++) {
        struct buf out = {0};
        wire_render_instance_document(&out, &payload_styles[i], served);
        require(out.data != NULL);
        if (!(payload_styles[i].format == WIRE_XML ? payload_is_xml(out.data, out.len) : is_json(&out)))
            fail_msg("does not parse: %.2000s", out.data);
        if (i == 0)
            check_reads_back(served, &out);
        buf_free(&out);
    }
}

void assert_contains(const char *text, const char *part)
{
    if (strstr(text, part) == NULL)
        fail_msg("no \"%s\" in \"%.2000s\"", part, text);
}
