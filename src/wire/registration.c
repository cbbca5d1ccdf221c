#include "muster/wire/registration.h"

#include <stdlib.h>
#include <uniconv.h>

#include "body.h"
#include "muster/base/text.h"
#include "muster/wire/json.h"
#include "read_instance.h"
#include "xml_text.h"
#include "xml_tree.h"

#define CANNOT_PARSE "cannot parse request body"
#define LATIN1 "ISO-8859-1"

static enum err parse_latin1_json(const struct wire_registration *request, json_t **tree, struct errmsg *why)
{
    size_t len = 0;
    uint8_t *text = u8_conv_from_encoding(LATIN1, iconveh_error, request->body, request->len, NULL, NULL, &len);
    enum err rc = text != NULL ? wire_json_parse((char *)text, len, request->limits, tree, why) : err_nomem(why);
    free(text);
    return rc;
}

static enum err parse_body(const struct wire_registration *request, json_t **tree, struct errmsg *why)
{
    if (request->len == 0)
        return err_set(why, ERR_INVALID, "it is empty");
    bool latin1 = request->latin1 && text_bom_len(request->body, request->len) == 0;
    if (request->format == WIRE_XML)
        return xml_tree_parse(request->body, request->len, latin1 ? LATIN1 : NULL, request->limits, tree, why);
    if (latin1)
        return parse_latin1_json(request, tree, why);
    return wire_json_parse(request->body, request->len, request->limits, tree, why);
}

static enum err read_tree(const json_t *tree, const struct wire_registration *request, struct served *served,
                          bool *undecodable, struct errmsg *why)
{
    const json_t *instance = json_object_get(tree, "instance");
    if (instance == NULL)
        return err_set(why, ERR_INVALID, "the root must be %s",
                       request->format == WIRE_XML ? "the element 'instance'" : "an object with the member 'instance'");
    return read_instance(instance, request, served, undecodable, why);
}

enum err wire_read_registration(const struct wire_registration *request, struct served *served, struct errmsg *why)
{
    json_t *tree = NULL;
    bool undecodable = true;
    *served = (struct served){0};
    json_scratch_begin();
    enum err rc = parse_body(request, &tree, why);
    if (rc == ERR_OK)
        rc = read_tree(tree, request, served, &undecodable, why);
    json_scratch_end();
    if (rc != ERR_OK && rc != ERR_NOMEM && undecodable && why != NULL)
        err_write(why, CANNOT_PARSE ": %s", why->text);
    return rc;
}

bool wire_render_refusal(struct buf *out, enum wire_format format, const struct errmsg *why)
{
    if (!text_starts_with(why->text, CANNOT_PARSE)) {
        buf_add_text(out, why->text);
        return false;
    }
    if (format == WIRE_JSON) {
        buf_add_text(out, "{\"error\": ");
        buf_add_json_string(out, why->text);
        buf_add_char(out, '}');
    } else {
        buf_add_text(out, "<error><message>");
        xml_add_text(out, why->text);
        buf_add_text(out, "</message></error>");
    }
    return true;
}
