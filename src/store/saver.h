/* saver.h: brings the file up to date with the registry, one transaction at a time. Every call may wait for the disk.
 * Not thread-safe. */
#pragma once
#include "database.h"
#include "directory.h"
#include "muster/registry/follower.h"
#include "muster/store/store.h"

struct saver {
    const struct store_options *options;
    struct directory directory;
    struct database *database;        /* NULL after a failure */
    struct errmsg damage;             /* unless "", why the file has to be set aside before anything is written */
    struct follower follower;         /* after a commit, the database has every change up to its sequence */
    uint64_t last_event, first_event; /* the numbers of the history that it has */
    struct buf scratch;
    struct moment now; /* of the transaction under way */
    wall_ms keep_before;
    wall_ms stopped_by; /* after a load: when the earlier run had ended at the latest; 0 if that is unknown */
};

struct save {
    bool everything;
    wall_ms keep_before; /* rows that were saved earlier are not in the registry yet, and stay */
    struct buf *keys;    /* of `struct key *`: records to look at, though the change log does not name them */
    bool periodic;       /* also trim the history */
    bool serving;
    mono_ms next_within; /* there will be another save, unless the node stops */
};

/* Call it before the registry can change, and set the sequence again after a load. */
void saver_follow(struct saver *saver, void (*wake)(void *saver));

/* Reads what is readable. Fails as directory_take and database_result do. The file is then never overwritten, but set
 * aside by the next save. */
enum err saver_load(struct saver *saver, const struct database_reader *reader, struct errmsg *why);

/* Commits all up to the head of the change log. After a failure, the next call starts again with everything. */
enum err saver_save(struct saver *saver, struct save save, struct errmsg *why);

void saver_close(struct saver *saver);
