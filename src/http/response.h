/* response.h: hands a request's reply to libmicrohttpd, which reads the body from the request. Runs on the loop. */
#pragma once
#include "state.h"

enum MHD_Result response_send(struct http_request *request);
