#include "saver.h"

#include "muster/base/text.h"

/* The file's history is trimmed in steps of this many events, so that most commits leave its first page alone. */
#define TRIM_STEP 256

struct pass {
    struct saver *saver;
    struct registry *registry;
    struct moment now;
};

static void put_record(void *ctx, const struct replica *replica)
{
    struct pass *pass = ctx;
    struct saver *saver = pass->saver;
    struct row row = row_encode(replica, pass->now.wall, &saver->scratch);
    if (saver->scratch.failed)
        database_fail(saver->database, ERR_NOMEM, "out of memory");
    database_put_row(saver->database, &row);
}

/* The record is taken as it is now, which may be newer than the change that named it. */
static void save_key(struct pass *pass, const struct key *key)
{
    struct replica replica;
    if (registry_export(pass->registry, key->app, key->id, pass->now, &replica) != ERR_OK) {
        database_drop_row(pass->saver->database, key);
        return;
    }
    put_record(pass, &replica);
    record_release(&replica.record);
}

/* False if the change log has overtaken the file. */
static bool save_changes(struct pass *pass, uint64_t head)
{
    for (uint64_t done = pass->saver->sequence; done < head;) {
        struct change changes[64];
        size_t count, wanted = head - done < COUNT_OF(changes) ? head - done : COUNT_OF(changes);
        if (registry_read_changes(pass->registry, done, changes, wanted, &count) != ERR_OK)
            return false;
        for (size_t i = 0; i < count; i++) {
            save_key(pass, changes[i].key);
            change_release(&changes[i]);
        }
        done += count;
    }
    return true;
}

static void save_everything(struct pass *pass, wall_ms keep_before)
{
    struct database *database = pass->saver->database;
    database_drop_events_before(database, INT64_MAX);
    pass->saver->last_event = 0;
    database_drop_rows_since(database, keep_before);
    for (unsigned bucket = 0; bucket < REGISTRY_BUCKETS && !database_failed(database); bucket++)
        registry_visit_bucket(pass->registry, bucket, pass->now, put_record, pass);
}

/* The events of all changes so far go into the same commit. Those that come meanwhile must not prolong it for ever. */
static void save_history(struct saver *saver, bool trim)
{
    struct history *history = saver->options->history;
    history_follow(history);
    struct history_span span = history_span(history);
    if (trim || span.first >= saver->first_event + TRIM_STEP) {
        database_drop_events_before(saver->database, span.first);
        saver->first_event = span.first;
    }
    for (size_t count = 1; count > 0 && saver->last_event + 1 < span.end;) {
        struct history_event *events[64];
        count = history_read(history, saver->last_event, events, COUNT_OF(events));
        for (size_t i = 0; i < count; i++) {
            database_put_event(saver->database, events[i]);
            saver->last_event = events[i]->number;
        }
        history_events_release(events, count);
    }
}

static enum err transact(struct saver *saver, const struct save *save, struct errmsg *why)
{
    struct pass pass = {saver, saver->options->registry, saver->options->clock->now(saver->options->clock)};
    uint64_t head = registry_head(pass.registry);
    database_begin(saver->database);
    for (size_t i = 0; i < save->keys->len / sizeof(struct key *); i++)
        save_key(&pass, ((struct key **)save->keys->data)[i]);
    if (save->everything || !save_changes(&pass, head)) {
        head = registry_head(pass.registry);
        save_everything(&pass, save->keep_before);
    }
    save_history(saver, save->pulse);
    if (save->pulse)
        database_put_times(saver->database, pass.now.wall, save->serving);
    database_commit(saver->database);
    if (!database_failed(saver->database))
        saver->sequence = head;
    return database_result(saver->database, why);
}

enum err saver_open(struct saver *saver, struct errmsg *why)
{
    enum err rc = directory_take(&saver->directory, why);
    if (rc == ERR_OK && *saver->distrust.text != '\0')
        rc = directory_set_aside(&saver->directory, saver->distrust.text, why);
    if (rc != ERR_OK)
        return rc;
    *saver->distrust.text = '\0';
    saver->database = database_open(saver->directory.path);
    return saver->database != NULL ? database_result(saver->database, why) : err_nomem(why);
}

enum err saver_save(struct saver *saver, struct save save, struct errmsg *why)
{
    enum err rc = ERR_OK;
    if (saver->database == NULL) {
        save.everything = save.pulse = true;
        rc = saver_open(saver, why);
    }
    if (rc == ERR_OK)
        rc = transact(saver, &save, why);
    if (rc == ERR_INVALID)
        saver->distrust = *why;
    if (rc != ERR_OK)
        saver_disconnect(saver);
    return rc;
}

void saver_disconnect(struct saver *saver)
{
    database_close(saver->database);
    saver->database = NULL;
}

void saver_close(struct saver *saver)
{
    saver_disconnect(saver);
    directory_release(&saver->directory);
    buf_free(&saver->scratch);
}
