/* java.h: a model of the Java server, defects included, that speaks its batches and listings. There is at most one. */
#pragma once
#include "network.h"
#include "request.h"

void java_start(struct server *server); /* empty, as after a start-up copy that failed */
void java_kill(void);

enum err java_ask(const struct request *request, const struct served *given); /* as a client */
void java_serve(struct call *call, struct java_claims *claims);               /* as a peer */
