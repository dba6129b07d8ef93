/* A PostgreSQL session: libpq with pinned text formats, deadlines, and errors put into classes.
 *
 * Arguments travel as parameters. DB_ARGS() takes strings (NULL is NULL), integers, bools and
 * json_t pointers (NULL is NULL), and borrows them all.
 *
 * The session may be behind a pooler in transaction mode. It works the same there for a caller that keeps to this:
 *
 *   - BEGIN is the first statement of its call. What follows a COMMIT or a ROLLBACK in one call has no pinned settings.
 *   - Inside a transaction, settings are changed with SET LOCAL. Outside, a SET is a call of its own, with no
 * semicolon.
 *   - Temporary tables, cursors and advisory locks end with their transaction.
 *   - No statement is of the kind that cannot run in a transaction, such as VACUUM. */
#pragma once

#include <libpq-fe.h>

#include "common/base/error.h"
#include "common/base/json.h"

typedef struct Db Db;

/* Follows the tag in application_name when the server session is only on loan from a pooler. */
#define DB_POOLED_TAG_SUFFIX " pooled"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

typedef struct {
    enum { DB_END, DB_TEXT, DB_INTEGER, DB_JSON } type;
    union {
        const char *text;
        int64_t integer;
        const json_t *json;
    };
} DbArg;

DbArg db_arg_text(const char *text);
DbArg db_arg_integer(int64_t integer);
DbArg db_arg_json(const json_t *json);

/* clang-format off */
#define DB_ARG(value) _Generic((value), \
    char *: db_arg_text, const char *: db_arg_text, \
    json_t *: db_arg_json, const json_t *: db_arg_json, \
    default: db_arg_integer)(value)
#define DB_ARGS_1(first, ...) DB_ARG(first), __VA_OPT__(too_many_arguments)
#define DB_ARGS_2(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_1(__VA_ARGS__))
#define DB_ARGS_3(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_2(__VA_ARGS__))
#define DB_ARGS_4(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_3(__VA_ARGS__))
#define DB_ARGS_5(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_4(__VA_ARGS__))
#define DB_ARGS_6(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_5(__VA_ARGS__))
#define DB_ARGS_7(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_6(__VA_ARGS__))
#define DB_ARGS_8(first, ...) DB_ARG(first), __VA_OPT__(DB_ARGS_7(__VA_ARGS__))
#define DB_ARGS(...) ((const DbArg[]){DB_ARGS_8(__VA_ARGS__) {.type = DB_END}})
/* clang-format on */

typedef struct {
    const char *tag; /* the session's application_name */
    int timeout_ms;  /* of a statement; with 0 the deadline is the caller's, as in a slot, which is killed at its own */
    bool writes;     /* of a URL's several hosts, take the primary */
} DbUse;

/* A session never reconnects: after db_is_lost(), open another. */
Db *db_open(const char *url, DbUse use, GError **error);
void db_free(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_free)

bool db_is_lost(const Db *db);
bool db_is_pooled(const Db *db);

/* Says whether this process is using another pooled session too. If so, this one may be waiting for the very server
 * session that the other one has, and its statements fail with ERROR_BUSY after a short wait rather than a long one. */
void db_set_may_wait_for_self(Db *db, bool may_wait_for_self);

/* Rolls back, and discards all that was set or made in the session. False if it is in no state for that. */
bool db_reset(Db *db);
/* Sets the tag and pins the settings again, after db_reset() or after SQL that may have changed them. */
bool db_prepare_session(Db *db, const char *tag, GError **error);

/* One statement. `args` may be NULL. */
PGresult *db_query(Db *db, const char *sql, const DbArg *args, GError **error);
bool db_exec(Db *db, const char *sql, const DbArg *args, GError **error);

/* The first value of the first row. Where that is NULL or there is no row: JSON null, 0 or false. */
json_t *db_get_json(Db *db, const char *sql, const DbArg *args, GError **error);
bool db_get_integer(Db *db, const char *sql, const DbArg *args, int64_t *value, GError **error);
bool db_get_flag(Db *db, const char *sql, const DbArg *args, bool *value, GError **error);

/* Several statements. Outside a transaction they are one, and take effect together. */
bool db_script(Db *db, const char *sql, GError **error);

/* The columns that a statement would return. It is neither run nor checked for privileges. */
PGresult *db_describe(Db *db, const char *sql, GError **error);

/* The same, but a failure does not spoil a transaction that is open. */
PGresult *db_try_describe(Db *db, const char *sql, GError **error);
/* Fails unless the transaction really was committed. */
bool db_commit(Db *db, GError **error);

/* COPY FROM STDIN, once db_exec() has started it. Bad rows are reported only by db_copy_finish(). */
bool db_copy_write(Db *db, const char *data, size_t size, GError **error);
bool db_copy_finish(Db *db, GError **error);

/* Runs a COPY TO STDOUT, and passes on each message: one row, after any header. */
typedef bool (*DbCopyReader)(void *context, const char *data, size_t size, GError **error);
bool db_copy_read(Db *db, const char *sql, DbCopyReader reader, void *context, GError **error);

/* Adds the passwords in a connection string to the array `secrets`. False if it is malformed. */
bool db_url_secrets(const char *url, json_t *secrets);

/* Registers those passwords for redaction. */
void db_url_redact(const char *url);
