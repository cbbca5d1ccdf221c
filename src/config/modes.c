#include "muster/config/modes.h"

#include "bind.h"
#include "load.h"
#include "mask.h"
#include "muster/base/version.h"
#include "steps.h"
#include "summary.h"

enum run_mode mode_from_arguments(int argc, char *const *argv)
{
    enum run_mode mode = MODE_SERVE;
    for (int i = 1; i < argc && mode == MODE_SERVE; i++)
        mode = argument_mode(argv[i]);
    return mode;
}

void mode_print_version(struct buf *out)
{
    buf_add_text(out, "musterd " MUSTER_VERSION "\n");
}

static void values_describe(const struct setting_row *row, struct buf *out)
{
    static const char *const words[] = {[TYPE_BOOL] = "true or false", [TYPE_INT] = "integer",
                                        [TYPE_REAL] = "number",        [TYPE_DURATION] = "duration",
                                        [TYPE_BYTES] = "size",         [TYPE_TEXT] = "text",
                                        [TYPE_CHOICE] = "one of ",     [TYPE_FILE] = "path",
                                        [TYPE_PATH] = "URL path",      [TYPE_URL] = "URL",
                                        [TYPE_LIST] = "comma list",    [TYPE_URLS] = "comma list of URLs"};
    buf_add_text(out, row->secret ? "secret" : words[row->type]);
    for (const char *at = row->choices; at != NULL && *at != '\0'; at++)
        buf_add(out, *at == '|' ? ", " : at, *at == '|' ? 2 : 1);
    if (row->unit != NULL)
        buf_printf(out, " (%s)", row->unit);
    if (row->low != NULL)
        buf_printf(out, ", %s to %s", row->low, row->high);
}

static void meaning_describe(const struct setting_row *row, struct buf *out)
{
    buf_printf(out, "%s%s", row->ignored ? "Ignored: " : "", row->help);
    if (row->lenient)
        buf_add_text(out, ". A bad value only draws a warning");
    if (row->alias != NULL)
        buf_printf(out, ". Older name: %s", row->alias);
}

void mode_print_help(struct buf *out)
{
    buf_add_text(out,
                 "Usage: musterd [--config FILE] [--NAME=VALUE]... [MODE]\n"
                 "A service registry for Eureka clients.\n\n"
                 "  --config FILE               YAML or .properties; without it, application.* here or in config/\n"
                 "  --NAME=VALUE                a setting; beats the environment, which beats the files\n\n"
                 "Modes, which print and exit:\n"
                 "  --check-config              what becomes of each key, and every problem; exits 0 or 2\n"
                 "  --print-config              each effective setting and where it came from\n"
                 "  --print-settings-reference  the settings below, as Markdown\n"
                 "  --version, --help\n");
    for (enum row_id id = 0; id < ROW_COUNT; id++) {
        const struct setting_row *row = &rows[id];
        if (row_section(id) != NULL)
            buf_printf(out, "\n%s:\n", row_section(id));
        buf_printf(out, "  --%s=%s  (", row->name, row->fallback != NULL ? row->fallback : "");
        values_describe(row, out);
        buf_printf(out, "%s)\n      ", row->reloadable ? "; reloadable" : "");
        meaning_describe(row, out);
        buf_add_char(out, '\n');
    }
}

void mode_print_reference(struct buf *out)
{
    buf_add_text(out,
                 "# Settings\n\n"
                 "`musterd --print-settings-reference` writes this page from `include/muster/config/settings.def`.\n"
                 "[Configuration](configuration.md) says where settings come from.\n\n"
                 "A duration is `500ms`, `30s`, `15m`, `2h`, `1d` or `PT30S`; a bare number is in the unit in "
                 "brackets, else in\nmilliseconds. A size is `512B`, `16KB`, `1MB` or `2GB`, in powers of 1024. "
                 "*Reload* marks what SIGHUP applies.\n");
    for (enum row_id id = 0; id < ROW_COUNT; id++) {
        const struct setting_row *row = &rows[id];
        if (row_section(id) != NULL)
            buf_printf(out, "\n## %s\n\n| Name | Default | Values | Reload | Meaning |\n|---|---|---|---|---|\n",
                       row_section(id));
        buf_printf(out, "| `%s` |", row->name);
        if (row->fallback != NULL)
            buf_printf(out, " `%s`", row->fallback);
        buf_add_text(out, " | ");
        values_describe(row, out);
        buf_printf(out, " |%s | ", row->reloadable ? " yes" : "");
        meaning_describe(row, out);
        buf_add_text(out, " |\n");
    }
}

void mode_print_config(const struct settings *settings, struct buf *out)
{
    struct arena scratch = {0};
    for (enum row_id id = 0; id < ROW_COUNT; id++) {
        for (const struct binding *each = settings->store->bindings[id]; each != NULL; each = each->next) {
            const char *origin = each->property != NULL ? property_origin(&scratch, each->property) : "default";
            buf_printf(out, "# %s%s\n%s=%s\n", mask_controls(&scratch, origin), rows[id].ignored ? " (ignored)" : "",
                       mask_controls(&scratch, each->name), mask_controls(&scratch, each->shown));
        }
    }
    out->failed |= scratch.failure != ERR_OK;
    arena_free(&scratch);
}

static void lines_print(struct buf *out, const char *label, struct text_list lines)
{
    for (size_t i = 0; i < lines.count; i++)
        buf_printf(out, "%s%s\n", label, lines.items[i]);
}

static void report_print(struct config_load *load, struct buf *out)
{
    const struct settings *settings = load->settings;
    if (settings->profiles.count > 0) {
        const char *files = mask_controls(load->arena, list_join(load->arena, settings->files));
        buf_printf(out, "files: %s\nprofiles: %s\n", settings->files.count > 0 ? files : "none",
                   list_join(load->arena, settings->profiles));
    }
    lines_print(out, "", load->verdicts);
    lines_print(out, "warning: ", settings->warnings);
    lines_print(out, "error: ", load->problems);
    if (!load_failed(load))
        summary_print(load->arena, settings, out);
    buf_printf(out, "The configuration is %s.\n", load->problems.count > 0 ? "not valid" : "valid");
}

int mode_check_config(const struct settings_input *input, settings_verify_fn *verify, struct buf *out)
{
    struct config_load load;
    enum err rc = load_run(&load, input);
    struct errmsg why;
    if (rc == ERR_OK && verify != NULL && (rc = verify(load.settings, &why)) != ERR_OK)
        load_problem(&load, NULL, "%s", why.text);
    if (rc == ERR_NOMEM)
        buf_add_text(out, "error: out of memory\n");
    else
        report_print(&load, out);
    load_free(&load);
    return rc == ERR_OK ? 0 : 2;
}
