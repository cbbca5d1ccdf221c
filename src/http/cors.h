/* cors.h: lets pages from the listed origins read. No write is ever allowed by it. */
#pragma once
#include "state.h"

/* Adds to the reply, whatever its status, so that a page can see why it was refused. */
void cors_add_headers(struct http_request *request);
