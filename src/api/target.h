/* OLD */
#include "json_reply.h"
#include "handlers.h"
#define target instance_path
#define target_open instance_path_open
#define target_close instance_path_close
#define target_absorb instance_path_absorb
