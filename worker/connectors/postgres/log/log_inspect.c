#include "worker/connectors/postgres/log/log_inspect.h"

#include "common/db/db_url.h"
#include "worker/connectors/postgres/log/log_inspect.sql.h"
#include "worker/connectors/postgres/log/log_needs.h"
#include "worker/connectors/postgres/log/log_setup.h"
#include "worker/connectors/postgres/relation.h"

static bool find_available(ConnectorContext *source, bool *is_available, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return false;
    return log_needs_find_available(db, is_available, error);
}

/* Adds a remark for each table that a run would poll for what the catalog says of it. */
static void list_polled_tables(const Publication *publication, const GPtrArray *tables, Names *remarks)
{
    bool can_follow_any = false;
    list_each (const LogTable, table, tables)
        can_follow_any |= log_table_is_followed(table) || publication_can_add(publication, table);

    list_each (const LogTable, table, tables) {
        if (log_table_is_followed(table) || publication_can_add(publication, table))
            continue;

        /* If no table can be published, that is a lack, whose cure takes in this one. */
        if (table->obstacle == OBSTACLE_NONE && !can_follow_any)
            continue;
        g_autofree char *remark = log_table_explain_polling(table, publication->name);
        json_array_append_new(remarks, json_string(remark));
    }
}

/* Adds a remark if a run would poll the table that has these `settings` for its `exclude`. */
static bool check_exclusions(Db *db, const json_t *settings, const char *publication, Names *remarks, GError **error)
{
    const json_t *excluded = json_get(settings, "exclude");
    if (json_array_size(excluded) == 0)
        return true;

    json_auto_t *name = json_pack("[O]", json_get(settings, "table"));
    g_autoptr(GPtrArray) tables = log_tables_describe(db, name, publication, error);
    if (!tables)
        return false;

    list_each (const LogTable, table, tables) {
        json_auto_t *read_columns = json_array();
        json_each (column, table->key)
            if (!json_has_text(excluded, json_string_value(column)))
                json_array_append(read_columns, column);

        json_auto_t *key = log_table_choose_key(table, read_columns);
        if (!key && table->obstacle == OBSTACLE_NONE)
            json_array_append_new(remarks, log_table_explain_excluded_key(table));
    }
    return true;
}

/* Fails as a run would, if a table that stands alone is missing, or can be neither followed nor polled. */
static bool check_lone_table(ConnectorContext *source, GError **error)
{
    g_autoptr(Plan) plan = source_new_plan(source);
    g_autoptr(Relation) relation = relation_open(source, plan, error);
    if (!relation)
        return false;
    if (!relation->has_tuple_ids)
        return fail_setting(error, "watermark", "is log, which needs a table that this role may read whole");
    return true;
}

static bool check(ConnectorContext *source, const json_t *table_settings, Names *lacks, Names *remarks, GError **error)
{
    if (!source->collection->table_globs && !check_lone_table(source, error))
        return false;
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return false;

    g_autofree char *name = log_setup_name(source);
    g_autoptr(ReplicationSlot) slot = replication_slot_describe(db, name, error);
    if (!slot)
        return false;
    g_autoptr(Publication) publication = log_setup_describe_publication(source, db, error);
    if (!publication)
        return false;

    json_auto_t *names = json_array();
    json_each (settings, table_settings)
        json_array_append(names, json_get(settings, "table"));
    g_autoptr(GPtrArray) tables = log_tables_describe(db, names, publication->name, error);
    if (!tables)
        return false;
    if (!log_needs_list(db, slot, publication, tables, lacks, error))
        return false;

    json_array_append_new(remarks, json_sprintf("Replication slot: %s%s", name, slot->exists ? "" : " (not made yet)"));
    json_array_append_new(
        remarks, json_sprintf("Publication: %s%s", publication->name, publication->exists ? "" : " (not made yet)"));
    if (slot->limit_bytes < 0)
        json_add_text(remarks, REPLICATION_SLOT_NO_LIMIT_NOTICE);

    list_polled_tables(publication, tables, remarks);
    json_each (settings, table_settings)
        if (!check_exclusions(db, settings, publication->name, remarks, error))
            return false;
    return true;
}

static ReplicationSlotReport *measure_slot(ConnectorContext *source, const char *name, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return NULL;
    g_autoptr(ReplicationSlot) slot = replication_slot_describe(db, name, error);
    if (!slot)
        return NULL;

    ReplicationSlotReport *report = replication_slot_report_new();
    *report = (ReplicationSlotReport){
        .is_usable = slot->is_usable,
        .held_bytes = slot->held_bytes,
        .pending_bytes = slot->pending_bytes,
        .has_limit = slot->limit_bytes >= 0,
        .limit_bytes = slot->limit_bytes,
    };
    return report;
}

static bool drop_slot(ConnectorContext *source, const char *name, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return false;
    return log_setup_remove(db, name, error);
}

static json_t *identify_database(const ConnectorContext *source, GError **error)
{
    g_autoptr(Session) db = relation_connect(source, error);
    if (!db)
        return NULL;
    return db_get_json(db, SQL_IDENTIFY_DATABASE, NULL, error);
}

static bool compare_sources(ConnectorContext *source, ConnectorContext *other, bool *is_same, GError **error)
{
    /* After a change of password, the old one could not be used to ask the server. */
    *is_same = db_urls_have_same_address(json_text(source->connection, "url"), json_text(other->connection, "url"));
    if (*is_same)
        return true;

    json_auto_t *identity = identify_database(source, error);
    if (!identity)
        return false;
    json_auto_t *other_identity = identify_database(other, error);
    if (!other_identity)
        return false;

    *is_same = json_equal(identity, other_identity);
    return true;
}

const LogOps POSTGRES_LOG_OPS = {
    .is_available = find_available,
    .check = check,
    .measure_slot = measure_slot,
    .drop_slot = drop_slot,
    .is_same_source = compare_sources,
};
