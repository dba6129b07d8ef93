#include "worker/connectors/postgres/relation.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/relation.sql.h"
#include "worker/db/type_signature.h"

enum {
    VERSIONS_PER_MAJOR = 10000,
    /* The last version whose binary formats have been compared with those of the earlier ones. */
    NEWEST_KNOWN_MAJOR = 18,
};

Session *relation_connect(const ConnectorContext *source, GError **error)
{
    Session *db = fence_connect(&source->fence, "read", json_text(source->connection, "url"), error);
    if (!db)
        error_add_context(error, "connecting to %s", source->name);
    return db;
}

void relation_free(Relation *relation)
{
    g_clear_pointer(&relation->db, session_release);
    g_clear_pointer(&relation->server, server_free);
    g_free(relation->from);
    json_decref(relation->column_numbers);
    json_decref(relation->columns);
    json_decref(relation->partitions);
    json_decref(relation->column_types);
    g_free(relation->definition);
    g_free(relation);
}

char *relation_from(const ConnectorContext *source, const json_t *context)
{
    if (json_text(context, "table"))
        return g_strdup(json_text(context, "table"));
    g_autoptr(GRegex) ending = g_regex_new(";[;\\s]*(--[^\\n']*\\s*)?\\z", 0, 0, NULL);
    g_autofree char *query = g_regex_replace_literal(ending, json_text(source->settings, "query"), -1, 0, "", 0, NULL);
    return g_strdup_printf("(%s\n) AS query", query);
}

PGresult *relation_lock(Db *db, const char *from, const json_t *columns, GError **error)
{
    /* Unlike LOCK, this reaches every table under a query, and works on a materialized view. */
    g_autofree char *list = sql_quote_idents(columns);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s LIMIT 0", list, from);
    return db_query(db, sql, NULL, error);
}

char *relation_hash_shape(const PGresult *locked, const json_t *columns)
{
    g_autofree char *list = sql_quote_idents(columns);
    g_autoptr(GString) shape = g_string_new(list);
    for (int i = 0; i < PQnfields(locked); i++)
        g_string_append_printf(shape, " %u %d", PQftype(locked, i), PQfmod(locked, i));
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, shape->str, -1);
}

json_t *relation_number_columns(const PGresult *locked)
{
    json_t *numbers = json_array();
    for (int i = 0; i < PQnfields(locked); i++)
        json_array_append_new(numbers, json_integer(PQftablecol(locked, i)));
    return numbers;
}

bool relation_find_null(Db *db, const char *from, const json_t *columns, const char *where, bool *has_null,
                        GError **error)
{
    g_autofree char *any_null = sql_join_template(columns, "{{name}} IS NULL", " OR ");
    g_autofree char *sql = g_strdup_printf("SELECT EXISTS (SELECT FROM %s WHERE (%s) AND (%s))", from, where, any_null);
    return db_get_flag(db, sql, NULL, has_null, error);
}

void relation_restart(const Relation *relation, Plan *plan, const char *notice)
{
    if (plan->ignores_checkpoint || !relation->source->checkpoint)
        return;
    plan->ignores_checkpoint = true;
    if (notice)
        json_array_append_new(plan->notices, json_string(notice));
}

const json_t *relation_key(const Relation *relation, const Plan *plan)
{
    return collection_source_key(relation->source->collection) ?: plan_stream(plan)->key;
}

static bool find_table(const Relation *relation, json_t *context, GError **error)
{
    const char *given = json_text(relation->source->settings, "table");
    g_autofree char *schema = NULL;
    g_autofree char *name = NULL;
    if (!sql_split_table(given, &schema, &name))
        return fail_setting(error, "table", "must be name or schema.name");
    json_auto_t *found = db_get_json(relation->db, SQL_FIND_TABLE, DB_ARGS(schema, name), error);
    if (!json_is_null(found))
        return found && json_object_set(context, "table", found) == 0;

    json_auto_t *known = db_get_json(relation->db, SQL_LIST_TABLES, DB_ARGS(schema), NULL);
    g_autofree char *hint = settings_suggest(given, known);
    return fail_setting(error, "table", "names \"%s\", which %s does not have. %s", given, relation->source->name,
                        hint);
}

/* Row security and a missing privilege share a SQLSTATE, so the statement is tried again with the policies applied.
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

/* Returns [{name, type, modifier}] of the columns to read, and appends their names to `names`. */
static json_t *list_columns(const Relation *relation, json_t *names, GError **error)
{
    const json_t *settings = relation->source->settings;
    const char *setting = json_get(settings, "query") ? "query" : "table";
    g_autofree char *sql = g_strconcat("SELECT * FROM ", relation->from, NULL);
    g_autoptr(GError) problem = NULL;
    g_autoptr(PGresult) described = db_describe(relation->db, sql, &problem);
    if (!described && is_stopped_by_row_security(relation->db, sql, problem)) {
        error_set_setting(error, setting,
                          "is under row-level security, which may hide rows from this role. Use a role that has "
                          "BYPASSRLS or, if the rows that it sees are all that you want, set visible_rows: true");
        return NULL;
    }
    if (!described) {
        error_blame_setting(error, problem, setting, "cannot be read");
        return NULL;
    }

    json_auto_t *all = json_array();
    json_auto_t *columns = json_array();
    for (int i = 0; i < PQnfields(described); i++) {
        const char *name = PQfname(described, i);
        if (json_has_text(all, name)) {
            error_set_setting(error, setting, "has two columns named \"%s\". Rename one with AS", name);
            return NULL;
        }
        json_array_append_new(all, json_string(name));
        if (json_has_text(json_get(settings, "exclude"), name))
            continue;
        json_array_append_new(names, json_string(name));
        json_array_append_new(columns, json_pack("{ss sI si}", "name", name, "type", (json_int_t)PQftype(described, i),
                                                 "modifier", PQfmod(described, i)));
    }
    return source_check_columns(relation->source, all, names, "xmin", error) ? g_steal_pointer(&columns) : NULL;
}

/* Binary COPY checks nothing, so the same bytes must mean the same value on both servers. */
static bool choose_format(const Relation *relation, const json_t *described, RowFormat *format, GError **error)
{
    *format = ROWS_COPY_TEXT;
    int64_t major = relation->server->version / VERSIONS_PER_MAJOR;
    bool needs_same_major = major > NEWEST_KNOWN_MAJOR;
    json_each (column, described) {
        if (!json_flag(column, "is_binary_safe"))
            return true;
        needs_same_major |= json_flag(column, "varies_by_version");
    }

    if (needs_same_major) {
        const ConnectorContext *source = relation->source;
        int64_t target_version = 0;
        if (source->read_target_version && !source->read_target_version(source, &target_version, error))
            return false;
        if (target_version / VERSIONS_PER_MAJOR != major)
            return true;
    }
    *format = ROWS_COPY_BINARY;
    return true;
}

static bool describe_types(Relation *relation, json_t *columns, Plan *plan, GError **error)
{
    /* With an empty search path, format_type() names every type's schema. */
    Db *db = relation->db;
    if (!db_script(db, "SAVEPOINT naming; SET LOCAL search_path = ''", error))
        return false;
    const char *table = relation->has_tuple_ids ? json_text(plan->context, "table") : NULL;
    json_auto_t *described = db_get_json(db, SQL_DESCRIBE_TYPES, DB_ARGS(columns, table), error);
    if (!described)
        return false;
    if (!db_script(db, "ROLLBACK TO naming; RELEASE naming", error))
        return false;

    json_each (column, described) {
        json_array_append(plan_stream(plan)->columns, column);
        json_object_set(relation->columns, json_text(column, "name"), json_get(column, "base_type"));
    }

    if (!choose_format(relation, described, &plan_stream(plan)->format, error))
        return false;
    json_object_set_new(plan->context, "binary", json_boolean(plan_stream(plan)->format == ROWS_COPY_BINARY));
    if (plan_stream(plan)->format == ROWS_COPY_BINARY)
        return true;

    relation->column_types = json_incref(columns);
    plan_stream(plan)->type_signatures = signature_find_all(db, plan_stream(plan)->columns, error);
    return plan_stream(plan)->type_signatures != NULL;
}

static bool choose_key(const Relation *relation, const json_t *facts, Plan *plan, GError **error)
{
    json_t *key = json_get(facts, "key");
    if (!json_array_size(key))
        return true;
    json_each (name, key)
        if (!json_has_text(json_get(plan->context, "columns"), json_string_value(name)))
            return true; /* a key of which a part is excluded is no key */

    /* A materialized view has no NOT NULL. While its index holds a NULL, it is read as a table with no key. */
    if (json_flag(facts, "is_materialized")) {
        bool has_null;
        if (!relation_find_null(relation->db, relation->from, key, "true", &has_null, error))
            return false;
        if (has_null)
            return true;
        json_object_set(plan->context, "nullable_key", key);
    }

    json_array_extend(plan_stream(plan)->key, key);
    plan_stream(plan)->key_is_unique = json_flag(facts, "key_is_unique");
    return true;
}

static void describe_storage(const Relation *relation, const json_t *facts, Plan *plan)
{
    json_t *storage = json_object();
    json_object_set(storage, "id", json_get(facts, "id"));
    json_object_set(storage, "may_have_children", json_get(facts, "may_have_children"));
    json_object_set(storage, "partitions", relation->partitions);
    json_object_set(storage, "column_numbers", relation->column_numbers);
    json_object_set_new(plan->context, "storage", storage);
}

/* Returns NULL if the server does not say which it is, since another's tables may have the same numbers. */
static json_t *identify_columns(const Relation *relation, const json_t *facts, const PGresult *locked)
{
    if (!relation->server->system_id)
        return NULL;

    json_t *ids = json_object();
    for (int i = 0; i < PQnfields(locked); i++) {
        json_t *id = json_sprintf("%s/%s/%u/%d", relation->server->system_id, json_text(facts, "database"),
                                  PQftable(locked, i), PQftablecol(locked, i));
        json_object_set_new(ids, PQfname(locked, i), id);
    }
    return ids;
}

/* Batches apply policies only if the plan has found some. One that comes in between fails them, and hides nothing. */
static bool find_row_security(Relation *relation, Plan *plan, GError **error)
{
    if (!json_flag(relation->source->settings, "visible_rows"))
        return true;
    if (!db_get_flag(relation->db, SQL_HAS_ROW_SECURITY, NULL, &relation->has_row_security, error))
        return false;

    json_object_set_new(plan->context, "row_security", json_boolean(relation->has_row_security));
    return true;
}

static bool describe_relation(Relation *relation, const PGresult *locked, Plan *plan, GError **error)
{
    const char *table = json_text(plan->context, "table");
    const json_t *names = json_get(plan->context, "columns");
    json_auto_t *facts = db_get_json(relation->db, SQL_DESCRIBE_RELATION, DB_ARGS(table, names), error);
    if (!facts)
        return false;
    if (!fence_identify_table(relation->db, table, &plan_stream(plan)->source_table_id, error))
        return false;

    relation->column_numbers = relation_number_columns(locked);
    relation->has_tuple_ids = json_flag(facts, "is_stored") && json_flag(facts, "may_read_whole");
    relation->pages = json_int(facts, "pages");
    relation->partitions = json_incref(json_get(facts, "partitions"));
    relation->definition = g_strconcat(json_text(facts, "definition"), " ", json_text(plan->context, "shape"), NULL);

    plan->traits.is_snapshot = true;
    plan->traits.can_hash_rows = true;
    plan->traits.is_table = json_flag(facts, "is_table");
    if (plan->traits.is_table) {
        describe_storage(relation, facts, plan);
        plan_stream(plan)->column_ids = identify_columns(relation, facts, locked);
    }

    /* Partitions are told apart by tableoid, which a view lacks and a grant on columns does not cover. */
    bool may_read_tableoid = plan->traits.is_table && json_flag(facts, "may_read_whole");
    json_object_set_new(plan->context, "may_gain_partitions", json_boolean(!may_read_tableoid));
    return choose_key(relation, facts, plan, error);
}

static bool describe(Relation *relation, Plan *plan, GError **error)
{
    /* Listing the columns locks the relation itself, so they cannot change before its partitions are locked too. */
    json_auto_t *names = json_array();
    json_auto_t *columns = list_columns(relation, names, error);
    if (!columns)
        return false;
    g_autoptr(PGresult) locked = relation_lock(relation->db, relation->from, names, error);
    if (!locked)
        return false;

    g_autofree char *shape = relation_hash_shape(locked, names);
    json_object_set(plan->context, "columns", names);
    json_object_set_new(plan->context, "shape", json_string(shape));

    if (!find_row_security(relation, plan, error))
        return false;
    if (!describe_relation(relation, locked, plan, error))
        return false;
    return describe_types(relation, columns, plan, error);
}

Relation *relation_open(const ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Relation) relation = g_new(Relation, 1);
    *relation = (Relation){.source = source, .db = relation_connect(source, error), .columns = json_object()};
    if (!relation->db)
        return NULL;
    if (!fence_end_older_sessions(&source->fence, "read", relation->db, error))
        return NULL;
    relation->server = server_describe(relation->db, error);
    if (!relation->server) {
        error_add_context(error, "identifying the server of %s", source->name);
        return NULL;
    }

    if (!db_script(relation->db, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", error))
        return NULL;
    if (json_flag(source->settings, "visible_rows") && !db_script(relation->db, "SET LOCAL row_security = on", error))
        return NULL;

    if (json_get(source->settings, "table") && !find_table(relation, plan->context, error))
        return NULL;
    relation->from = relation_from(source, plan->context);

    if (!describe(relation, plan, error)) {
        error_add_context(error, "reading %s from %s", json_text(plan->context, "table") ?: "the query", source->name);
        return NULL;
    }
    return g_steal_pointer(&relation);
}
