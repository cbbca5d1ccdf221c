/* configtree: a directory with one file for each key, as Kubernetes mounts a secret. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "file.h"
#include "muster/base/text.h"
#include "source.h"

#define ENTRIES_MAX 10000

struct walk {
    struct load *load;
    struct source *source;
    size_t entries;
};

/* The line end of a one-line file is not part of its value. */
static void drop_line_end(struct buf *text)
{
    size_t len = strcspn(buf_text(text), "\r\n");
    if (strcmp(buf_text(text) + len, "\n") == 0 || strcmp(buf_text(text) + len, "\r\n") == 0)
        text->len = len;
}

static void leaf_read(struct walk *walk, const char *path, const char *name)
{
    struct buf text = {0};
    struct errmsg why;
    if (file_read_whole(path, &text, &why) != ERR_OK)
        load_problem(walk->load, NULL, "%s", why.text);
    bool binary = strlen(buf_text(&text)) != text.len; /* a key store among the secrets, say */
    drop_line_end(&text);
    const char *value = arena_take(walk->load->arena, &text);
    if (binary)
        load_warning(walk->load, NULL, "%s is not text, so it sets nothing", path);
    else
        source_set(walk->load, walk->source, name, value, 0);
}

static void directory_read(struct walk *walk, const char *directory, const char *prefix, unsigned depth);

static void entry_read(struct walk *walk, const char *path, const char *name, unsigned depth)
{
    struct stat status;
    if (++walk->entries > ENTRIES_MAX || depth > NESTING_MAX)
        load_problem(walk->load, NULL, "%s: too many or too deeply nested files", walk->source->label);
    else if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        directory_read(walk, arena_printf(walk->load->arena, "%s/", path), arena_printf(walk->load->arena, "%s.", name),
                       depth + 1);
    else
        leaf_read(walk, path, name);
}

/* Kubernetes keeps its own versions under names that start with two dots. */
static int is_key(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && !text_starts_with(entry->d_name, "..");
}

static void directory_read(struct walk *walk, const char *directory, const char *prefix, unsigned depth)
{
    struct arena *arena = walk->load->arena;
    struct dirent **entries;
    int count = scandir(directory, &entries, is_key, alphasort);
    if (count < 0) {
        load_problem(walk->load, NULL, "cannot read %s: %s", directory, strerrordesc_np(errno));
        return;
    }
    for (int i = 0; i < count; i++) {
        if (!load_failed(walk->load))
            entry_read(walk, arena_printf(arena, "%s%s", directory, entries[i]->d_name),
                       arena_printf(arena, "%s%s", prefix, entries[i]->d_name), depth);
        free(entries[i]);
    }
    free(entries);
}

void tree_read(struct load *load, const char *directory)
{
    struct walk walk = {load, source_new(load, SOURCE_FILE, directory), 0};
    if (walk.source != NULL)
        directory_read(&walk, directory, "", 0);
}
