#include "worker/connectors/postgres/relation.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/columns.h"
#include "worker/connectors/postgres/relation.sql.h"

/* The result of SQL_DESCRIBE_RELATION, from which the pointers are borrowed. Relation explains the other members. */
typedef struct {
    int64_t id;
    const char *database_id;
    const char *definition;
    bool is_table;
    bool is_materialized;
    bool is_stored; /* neither it nor any of its partitions is a view or a foreign table */
    bool may_have_children;
    bool may_read_whole;
    int64_t pages;
    json_t *partitions;
    json_t *key;        /* the columns of its primary key or of a unique index; NULL if it has neither */
    bool key_is_unique; /* among the rows of its children too */
} CatalogFacts;

static CatalogFacts decode_catalog_facts(const json_t *json)
{
    return (CatalogFacts){
        .id = json_int(json, "id"),
        .database_id = json_text(json, "database"),
        .definition = json_text(json, "definition"),
        .is_table = json_flag(json, "is_table"),
        .is_materialized = json_flag(json, "is_materialized"),
        .is_stored = json_flag(json, "is_stored"),
        .may_have_children = json_flag(json, "may_have_children"),
        .may_read_whole = json_flag(json, "may_read_whole"),
        .pages = json_int(json, "pages"),
        .partitions = json_get(json, "partitions"),
        .key = json_get(json, "key"),
        .key_is_unique = json_flag(json, "key_is_unique"),
    };
}

Session *relation_connect(const ConnectorContext *source, GError **error)
{
    Session *db = fence_connect(&source->fence, "read", json_text(source->connection, "url"), error);
    if (!db)
        error_add_context(error, "connecting to %s", source->name);
    return db;
}

void relation_free(Relation *relation)
{
    if (!relation->set) {
        g_clear_pointer(&relation->db, session_release);
        g_clear_pointer(&relation->server, server_free);
    }
    g_free(relation->table);
    g_free(relation->from);
    g_free(relation->definition);
    json_decref(relation->column_names);
    json_decref(relation->column_numbers);
    json_decref(relation->base_types);
    json_decref(relation->text_columns);
    g_free(relation->shape);
    json_decref(relation->nullable_key);
    json_decref(relation->partitions);
    g_free(relation);
}

bool relation_take_snapshot(const Relation *relation, SourceSnapshot *snapshot, GError **error)
{
    if (!relation->set)
        return snapshot_take(relation->db, snapshot, error);

    const SourceSnapshot *shared = &relation->set->snapshot;
    *snapshot = (SourceSnapshot){.text = g_strdup(shared->text), .id = g_strdup(shared->id)};
    return true;
}

const char *relation_base_type(const Relation *relation, const char *column)
{
    return json_text(relation->base_types, column);
}

char *relation_from_sql(const char *quoted_table, const char *query)
{
    if (quoted_table)
        return g_strdup(quoted_table);

    /* A subquery may not end in a semicolon, so any at the end is removed, together with a comment that follows it. */
    g_autoptr(GRegex) ending = g_regex_new(";[;\\s]*(--[^\\n']*\\s*)?\\z", 0, 0, NULL);
    g_autofree char *bare_query = g_regex_replace_literal(ending, query, -1, 0, "", 0, NULL);

    /* The new line ends any comment that is left on the query's last line. */
    return g_strdup_printf("(%s\n) AS query", bare_query);
}

PGresult *relation_lock(Db *db, const char *from, const json_t *columns, GError **error)
{
    /* Unlike LOCK, a SELECT reaches every table under a query, and works on a materialized view. */
    g_autofree char *column_list = sql_quote_idents(columns);
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM %s LIMIT 0", column_list, from);
    return db_query(db, sql, NULL, error);
}

char *relation_hash_shape(const PGresult *locked, const json_t *columns)
{
    g_autofree char *column_list = sql_quote_idents(columns);
    g_autoptr(GString) shape = g_string_new(column_list);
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

/* Sets the relation's `db` and `server`, and begins the transaction in which it is planned. */
static bool begin_transaction(Relation *relation, GError **error)
{
    if (relation->set) {
        relation->db = relation->set->db;
        relation->server = relation->set->server;
        return set_session_next_table(relation->set, error);
    }

    const ConnectorContext *source = relation->source;
    relation->db = relation_connect(source, error);
    if (!relation->db)
        return false;

    /* A frozen worker's session may still hold locks on the relation. */
    if (!fence_end_older_sessions(&source->fence, "read", relation->db, error))
        return false;

    relation->server = server_describe(relation->db, error);
    if (!relation->server)
        return fail_while(error, "identifying the server of %s", source->name);

    /* Under READ COMMITTED each statement takes a new snapshot, so the one that is exported follows the locks. */
    return db_script(relation->db, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", error);
}

static bool begin_planning(Relation *relation, GError **error)
{
    if (!begin_transaction(relation, error))
        return false;

    /* Sessions begin with row_security off, which makes it an error to read a table whose policies may hide rows. */
    if (relation->settings.accepts_row_security)
        return db_script(relation->db, "SET LOCAL row_security = on", error);
    return true;
}

/* Sets the relation's `table` to the quoted name of the table that the settings name. If there is none, fails with a
 * config error that suggests another. */
static bool find_table(Relation *relation, GError **error)
{
    const char *given = relation->settings.table;
    g_autofree char *schema = NULL;
    g_autofree char *name = NULL;
    if (!sql_split_table(given, &schema, &name))
        return fail_setting(error, "table", "must be name or schema.name");

    json_auto_t *found = db_get_json(relation->db, SQL_FIND_TABLE, DB_ARGS(schema, name), error);
    if (!found)
        return false;

    /* A set has listed its tables in the same words. The name is looked up as it is now, and spelled as of the
     * snapshot. */
    if (relation->set && g_strcmp0(json_string_value(found), given) != 0)
        return fail(error, ERROR_STALE_PLAN, "it has been made, dropped or renamed during the run");

    if (json_is_string(found)) {
        relation->table = g_strdup(json_string_value(found));
        return true;
    }

    /* The list of tables serves only the hint, so a failure to get it is ignored. */
    json_auto_t *tables = db_get_json(relation->db, SQL_LIST_TABLES, DB_ARGS(schema), NULL);
    g_autofree char *hint = suggest_known_name(given, tables);
    const ConnectorContext *source = relation->source;
    return fail_setting(error, "table", "names \"%s\", which %s does not have. %s", given, source->name, hint);
}

/* Sets the plan's key to the relation's own, if it has one that can be used. */
static bool choose_key(Relation *relation, const CatalogFacts *facts, Plan *plan, GError **error)
{
    if (json_array_size(facts->key) == 0)
        return true;

    /* A key of which a column is excluded is no key. */
    if (!json_has_all_texts(relation->column_names, facts->key))
        return true;

    /* A materialized view has no NOT NULL. While its index holds a NULL, it is read as a table with no key. */
    if (facts->is_materialized) {
        bool has_null;
        if (!relation_find_null(relation->db, relation->from, facts->key, "true", &has_null, error))
            return false;
        if (has_null)
            return true;
        relation->nullable_key = json_incref(facts->key);
    }

    json_array_extend(plan_stream(plan)->key, facts->key);
    plan_stream(plan)->key_is_unique = facts->key_is_unique;
    return true;
}

/* Returns a new object for Stream.column_ids, which lets the target recognize a column that has been renamed. Returns
 * NULL if the server does not say which it is, since another server's tables may have the same numbers. */
static json_t *identify_columns(const Server *server, const char *database_id, const PGresult *locked)
{
    if (!server->system_id)
        return NULL;

    json_t *ids = json_object();
    for (int i = 0; i < PQnfields(locked); i++) {
        Oid table_id = PQftable(locked, i);
        int column_number = PQftablecol(locked, i);
        json_t *id = json_sprintf("%s/%s/%u/%d", server->system_id, database_id, table_id, column_number);
        json_object_set_new(ids, PQfname(locked, i), id);
    }
    return ids;
}

/* Asks the catalog what kind of relation it is, how it is stored and what its key is, and sets that in the relation and
 * in the plan. `locked` is from relation_lock(). */
static bool describe_storage_and_key(Relation *relation, const PGresult *locked, Plan *plan, GError **error)
{
    json_auto_t *described =
        db_get_json(relation->db, SQL_DESCRIBE_RELATION, DB_ARGS(relation->table, relation->column_names), error);
    if (!described)
        return false;
    if (!fence_identify_table(relation->db, relation->table, &plan_stream(plan)->source_table_id, error))
        return false;

    CatalogFacts facts = decode_catalog_facts(described);
    relation->definition = g_strconcat(facts.definition, " ", relation->shape, NULL);
    relation->is_table = facts.is_table;
    relation->id = facts.id;
    relation->may_have_children = facts.may_have_children;
    relation->partitions = json_incref(facts.partitions);
    relation->pages = facts.pages;
    relation->may_read_whole = facts.may_read_whole;
    relation->has_tuple_ids = facts.is_stored && facts.may_read_whole;

    plan->traits.is_snapshot = true;
    plan->traits.can_hash_rows = true;
    plan->traits.is_table = facts.is_table;
    if (facts.is_table)
        plan_stream(plan)->column_ids = identify_columns(relation->server, facts.database_id, locked);

    return choose_key(relation, &facts, plan, error);
}

/* Chooses the types that the columns may have in a target, and the format in which rows travel, and sets them in the
 * plan. `columns` are from postgres_columns_list(). */
static bool describe_types(Relation *relation, json_t *columns, Plan *plan, GError **error)
{
    ColumnOwner owner = {
        .source = relation->source,
        .db = relation->db,
        .system_id = relation->server->system_id,
        .table = relation->table,
        .is_table = relation->is_table,
        .is_stored = relation->has_tuple_ids,
    };
    json_auto_t *described = postgres_columns_describe(&owner, columns, plan_stream(plan), error);
    if (!described)
        return false;

    relation->base_types = json_object();
    json_each (column, described)
        json_object_set(relation->base_types, json_text(column, "name"), json_get(column, "base_type"));

    if (!postgres_columns_plan(relation->source, relation->db, relation->server->version, described, plan_stream(plan),
                               error))
        return false;
    if (plan_stream(plan)->format == ROWS_COPY_TEXT)
        relation->text_columns = json_incref(columns);
    return true;
}

/* Locks the relation, whose `from` is set, and fills in the rest of it. */
static bool lock_and_describe(Relation *relation, Plan *plan, GError **error)
{
    /* Listing the columns locks the relation itself, so they cannot change before its partitions are locked too. */
    json_auto_t *columns = postgres_columns_list(relation->source, &relation->settings, relation->db, relation->from,
                                                 relation->column_names, error);
    if (!columns)
        return false;
    g_autoptr(PGresult) locked = relation_lock(relation->db, relation->from, relation->column_names, error);
    if (!locked)
        return false;

    relation->shape = relation_hash_shape(locked, relation->column_names);
    relation->column_numbers = relation_number_columns(locked);

    /* Batches apply policies only if some are found here. So a policy that is added between the plan and a batch fails
     * that batch, and hides no rows from it. */
    if (relation->settings.accepts_row_security) {
        if (!db_get_flag(relation->db, SQL_HAS_ROW_SECURITY, NULL, &relation->has_row_security, error))
            return false;
    }

    if (!describe_storage_and_key(relation, locked, plan, error))
        return false;
    return describe_types(relation, columns, plan, error);
}

Relation *relation_open(const ConnectorContext *source, Plan *plan, GError **error)
{
    g_autoptr(Relation) relation = g_new(Relation, 1);
    *relation = (Relation){
        .source = source,
        .settings = postgres_settings_from_json(source->settings),
        .set = set_session_of(source),
        .column_names = json_array(),
    };
    if (!begin_planning(relation, error))
        return NULL;

    if (relation->settings.table) {
        if (!find_table(relation, error))
            return NULL;
    }
    relation->from = relation_from_sql(relation->table, relation->settings.query);

    if (!lock_and_describe(relation, plan, error)) {
        const char *label = relation->table ?: "the query";
        error_add_context(error, "reading %s from %s", label, source->name);
        return NULL;
    }
    return g_steal_pointer(&relation);
}
