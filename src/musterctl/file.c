#include "file.h"

#include <stdio.h>

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *ctl_file_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

static enum err read_stream(FILE *stream, const char *name, size_t max, struct buf *content, struct errmsg *why)
{
    char piece[BUFSIZ];
    while (!feof(stream) && !ferror(stream) && !content->failed && content->len <= max)
        buf_add(content, piece, fread(piece, 1, sizeof piece, stream));
    if (ferror(stream))
        return err_errno(why, "cannot read %s", name);
    if (content->len > max)
        return err_set(why, ERR_TOO_LARGE, "%s is larger than the limit of %zu bytes", name, max);
    return content->failed ? err_nomem(why) : ERR_OK;
}

enum err ctl_read_file(const char *path, size_t max, struct buf *content, struct errmsg *why)
{
    if (is_standard_input(path))
        return read_stream(stdin, ctl_file_name(path), max, content, why);
    FILE *stream = fopen(path, "rbe");
    if (stream == NULL)
        return err_errno(why, "cannot read %s", path);
    enum err rc = read_stream(stream, path, max, content, why);
    fclose(stream);
    return rc;
}
