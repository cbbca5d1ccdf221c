#include "database.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "directory.h"
#include "events.h"
#include "muster/base/text.h"

#define APPLICATION_ID 0x4d757374 /* "Must" */

/* Item N makes version N + 1 from version N. One that has been released never changes. */
static const char *const migrations[] = {
    "CREATE TABLE node (written_at INTEGER NOT NULL, served_at INTEGER NOT NULL);"
    "INSERT INTO node VALUES (0, 0);"
    "CREATE TABLE records (app TEXT NOT NULL, id TEXT NOT NULL, saved_at INTEGER NOT NULL, checksum INTEGER NOT NULL,"
    " record BLOB NOT NULL, PRIMARY KEY (app, id));",

    "CREATE TABLE history (number INTEGER PRIMARY KEY, time INTEGER NOT NULL, last_heartbeat INTEGER NOT NULL,"
    " app TEXT NOT NULL, id TEXT NOT NULL, address TEXT NOT NULL, user TEXT NOT NULL, type TEXT NOT NULL,"
    " cause TEXT NOT NULL, status TEXT NOT NULL, origin TEXT NOT NULL);",

    "ALTER TABLE history ADD COLUMN host TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE history ADD COLUMN ip TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE history ADD COLUMN author TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE history ADD COLUMN author_address TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE history ADD COLUMN node TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE history ADD COLUMN reason TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE history ADD COLUMN rule TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE history ADD COLUMN requested_at INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE records ADD COLUMN attributions BLOB NOT NULL DEFAULT x'';",
};

#define FORMAT_VERSION ((int64_t)COUNT_OF(migrations))

/* The column of the history from which its texts follow, in the order of `enum history_text`. */
#define FIRST_EVENT_TEXT 3

enum statement {
    BEGIN,
    COMMIT,
    PUT_TIMES,
    GET_ROWS,
    PUT_ROW,
    DROP_ROW,
    DROP_ROWS,
    GET_EVENTS,
    PUT_EVENT,
    DROP_EVENTS,
    STATEMENTS
};

static const char *const statement_texts[STATEMENTS] = {
    [BEGIN] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
    [PUT_TIMES] = "UPDATE node SET written_at = ?1, served_at = iif(?3, ?2, served_at)",
    [GET_ROWS] = "SELECT rowid, * FROM records WHERE rowid >= ?1 ORDER BY rowid",
    [PUT_ROW] = ("INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
                 " ON CONFLICT (app, id) DO UPDATE SET saved_at = ?3, checksum = ?4, record = ?5, attributions = ?6"),
    [DROP_ROW] = "DELETE FROM records WHERE app = ?1 AND id = ?2",
    [DROP_ROWS] = "DELETE FROM records WHERE saved_at >= ?1",
    [GET_EVENTS] = "SELECT * FROM history WHERE number >= ?1 ORDER BY number",
    [PUT_EVENT] = "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    [DROP_EVENTS] = "DELETE FROM history WHERE number < ?1",
};

struct database {
    sqlite3 *sqlite;
    sqlite3_stmt *statements[STATEMENTS]; /* each is prepared at its first use */
    int64_t version;
    wall_ms written_at;
    bool has_begun;
    enum err rc;
    struct errmsg why;
    struct errmsg damage; /* the first that reading has gone past, or "" */
};

bool database_failed(const struct database *database)
{
    return database->rc != ERR_OK;
}

enum err database_result(const struct database *database, struct errmsg *why)
{
    return database_failed(database) ? err_set(why, database->rc, "%s", database->why.text) : ERR_OK;
}

void database_fail(struct database *database, enum err rc, const char *reason)
{
    if (!database_failed(database))
        database->rc = err_set(&database->why, rc, DATABASE_NAME ": %s", reason);
}

static enum err meaning_of(int code)
{
    switch (code) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* such as a missing table */
    case SQLITE_CONSTRAINT:
        return ERR_INVALID;
    case SQLITE_BUSY:
        return ERR_CONFLICT;
    case SQLITE_NOMEM:
        return ERR_NOMEM;
    default:
        return ERR_IO;
    }
}

/* Call it straight after SQLite: sqlite3_system_errno knows nothing of a commit that failed. */
static void check(struct database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || database_failed(database))
        return;
    int system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? errno : 0;
    struct errmsg reason;
    err_write(&reason, "%s%s%s", code == SQLITE_BUSY ? "another program has it open" : sqlite3_errmsg(database->sqlite),
              system != 0 ? ": " : "", system != 0 ? strerror(system) : "");
    database_fail(database, meaning_of(code), reason.text);
}

static void execute(struct database *database, const char *sql)
{
    if (!database_failed(database))
        check(database, sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (!database_failed(database))
        check(database, sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, NULL));
    return statement;
}

/* A value to bind: a text, else bytes, else a number. */
struct sql_value {
    const char *text, *bytes;
    int64_t number; /* the length, for bytes */
};

#define VALUES(...) (struct sql_value[]){__VA_ARGS__}, COUNT_OF(((struct sql_value[]){__VA_ARGS__}))

static int bind(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    if (value->text != NULL)
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    if (value->bytes != NULL)
        return sqlite3_bind_blob64(statement, index, value->bytes, value->number, SQLITE_STATIC);
    return sqlite3_bind_int64(statement, index, value->number);
}

static sqlite3_stmt *start(struct database *database, enum statement which, const struct sql_value *values,
                           size_t count)
{
    if (database->statements[which] == NULL)
        database->statements[which] = prepare(database, statement_texts[which]);
    for (size_t i = 0; i < count && !database_failed(database); i++)
        check(database, bind(database->statements[which], (int)i + 1, &values[i]));
    return database->statements[which];
}

/* False leaves the statement ready for its next use. */
static bool step(struct database *database, sqlite3_stmt *statement)
{
    int code = database_failed(database) ? SQLITE_DONE : sqlite3_step(statement);
    check(database, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(statement);
    return code == SQLITE_ROW;
}

static void run(struct database *database, enum statement which, const struct sql_value *values, size_t count)
{
    step(database, start(database, which, values, count));
}

static int64_t ask_number(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = prepare(database, sql);
    int64_t number = step(database, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return number;
}

static const char *column_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text != NULL ? text : "";
}

/* ---- Opening and closing ---- */

static void connect_to(struct database *database, const char *directory, const char *path)
{
    int flags = SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(path, &database->sqlite, flags | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    /* A file that cannot be written gives no exclusive lock, and needs none. */
    if (code == SQLITE_OK && sqlite3_db_readonly(database->sqlite, "main") == 1) {
        sqlite3_close(database->sqlite);
        code = sqlite3_open_v2(path, &database->sqlite, flags | SQLITE_OPEN_READONLY, "unix-none");
    }
    /* SQLite's last try was to read the file, so it would say only that there is none. */
    if (code == SQLITE_CANTOPEN && eaccess(directory, W_OK) != 0)
        database->rc = err_errno(&database->why, "cannot create " DATABASE_NAME);
    check(database, code);
    if (code == SQLITE_OK)
        check(database, sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL));
    /* Otherwise the log's index is a mapped file, through which a failing disk would kill the process. */
    execute(database, "PRAGMA locking_mode = EXCLUSIVE");
}

static void identify(struct database *database)
{
    database->version = ask_number(database, "PRAGMA user_version");
    bool ours = ask_number(database, "PRAGMA application_id") == APPLICATION_ID && database->version > 0;
    if (ours && database->version > FORMAT_VERSION) {
        struct errmsg reason;
        err_write(&reason,
                  "its format %lld is from a newer release; this one reads up to %lld. "
                  "Run that release, or move the directory away",
                  (long long)database->version, (long long)FORMAT_VERSION);
        database_fail(database, ERR_CONFLICT, reason.text);
    } else if (!ours && (database->version != 0 || ask_number(database, "SELECT count(*) FROM sqlite_schema") > 0)) {
        database_fail(database, ERR_INVALID, "it is not a database of Muster's");
    }
}

struct database *database_open(const char *directory)
{
    struct database *database = calloc(1, sizeof *database);
    char *path;
    if (database == NULL || asprintf(&path, "%s/" DATABASE_NAME, directory) < 0) {
        free(database);
        return NULL;
    }
    connect_to(database, directory, path);
    free(path);
    identify(database);
    return database;
}

void database_close(struct database *database)
{
    if (database == NULL)
        return;
    for (size_t i = 0; i < STATEMENTS; i++)
        sqlite3_finalize(database->statements[i]);
    if (database->has_begun)
        execute(database, "PRAGMA wal_checkpoint(TRUNCATE)");
    sqlite3_close(database->sqlite);
    free(database);
}

/* ---- Reading ---- */

/* Puts off a failure that comes from damage, and tells whether there was one. */
static bool go_past_damage(struct database *database)
{
    if (database->rc != ERR_INVALID)
        return false;
    if (*database->damage.text == '\0')
        database->damage = database->why;
    database->rc = ERR_OK;
    return true;
}

/* A statement gives rows from a rowid on, with that as their first column. False means that the row is damaged. */
typedef bool take_fn(sqlite3_stmt *row, const struct database_reader *reader);

/* A damaged page ends a scan, so it starts again from later and later rowids until it is past that page. The steps
 * grow slowly: that ends the search, and skips at most one readable row for 256 lost ones. */
static void scan(struct database *database, enum statement which, take_fn *take, const struct database_reader *reader)
{
    for (int64_t from = 0, skipped = 0; from < INT64_MAX / 2; skipped += 1 + skipped / 256) {
        sqlite3_stmt *rows = start(database, which, VALUES({.number = from}));
        while (step(database, rows)) {
            if (!take(rows, reader)) {
                database_fail(database, ERR_INVALID, "a record in it is damaged");
                go_past_damage(database);
            } else if (sqlite3_column_int64(rows, 0) >= from) {
                from = MIN(sqlite3_column_int64(rows, 0), INT64_MAX / 2);
                skipped = 0;
            }
        }
        if (!go_past_damage(database) || rows == NULL)
            return;
        from += 1 + skipped / 256;
    }
}

static bool take_record(sqlite3_stmt *stored, const struct database_reader *reader)
{
    struct row row = {column_text(stored, 1), column_text(stored, 2), sqlite3_column_int64(stored, 3),
                      sqlite3_column_int64(stored, 4), .bytes = column_text(stored, 5)};
    row.len = (size_t)sqlite3_column_bytes(stored, 5);
    row.attributions = column_text(stored, 6);
    row.attributions_len = (size_t)sqlite3_column_bytes(stored, 6);
    return reader->row(reader->ctx, &row);
}

/* The statement gives every row to both, so that a scan always knows how far it has got. */
static bool take_rule(sqlite3_stmt *stored, const struct database_reader *reader)
{
    return key_kind_of(column_text(stored, 1)) != RECORD_RULE || take_record(stored, reader);
}

static bool take_instance(sqlite3_stmt *stored, const struct database_reader *reader)
{
    return key_kind_of(column_text(stored, 1)) == RECORD_RULE || take_record(stored, reader);
}

static bool is_text(const char *text)
{
    return text_is_utf8(text, strlen(text));
}

/* The columns that an earlier version lacks read as empty. */
static bool read_event(sqlite3_stmt *row, struct history_event *event)
{
    event->number = (uint64_t)sqlite3_column_int64(row, 0);
    event->time = sqlite3_column_int64(row, 1);
    event->last_heartbeat = sqlite3_column_int64(row, 2);
    event->requested_at = sqlite3_column_int64(row, FIRST_EVENT_TEXT + HISTORY_TEXTS);
    for (int i = 0; i < HISTORY_TEXTS; i++)
        if (!is_text(event->text[i] = column_text(row, FIRST_EVENT_TEXT + i)))
            return false;
    /* Version 2 named only the sender. */
    if (strcmp(event->text[HISTORY_ORIGIN], history_origin_name(ORIGIN_CLIENT)) == 0) {
        event->text[HISTORY_AUTHOR] = event->text[HISTORY_USER];
        event->text[HISTORY_AUTHOR_ADDRESS] = event->text[HISTORY_ADDRESS];
    }
    return event_has_known_words(event) && event->number > 0 && event->number < INT64_MAX / 2;
}

static bool take_event(sqlite3_stmt *row, const struct database_reader *reader)
{
    struct history_event event = {0};
    bool whole = read_event(row, &event);
    if (whole)
        reader->event(reader->ctx, &event);
    return whole;
}

void database_read(struct database *database, wall_ms last_commit, const struct database_reader *reader)
{
    if (go_past_damage(database)) {
        /* This makes SQLite open a file that is shorter than its header says. */
        check(database, sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL));
        identify(database);
    }
    if (database_failed(database))
        return;
    if (database->version >= 1) {
        if ((database->written_at = ask_number(database, "SELECT written_at FROM node")) < last_commit)
            database_fail(database, ERR_INVALID, "its newest commits are missing, as when its log is damaged or cut");
        go_past_damage(database);
        reader->served_at(reader->ctx, ask_number(database, "SELECT served_at FROM node"));
        go_past_damage(database);
        scan(database, GET_ROWS, take_rule, reader);
        scan(database, GET_ROWS, take_instance, reader);
    }
    if (database->version >= 2)
        scan(database, GET_EVENTS, take_event, reader);
    if (*database->damage.text != '\0' && !database_failed(database))
        database->rc = err_set(&database->why, ERR_INVALID, "%s", database->damage.text);
}

wall_ms database_written_at(const struct database *database)
{
    return database->written_at;
}

/* ---- Writing ---- */

static void migrate(struct database *database)
{
    if (database_failed(database) || database->version == FORMAT_VERSION)
        return;
    for (; database->version < FORMAT_VERSION; database->version++)
        execute(database, migrations[database->version]);
    char sql[96];
    snprintf(sql, sizeof sql, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
             (int)FORMAT_VERSION);
    execute(database, sql);
}

void database_begin(struct database *database)
{
    if (!database->has_begun)
        execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                          "PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4096;"
                          "PRAGMA journal_size_limit = 33554432");
    database->has_begun = true;
    run(database, BEGIN, NULL, 0);
    migrate(database);
}

/* SQLite would go on writing to a file that has lost its name. */
void database_commit(struct database *database)
{
    int moved = 0;
    if (!database_failed(database))
        sqlite3_file_control(database->sqlite, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        database_fail(database, ERR_INVALID, "it was removed or replaced while in use");
    run(database, COMMIT, NULL, 0);
}

void database_put_row(struct database *database, const struct row *row)
{
    run(database, PUT_ROW,
        VALUES({.text = row->app}, {.text = row->id}, {.number = row->saved_at}, {.number = row->checksum},
               {.bytes = row->bytes, .number = (int64_t)row->len},
               {.bytes = row->attributions, .number = (int64_t)row->attributions_len}));
}

void database_drop_row(struct database *database, const struct key *key)
{
    run(database, DROP_ROW, VALUES({.text = key->app}, {.text = key->id}));
}

void database_drop_rows_since(struct database *database, wall_ms saved_at)
{
    run(database, DROP_ROWS, VALUES({.number = saved_at}));
}

void database_put_event(struct database *database, const struct history_event *event)
{
    struct sql_value values[] = {{.number = (int64_t)event->number},
                                 {.number = event->time},
                                 {.number = event->last_heartbeat},
                                 [FIRST_EVENT_TEXT + HISTORY_TEXTS] = {.number = event->requested_at}};
    for (size_t i = 0; i < HISTORY_TEXTS; i++)
        values[FIRST_EVENT_TEXT + i].text = event->text[i];
    run(database, PUT_EVENT, values, COUNT_OF(values));
}

void database_drop_events_before(struct database *database, uint64_t number)
{
    run(database, DROP_EVENTS, VALUES({.number = (int64_t)number}));
}

void database_put_times(struct database *database, wall_ms now, bool serving)
{
    database->written_at = MAX(now, MIN(database->written_at, INT64_MAX / 2) + 1);
    run(database, PUT_TIMES, VALUES({.number = database->written_at}, {.number = now}, {.number = serving}));
}
