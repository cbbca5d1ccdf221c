#include "saver.h"

/* The file's history is trimmed in steps of this many events, so that most commits leave its first page alone. */
#define TRIM_STEP 256

static void put_record(void *ctx, const struct replica *replica)
{
    struct saver *saver = ctx;
    struct row row = row_encode(replica, saver->now.wall, &saver->scratch);
    if (saver->scratch.failed)
        database_fail(saver->database, ERR_NOMEM, "out of memory");
    database_put_row(saver->database, &row);
}

/* The record is taken as it is now, which may be newer than the change that named it. */
static void save_key(struct saver *saver, const struct key *key)
{
    struct replica replica;
    if (registry_export(saver->options->registry, key->app, key->id, saver->now, &replica) != ERR_OK) {
        database_drop_row(saver->database, key);
        return;
    }
    put_record(saver, &replica);
    record_release(&replica.record);
}

static enum err save_change(void *ctx, const struct change *change)
{
    struct saver *saver = ctx;
    save_key(saver, change->key);
    return database_result(saver->database, NULL);
}

static enum err save_everything(void *ctx)
{
    struct saver *saver = ctx;
    database_drop_events_before(saver->database, INT64_MAX);
    saver->last_event = 0;
    database_drop_rows_since(saver->database, saver->keep_before);
    for (unsigned bucket = 0; bucket < REGISTRY_ALL_BUCKETS && !database_failed(saver->database); bucket++)
        registry_visit_bucket(saver->options->registry, bucket, saver->now, put_record, saver);
    return database_result(saver->database, NULL);
}

void saver_follow(struct saver *saver, void (*wake)(void *saver))
{
    saver->follower = (struct follower){.apply = save_change, .resync = save_everything, .ctx = saver, .wake = wake};
    follower_init(&saver->follower, saver->options->registry);
}

static bool put_event(void *ctx, const struct history_event *event)
{
    struct saver *saver = ctx;
    database_put_event(saver->database, event);
    saver->last_event = event->number;
    return true;
}

/* The events of all changes so far go into the same commit. Later ones wait for the next, so that this ends. */
static void save_history(struct saver *saver, bool trim)
{
    struct history *history = saver->options->history;
    struct history_span span = history_span(history);
    if (trim || span.first >= saver->first_event + TRIM_STEP) {
        database_drop_events_before(saver->database, span.first);
        saver->first_event = span.first;
    }
    if (history_read(history, (struct history_span){saver->last_event + 1, span.end}, put_event, saver) != ERR_OK)
        database_fail(saver->database, ERR_NOMEM, "out of memory");
}

static enum err transact(struct saver *saver, const struct save *save, struct errmsg *why)
{
    saver->now = clock_read(saver->options->clock);
    saver->keep_before = save->keep_before;
    saver->follower.lost |= save->everything;
    database_begin(saver->database);
    for (size_t i = 0; i < save->keys->len / sizeof(struct key *); i++)
        save_key(saver, ((struct key **)save->keys->data)[i]);
    follower_catch_up(&saver->follower);
    save_history(saver, save->periodic);
    database_put_times(saver->database, saver->now.wall, save->serving);
    database_commit(saver->database);
    if (!database_failed(saver->database))
        directory_write_note(&saver->directory, (struct commit_note){database_written_at(saver->database),
                                                                     saver->now.wall + save->next_within});
    return database_result(saver->database, why);
}

static enum err open_database(struct saver *saver, struct errmsg *why)
{
    enum err rc = directory_take(&saver->directory, why);
    if (rc == ERR_OK && directory_has_only_log(&saver->directory))
        err_write(&saver->damage, DATABASE_NAME " is empty or missing, but its log is there");
    if (rc == ERR_OK && *saver->damage.text != '\0')
        rc = directory_set_aside(&saver->directory, saver->damage.text, why);
    if (rc != ERR_OK)
        return rc;
    *saver->damage.text = '\0';
    saver->database = database_open(saver->directory.path);
    return saver->database != NULL ? ERR_OK : err_nomem(why);
}

static void disconnect(struct saver *saver)
{
    database_close(saver->database);
    saver->database = NULL;
}

enum err saver_load(struct saver *saver, const struct database_reader *reader, struct errmsg *why)
{
    enum err rc = open_database(saver, why);
    if (rc == ERR_OK) {
        struct commit_note note = directory_read_note(&saver->directory);
        database_read(saver->database, note.written_at, reader);
        rc = database_result(saver->database, why);
        if (rc == ERR_OK && note.written_at == database_written_at(saver->database))
            saver->stopped_by = note.next_by;
    }
    if (rc != ERR_OK) {
        saver->damage = *why;
        disconnect(saver);
    }
    return rc;
}

enum err saver_save(struct saver *saver, struct save save, struct errmsg *why)
{
    enum err rc = ERR_OK;
    if (saver->database == NULL) {
        save.everything = save.periodic = true;
        rc = open_database(saver, why);
    }
    if (rc == ERR_OK)
        rc = transact(saver, &save, why);
    if (rc == ERR_INVALID)
        saver->damage = *why;
    if (rc != ERR_OK)
        disconnect(saver);
    return rc;
}

void saver_close(struct saver *saver)
{
    disconnect(saver);
    directory_release(&saver->directory);
    buf_free(&saver->scratch);
}
