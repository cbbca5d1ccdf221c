#include "handlers.h"

void api_acknowledge(struct http_request *request, const struct api *api, const struct write *write, unsigned status)
{
    (void)api, (void)write;
    http_reply_empty(request, status);
}
