/* reload.h: the settings that can change while the daemon runs. For the main thread. */
#pragma once
#include "daemon.h"

/* Also logs the settings' warnings. */
void apply_log_settings(const struct settings *settings);

/* What SIGHUP does. Logs the outcome. After a problem the old settings stay. */
void reload_settings(struct daemon *daemon);
