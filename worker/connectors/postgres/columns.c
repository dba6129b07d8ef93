#include "worker/connectors/postgres/columns.h"

#include "common/config/mask.h"
#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/columns.sql.h"
#include "worker/db/type_signature.h"
#include "worker/format/mask/spelling.h"

enum {
    /* server_version_num is 150004 for version 15.4. */
    VERSIONS_PER_MAJOR = 10000,
    /* The last version whose binary formats have been compared with those of the earlier ones. */
    NEWEST_KNOWN_MAJOR = 18,
    /* The types below this oid are built in, and the same in every database. */
    FIRST_UNFIXED_OID = 10000,
};

/* Whether it was row security that made the statement `sql` fail with `problem`.
 *
 * Row security and a missing privilege share a SQLSTATE, so the statement is tried again with the policies applied.
 * This ends the failed transaction. */
static bool is_stopped_by_row_security(Db *db, const char *sql, const GError *problem)
{
    if (!error_has_sqlstate(problem, SQLSTATE_INSUFFICIENT_PRIVILEGE))
        return false;

    if (!db_script(db, "ROLLBACK", NULL))
        return false;
    if (!db_script(db, "BEGIN READ ONLY; SET LOCAL row_security = on", NULL))
        return false;

    g_autoptr(PGresult) described = db_describe(db, sql, NULL);
    return described != NULL;
}

/* Returns a result that has all columns of `from` and no rows. A failure that will not pass is blamed on `setting`. */
static PGresult *describe_all_columns(Db *db, const char *from, const char *setting, GError **error)
{
    g_autofree char *sql = g_strconcat("SELECT * FROM ", from, NULL);
    g_autoptr(GError) problem = NULL;
    PGresult *described = db_describe(db, sql, &problem);
    if (described)
        return described;

    if (is_stopped_by_row_security(db, sql, problem))
        error_set_setting(error, setting,
                          "is under row-level security, which may hide rows from this role. Use a role that has "
                          "BYPASSRLS or, if the rows that it sees are all that you want, set visible_rows: true");
    else
        error_set_setting_from_cause(error, problem, setting, "cannot be read");
    return NULL;
}

/* Returns a new {name: id} for those columns of a result that come straight from a table or a view. Unlike those of
 * Stream.column_ids, these ids leave out the server, so that they also hold after pg_upgrade. At worst, another
 * server's column is taken for an excluded one, and the user is asked. */
static json_t *identify_origins(const PGresult *described)
{
    json_t *ids = json_object();
    for (int i = 0; i < PQnfields(described); i++) {
        Oid table_id = PQftable(described, i);
        if (table_id != InvalidOid)
            json_object_set_new(ids, PQfname(described, i), json_sprintf("%u/%d", table_id, PQftablecol(described, i)));
    }
    return ids;
}

json_t *postgres_columns_list(const ConnectorContext *source, const PostgresSettings *settings, Db *db,
                              const char *from, json_t *names, GError **error)
{
    const char *setting = postgres_settings_name_relation(settings);
    g_autoptr(PGresult) described = describe_all_columns(db, from, setting, error);
    if (!described)
        return NULL;

    json_auto_t *all_names = json_array();
    json_auto_t *columns = json_array();
    for (int i = 0; i < PQnfields(described); i++) {
        const char *name = PQfname(described, i);
        if (json_has_text(all_names, name)) {
            error_set_setting(error, setting, "has two columns named \"%s\". Rename one with AS", name);
            return NULL;
        }
        json_array_append_new(all_names, json_string(name));

        if (json_has_text(settings->excluded, name))
            continue;

        json_int_t type = PQftype(described, i);
        int modifier = PQfmod(described, i);
        json_array_append_new(names, json_string(name));
        json_array_append_new(columns, json_pack("{ss sI si}", "name", name, "type", type, "modifier", modifier));
    }

    /* Beside the columns, the system column xmin may be a watermark. */
    if (!source_check_columns(source, all_names, names, "xmin", error))
        return NULL;

    json_auto_t *column_ids = identify_origins(described);
    if (source->guard_exclusions && !source->guard_exclusions(source, column_ids, error))
        return NULL;
    return g_steal_pointer(&columns);
}

/* Sets the stream's `type_layers`. A relation whose `described` columns have only built-in types costs no statement. */
static bool describe_layers(const ColumnOwner *owner, const json_t *described, Stream *stream, GError **error)
{
    bool has_own_types = false;
    json_each (column, described)
        has_own_types |= json_int(column, "type_id") >= FIRST_UNFIXED_OID;
    if (!has_own_types)
        return true;

    g_autofree char *sql = sql_template(SQL_DESCRIBE_LAYERS, "checks", SQL_DESCRIBE_CHECKS);
    stream->type_layers = db_get_json(owner->db, sql, DB_ARGS(described, owner->system_id), error);
    return stream->type_layers != NULL;
}

/* Fills in the stream's `indexes`, if a route has asked for them. */
static bool describe_indexes(const ColumnOwner *owner, Stream *stream, GError **error)
{
    bool are_wanted = false;
    list_each (const Route, route, owner->source->collection->routes)
        are_wanted |= route->copies_indexes;
    if (!are_wanted || !owner->is_table)
        return true;

    json_auto_t *indexes = db_get_json(owner->db, SQL_DESCRIBE_INDEXES, DB_ARGS(owner->table), error);
    if (!indexes)
        return false;
    return codec_read_list(&SOURCE_INDEX_CODEC, stream->indexes, indexes, error);
}

json_t *postgres_columns_describe(const ColumnOwner *owner, const json_t *columns, Stream *stream, GError **error)
{
    Db *db = owner->db;

    /* With an empty search path, format_type() names every type's schema. A hash join or a merge join would read the
     * types of every table in the database. The savepoint puts the settings back. */
    if (!db_script(db,
                   "SAVEPOINT naming; SET LOCAL search_path = ''; SET LOCAL enable_hashjoin = off; "
                   "SET LOCAL enable_mergejoin = off",
                   error))
        return NULL;

    /* A result's description gives only the type under a domain, so a table's own types come from the catalog. */
    const char *stored_table = owner->is_stored ? owner->table : NULL;
    json_auto_t *found = db_get_json(db, SQL_DESCRIBE_TYPES, DB_ARGS(columns, owner->table, stored_table), error);
    if (!found)
        return NULL;
    stream->source_schema = g_strdup(json_text(found, "schema"));
    stream->comment = g_strdup(json_text(found, "comment"));
    json_replace(&stream->triggers, json_incref(json_get(found, "triggers")));

    json_auto_t *described = json_incref(json_object_get(found, "columns"));
    if (!describe_layers(owner, described, stream, error))
        return NULL;
    if (!describe_indexes(owner, stream, error))
        return NULL;

    if (!db_script(db, "ROLLBACK TO naming; RELEASE naming", error))
        return NULL;
    return g_steal_pointer(&described);
}

/* Whether a described column is hashed, and has a type that the worker cannot spell from its binary form. */
static bool needs_text_for_hash(const ConnectorContext *source, const json_t *column)
{
    if (collection_find_mask(source->collection, json_text(column, "name")) != MASK_HASH)
        return false;

    const char *own_type = json_string_value(json_array_get(json_get(column, "types"), 0));
    return !spelling_type_parse(own_type).decodes_binary;
}

/* Sets `*is_safe` to whether the `described` columns may travel in binary. Binary COPY
 * checks nothing, so the same bytes must mean the same value on both servers. */
static bool judge_binary_format(const ConnectorContext *source, int64_t server_version, const json_t *described,
                                bool *is_safe, GError **error)
{
    int64_t source_major = server_version / VERSIONS_PER_MAJOR;
    bool needs_same_major = source_major > NEWEST_KNOWN_MAJOR;

    *is_safe = true;
    json_each (column, described) {
        if (!json_flag(column, "is_binary_safe"))
            *is_safe = false;
        if (needs_text_for_hash(source, column))
            *is_safe = false;
        if (json_flag(column, "varies_by_version"))
            needs_same_major = true;
    }
    if (!*is_safe || !needs_same_major)
        return true;

    /* Where the rows go to no target, its version stays 0, and they travel as text. */
    int64_t target_version = 0;
    if (source->read_target_version) {
        if (!source->read_target_version(source, &target_version, error))
            return false;
    }

    *is_safe = target_version / VERSIONS_PER_MAJOR == source_major;
    return true;
}

bool postgres_columns_plan(const ConnectorContext *source, Db *db, int64_t server_version, const json_t *described,
                           Stream *stream, GError **error)
{
    if (!stream_decode_columns(stream, described, error))
        return false;

    bool is_binary_safe;
    if (!judge_binary_format(source, server_version, described, &is_binary_safe, error))
        return false;
    if (is_binary_safe) {
        stream->format = ROWS_COPY_BINARY;
        return true;
    }

    /* The signatures let the target tell whether its own type of the same name is defined the same way. */
    stream->format = ROWS_COPY_TEXT;
    stream->type_signatures = type_signature_find_all(db, described, error);
    return stream->type_signatures != NULL;
}
