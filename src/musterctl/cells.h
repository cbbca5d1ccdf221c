/* cells.h: how the tables show the parts of an instance. No state. */
#pragma once
#include "table.h"

cell_fn ctl_cell_address;   /* of an instance */
cell_fn ctl_cell_heartbeat; /* of a lease */
