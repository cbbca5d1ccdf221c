/* login.h: finds out who sent a request, and whether they may use its route. */
#pragma once
#include "state.h"

/* On the loop. May reply, or defer the rest of the check to the login pool. */
void login_check(struct http_request *request);

/* The login pool's order: whoever has guessed wrong least often goes first. */
unsigned login_rank(const struct http_request *request);
