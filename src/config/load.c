#include "load.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "mask.h"
#include "source.h"

#define NOTES_MAX 1000 /* of one kind */

bool load_failed(const struct load *load)
{
    return load->problems.count > 0 || load->arena->failure != ERR_OK;
}

void load_note(struct load *load, struct text_list *notes, const struct property *at, const char *format, ...)
{
    if (notes->count == NOTES_MAX)
        list_add(load->arena, notes, "more such lines are left out");
    if (notes->count >= NOTES_MAX)
        return;
    struct errmsg message;
    va_list args;
    va_start(args, format);
    vsnprintf(message.text, sizeof message.text, format, args);
    va_end(args);

    const char *line = message.text;
    if (at != NULL)
        line = arena_printf(load->arena, "%s: %s", property_place(load->arena, at), line);
    line = mask_controls(load->arena, line);
    if (!list_has(*notes, line))
        list_add(load->arena, notes, line);
}

static void run_steps(struct load *load)
{
    host_detect(load);
    overrides_read(load);
    if (!load_failed(load))
        locations_load(load);
    if (load_failed(load))
        return;
    rows_bind(load);
    if (!load_failed(load)) {
        users_derive(load);
        tls_derive(load);
        peers_derive(load);
        remotes_derive(load);
    }
    keys_judge(load);
}

enum err load_run(struct load *load, const struct settings_input *input)
{
    *load = (struct load){.input = input, .settings = calloc(1, sizeof *load->settings)};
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

void load_free(struct load *load)
{
    sources_drop_after(load, NULL);
    settings_free(load->settings);
}
