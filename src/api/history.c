#include "handlers.h"

void api_history(struct http_request *request, void *ctx)
{
    (void)ctx;
    http_reply_empty(request, 404);
}
