#include "config_rig.h"

#include <ftw.h>
#include <sys/stat.h>

struct config_rig config = {.arguments = {"musterd"}};
static char scratch[64];

int config_enter(void **state)
{
    (void)state;
    config.input = (struct settings_input){.argc = 1, .argv = config.arguments, .seed = 1};
    snprintf(scratch, sizeof scratch, "/tmp/muster-config-XXXXXX");
    return getcwd(config.root, sizeof config.root) == NULL || mkdtemp(scratch) == NULL || chdir(scratch) != 0;
}

static int remove_path(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static void config_unload(void)
{
    settings_free(config.settings);
    config.settings = NULL;
}

int config_leave(void **state)
{
    (void)state;
    config_unload();
    buf_free(&config.output);
    return chdir(config.root) != 0 || nftw(scratch, remove_path, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

void config_put(const char *path, const char *text)
{
    char parent[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    FILE *file = fopen(path, "w");
    require(file != NULL);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

void config_set_arguments(char *const *words)
{
    for (config.input.argc = 1; *words != NULL; words++)
        config.arguments[config.input.argc++] = *words;
}

void config_load(void)
{
    config_unload();
    struct errmsg why;
    if (settings_load(&config.input, &config.settings, &why) != ERR_OK)
        fail_msg("%s", why.text);
    require(config.settings != NULL);
}

void assert_prints(const char *name, const char *value)
{
    char line[512];
    snprintf(line, sizeof line, "\n%s=%s\n", name, value);
    config_load();
    buf_clear(&config.output);
    mode_print_config(config.settings, &config.output);
    assert_contains(buf_text(&config.output), line);
}

const char *config_check(int status)
{
    buf_clear(&config.output);
    if (mode_check_config(&config.input, NULL, &config.output) != status)
        fail_msg("not status %d:\n%s", status, buf_text(&config.output));
    return buf_text(&config.output);
}

void assert_refused(const char *cause)
{
    struct errmsg why;
    config_unload();
    assert_contains(config_check(2), cause);
    assert_int_equal(settings_load(&config.input, &config.settings, &why), ERR_INVALID);
    assert_contains(why.text, cause);
}
