/* A registration's body: XML if it starts with '<', else JSON, in either charset. */
#include "fuzz.h"

static void render_xml(struct buf *out, const struct served *served)
{
    wire_render_instance_document(out, &(struct wire_style){.format = WIRE_XML}, served);
}

/* XML cannot hold every text that JSON can, so only what came as XML must read back from it unchanged. */
static void check_xml_reads_back(const struct served *served)
{
    struct buf xml = {0}, xml_again = {0};
    render_xml(&xml, served);
    struct wire_registration request = payload_request(xml.data);
    struct served again = payload_accept(&request);
    render_xml(&xml_again, &again);
    fuzz_check_same(&xml, &xml_again);
    served_release(&again);
}

static void check_refusal(enum wire_format format, enum err rc, const struct errmsg *why)
{
    fuzz_check_refusal(rc, why);
    struct buf body = {0};
    wire_render_refusal(&body, format, why);
    require(body.len > 0 && text_is_utf8(body.data, body.len));
    buf_free(&body);
}

static void check(const struct wire_registration *request)
{
    struct served served;
    struct errmsg why = {""};
    enum err rc = wire_read_registration(request, &served, &why);
    if (rc != ERR_OK) {
        check_refusal(request->format, rc, &why);
        return;
    }
    payload_check_renders(&served);
    if (request->format == WIRE_XML)
        check_xml_reads_back(&served);
    served_release(&served);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    char *body = fuzz_text(bytes, len);
    struct wire_registration request = payload_request(body);
    request.len = len;
    request.latin1 = len % 4 == 0;
    check(&request);
    free(body);
    return 0;
}
