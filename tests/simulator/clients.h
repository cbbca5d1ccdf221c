/* clients.h: the services behind the instances, and their operators. They act at random during the storm; afterwards
 * those that are running just renew. */
#pragma once

void clients_begin(void);

/* Fails the run unless each running service is listed everywhere, and none of the others is remembered for too long. */
void clients_check_end(void);
