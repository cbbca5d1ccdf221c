#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "muster/base/text.h"

#define TREE_FILES_MAX 10000

static enum err read_all(int fd, const char *path, struct buf *out, struct errmsg *why)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return err_set(why, ERR_IO, "%s is not a regular file", path);
    char block[4096];
    for (ssize_t got; !out->failed && (got = read(fd, block, sizeof block)) != 0;) {
        if (got < 0)
            return err_errno(why, "cannot read %s", path);
        buf_add(out, block, (size_t)got);
        if (out->len > (size_t)FILE_MAX_MIB << 20)
            return err_set(why, ERR_TOO_LARGE, "%s is larger than %d MiB", path, FILE_MAX_MIB);
    }
    return ERR_OK;
}

enum err file_read_whole(const char *path, struct buf *out, struct errmsg *why)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a pipe would wait */
    if (fd < 0) {
        bool missing = errno == ENOENT || errno == ENOTDIR;
        err_write_errno(why, "cannot read %s", path);
        return missing ? ERR_NOT_FOUND : ERR_IO;
    }
    enum err rc = read_all(fd, path, out, why);
    close(fd);
    return rc;
}

struct tree_walk {
    struct config_load *load;
    struct source *source;
    size_t files;
};

/* The line end of a one-line file is not part of its value. */
static void drop_line_end(struct buf *text)
{
    size_t len = strcspn(buf_text(text), "\r\n");
    if (strcmp(buf_text(text) + len, "\n") == 0 || strcmp(buf_text(text) + len, "\r\n") == 0)
        text->len = len;
}

static void leaf_read(struct tree_walk *walk, const char *path, const char *name)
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

static void directory_read(struct tree_walk *walk, const char *directory, const char *prefix, unsigned depth);

static void child_read(struct tree_walk *walk, const char *path, const char *name, unsigned depth)
{
    struct stat status;
    if (++walk->files > TREE_FILES_MAX || depth > NESTING_MAX)
        load_problem(walk->load, NULL, "%s: too many or too deeply nested files", walk->source->label);
    else if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        directory_read(walk, arena_printf(walk->load->arena, "%s/", path), arena_printf(walk->load->arena, "%s.", name),
                       depth + 1);
    else
        leaf_read(walk, path, name);
}

/* Kubernetes keeps its own versions under names that start with two dots. */
static int is_key(const struct dirent *child)
{
    return strcmp(child->d_name, ".") != 0 && !text_starts_with(child->d_name, "..");
}

static void directory_read(struct tree_walk *walk, const char *directory, const char *prefix, unsigned depth)
{
    struct arena *arena = walk->load->arena;
    struct dirent **children;
    int count = scandir(directory, &children, is_key, alphasort);
    if (count < 0) {
        load_problem(walk->load, NULL, "cannot read %s: %s", directory, strerrordesc_np(errno));
        return;
    }
    for (int i = 0; i < count; i++) {
        if (!load_failed(walk->load))
            child_read(walk, arena_printf(arena, "%s%s", directory, children[i]->d_name),
                       arena_printf(arena, "%s%s", prefix, children[i]->d_name), depth);
        free(children[i]);
    }
    free(children);
}

void tree_read(struct config_load *load, const char *directory)
{
    struct tree_walk walk = {load, source_new(load, SOURCE_FILE, directory), 0};
    if (walk.source == NULL)
        return;
    walk.source->verbatim = true;
    directory_read(&walk, directory, "", 0);
}
