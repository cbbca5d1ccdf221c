/* java_sender.h: the Java server's replication. Tasks merge by action and instance, which reorders them; several
 * batches are in flight at once; a slow one is sent again; and an old task is dropped. */
#pragma once
#include "muster/wire/batch.h"
#include "network.h"

void java_sender_start(struct server *server);
void java_sender_stop(void);
void java_send(enum wire_action action, int number); /* to every peer */

/* What the sender needs of the registry: the item for a task as of now, and a place for a 409's entity. */
struct wire_batch_item java_item(enum wire_action action, int number);
void java_adopt(const struct served *entity);
