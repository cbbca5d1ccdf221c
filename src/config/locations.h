/* locations.h: the places that `spring.config.import` and its kin name, and the reading of one. Part of a load. */
#pragma once
#include "sources.h"

enum location_kind { LOCATION_FILE, LOCATION_DIRECTORY, LOCATION_TREE, LOCATION_VARIABLE };

struct location {
    enum location_kind kind;
    const char *path;
    const char *pattern;  /* the path before its star was expanded */
    const char *format;   /* as an extension */
    const char *encoding; /* or NULL */
    bool optional;
    bool hinted;                     /* the format is not the end of the path */
    bool in_class_path;              /* Spring would look in the jar */
    const char *profile;             /* whose name it was found by, or NULL */
    const struct property *named_by; /* or NULL */
    struct location *next;
};

/* Reads a group, such as `optional:a.yml;b/`. Leaves out, with a note, what Muster cannot read. */
struct location *locations_parse(struct config_load *load, const char *group, const struct property *named_by);
/* For a plain path. NULL after a problem. */
struct location *location_from_path(struct config_load *load, const char *path);

/* Puts each file that the group may mean in front of `*found`, so that the strongest comes first. `names` are those to
 * look for in a directory. The files of profiles are among them once the profiles are known. */
void locations_expand(struct config_load *load, const struct location *group, struct text_list names,
                      struct location **found);

/* Makes a source for each document of an expanded location. False if it is absent or unreadable. */
bool location_read(struct config_load *load, const struct location *location);
