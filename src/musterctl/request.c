#include "request.h"

#include "muster/transport/transport.h"

void ctl_request_path(struct request *request, const char *literal, const char *value)
{
    buf_add_text(&request->path, literal);
    if (value != NULL)
        transport_add_escaped(&request->path, value);
}

void ctl_request_instance(struct request *request, const char *app, const char *id)
{
    ctl_request_path(request, "apps/", app);
    ctl_request_path(request, "/", id);
}

void ctl_request_query(struct request *request, const char *name, const char *value)
{
    if (value == NULL)
        return;
    ctl_request_path(request, strchr(buf_text(&request->path), '?') != NULL ? "&" : "?", name);
    ctl_request_path(request, "=", value);
}

void ctl_request_number(struct request *request, const char *name, int64_t value)
{
    ctl_request_query(request, name, "");
    buf_add_int(&request->path, value);
}

void ctl_request_free(struct request *request)
{
    buf_free(&request->path);
    call_free(&request->call);
}
