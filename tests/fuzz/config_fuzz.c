/* A configuration, in four parts with a NUL between them: application.yml, application.properties, the environment and
 * the arguments (one a line). What --print-config shows of an accepted one must load again, and print the same.
 * The load runs in a scratch folder, and to it no path outside exists. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz.h"
#include "muster/config/modes.h"

#define MAX_WORDS 256

static _Thread_local bool confined;

static bool is_hidden(const char *path)
{
    /* In a pattern, ".*" and its kin match "..", and a backslash can disguise a slash. */
    bool hidden = confined && (*path == '/' || strstr(path, "..") || strstr(path, ".*") || strstr(path, ".?") ||
                               strstr(path, ".[") || strchr(path, '\\'));
    if (hidden)
        errno = ENOENT;
    return hidden;
}

#define CONFINE(type, name, absent, parameters, arguments)                                                             \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters                                                                                      \
    {                                                                                                                  \
        return is_hidden(path) ? (absent) : __real_##name arguments;                                                   \
    }

CONFINE(int, open, -1, (const char *path, int flags, mode_t mode), (path, flags, mode))
CONFINE(int, access, -1, (const char *path, int mode), (path, mode))
CONFINE(int, stat, -1, (const char *path, struct stat *status), (path, status))
CONFINE(char *, realpath, NULL, (const char *path, char *real), (path, real))
CONFINE(int, scandir, -1, (const char *path, void *list, void *keep, void *order), (path, list, keep, order))
CONFINE(int, glob, 0, (const char *path, int flags, void *on_error, glob_t *found), (path, flags, on_error, found))

static char scratch[] = "/tmp/muster-fuzz-XXXXXX";
static int home = -1;

static void scratch_remove(void)
{
    rmdir(scratch);
}

static void scratch_enter(void)
{
    if (home < 0) {
        home = open(".", O_RDONLY | O_DIRECTORY);
        require(mkdtemp(scratch) != NULL && atexit(scratch_remove) == 0);
    }
    require(chdir(scratch) == 0);
}

static void file_write(const char *name, const char *text)
{
    FILE *file = fopen(name, "w");
    require(file != NULL && fputs(text, file) != EOF && fclose(file) == 0);
}

/* Ends the list with NULL, and returns its length. */
static int split_lines(char *text, char **lines, int count)
{
    for (char *line; count < MAX_WORDS - 1 && (line = strsep(&text, "\n")) != NULL;)
        if (*line != '\0')
            lines[count++] = line;
    lines[count] = NULL;
    return count;
}

/* The lines of --print-config that are no default, as arguments. */
static void add_given(const struct settings *settings, struct buf *out)
{
    struct buf printed = {0};
    mode_print_config(settings, &printed);
    require(text_is_utf8(printed.data, printed.len));
    for (char *rest = printed.data; *rest != '\0';) {
        const char *origin = strsep(&rest, "\n"), *setting = strsep(&rest, "\n");
        require(*origin == '#' && rest != NULL && strchr(setting, '=') != NULL);
        if (!text_starts_with(origin, "# default"))
            buf_printf(out, "--%s\n", setting);
    }
    buf_free(&printed);
}

static enum err load(char *environment, char *arguments, struct buf *given, struct errmsg *why)
{
    char *env[MAX_WORDS], *argv[MAX_WORDS] = {"musterd"};
    split_lines(environment, env, 0);
    struct settings_input input = {.argc = split_lines(arguments, argv, 1), .argv = argv, .env = env, .seed = 1};
    struct settings *settings = NULL;
    struct buf report = {0};
    confined = true;
    enum err rc = settings_load(&input, &settings, why);
    assert_int_equal(mode_check_config(&input, NULL, &report) == 0, rc == ERR_OK);
    confined = false;
    require(text_is_utf8(report.data, report.len));
    if (rc == ERR_OK)
        add_given(settings, given);
    buf_free(&report);
    settings_free(settings);
    return rc;
}

/* The printout is for people: it hides secrets, shows control characters as \xNN, and has no escape for a placeholder
 * or for a key that holds '=' or brackets. */
static bool is_exact(const char *given)
{
    size_t lines = 0, equals_signs = 0;
    for (const char *at = given; *at != '\0'; at++) {
        lines += *at == '\n';
        equals_signs += *at == '=';
    }
    return lines < MAX_WORDS - 2 && equals_signs == lines && strpbrk(given, "*\\$[]") == NULL;
}

static void check_reads_back(struct buf *given)
{
    struct buf again = {0};
    struct errmsg why;
    char *arguments = strdup(buf_text(given));
    if (load(NULL, arguments, &again, &why) != ERR_OK)
        fail_msg("%s\n%s", why.text, buf_text(given));
    fuzz_check_same(given, &again);
    free(arguments);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    char *text = fuzz_text(bytes, len), *parts[4] = {text};
    for (size_t i = 1; i < COUNT_OF(parts); i++) {
        parts[i] = strchr(parts[i - 1], '\0');
        parts[i] += parts[i] < text + len;
    }
    scratch_enter();
    file_write("application.yml", parts[0]);
    file_write("application.properties", parts[1]);
    struct buf given = {0};
    struct errmsg why = {""};
    enum err rc = load(parts[2], parts[3], &given, &why);
    unlink("application.yml");
    unlink("application.properties");
    if (rc != ERR_OK)
        fuzz_check_refusal(rc, &why);
    else if (is_exact(buf_text(&given)) && strstr(buf_text(&given), "application.") == NULL)
        check_reads_back(&given);
    require(fchdir(home) == 0);
    buf_free(&given);
    free(text);
    return 0;
}
