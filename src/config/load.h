/* load.h: runs the steps of a load: read the sources, bind them to the rows, check the result, judge each key. */
#pragma once
#include "sources.h"

/* Unless the result is ERR_NOMEM, `problems` says what is wrong. load_free must follow. */
enum err load_run(struct config_load *load, const struct settings_input *input);
void load_free(struct config_load *load); /* and its settings, unless the caller took them and left NULL */
