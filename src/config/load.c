#include "load.h"

#include <stdlib.h>

#include "bind.h"
#include "muster/config/flags.h"
#include "steps.h"

static void run_steps(struct config_load *load)
{
    struct buf name = {0}, address = {0};
    flag_default_host(&name, &address);
    load->settings->detected_hostname = arena_take(load->arena, &name);
    load->settings->detected_ip = arena_take(load->arena, &address);
    overrides_read(load);
    if (!load_failed(load))
        imports_load(load);
    if (load_failed(load))
        return;
    rows_bind(load);
    if (!load_failed(load)) {
        access_derive(load);
        peers_derive(load);
        listeners_derive(load);
        dns_server_derive(load);
        health_derive(load);
    }
    verdicts_give(load);
}

enum err load_run(struct config_load *load, const struct settings_input *input)
{
    *load = (struct config_load){.input = input, .settings = calloc(1, sizeof *load->settings)};
    if (load->settings == NULL || (load->settings->store = calloc(1, sizeof *load->settings->store)) == NULL)
        return ERR_NOMEM;
    load->arena = &load->settings->store->arena;
    run_steps(load);
    if (load->arena->failure == ERR_TOO_LARGE) {
        _Static_assert(ARENA_MAX_MIB == 64, "the message names the limit");
        static const char *too_large[] = {"the configuration expands to more than 64 MiB"};
        load->problems = (struct text_list){1, too_large};
    }
    if (load->arena->failure == ERR_NOMEM)
        return ERR_NOMEM;
    return load->problems.count > 0 ? ERR_INVALID : ERR_OK;
}

void load_free(struct config_load *load)
{
    sources_free(load);
    bound_settings_free(load->settings);
}
