/* GET openapi.json: the file beside this one, built into the program. */
#include "handlers.h"

__asm__(".pushsection .rodata\n"
        "openapi_document:\n"
        ".incbin \"src/api/openapi.json\"\n"
        ".byte 0\n"
        ".popsection");
extern const char openapi_document[] __attribute__((visibility("hidden")));

void api_openapi(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_text(request, 200, HTTP_JSON, openapi_document);
}
