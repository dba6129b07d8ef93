#include "worker/connectors/postgres/log/log_table.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/log/log_table.sql.h"

enum { HASH_LENGTH = 16 };

static const char *const OBSTACLE_NAMES[] = {
    [OBSTACLE_NOT_A_TABLE] = "not_a_table",
    [OBSTACLE_UNREADABLE] = "unreadable",
    [OBSTACLE_UNLOGGED] = "unlogged",
    [OBSTACLE_INHERITED] = "inherited",
    [OBSTACLE_NO_IDENTITY] = "no_identity",
    [OBSTACLE_PARTITION_KEY] = "partition_key",
    [OBSTACLE_GENERATED] = "generated",
    [OBSTACLE_FILTERED] = "filtered",
    [OBSTACLE_PARTITION_IDENTITY] = "partition_identity",
    [OBSTACLE_NOT_VIA_ROOT] = "not_via_root",
};

static const Member TABLE_MEMBERS[] = {
    {"id", MEMBER_INTEGER(LogTable, id), .is_required = true},
    {"name", MEMBER_TEXT(LogTable, name), .is_required = true},
    {"obstacle", MEMBER_CHOICE(LogTable, obstacle, OBSTACLE_NAMES)},
    {"culprits", MEMBER_NAMES(LogTable, culprits)},
    {"is_owned", MEMBER_FLAG(LogTable, is_owned)},
    {"is_partitioned", MEMBER_FLAG(LogTable, is_partitioned)},
    {"key", MEMBER_NAMES(LogTable, key)},
    {"key_types", MEMBER_NAMES(LogTable, key_types)},
    {"key_operators", MEMBER_NAMES(LogTable, key_operators)},
    {"has_alterable_key", MEMBER_FLAG(LogTable, has_alterable_key)},
    {"sends_whole_row", MEMBER_FLAG(LogTable, sends_whole_row)},
    {"columns", MEMBER_NAMES(LogTable, columns)},
    {"generated", MEMBER_NAMES(LogTable, generated_columns)},
    {"membership", MEMBER_TEXT(LogTable, membership)},
    {"columns_hash", MEMBER_TEXT(LogTable, columns_hash)},
    {"types_hash", MEMBER_TEXT(LogTable, types_hash)},
    {"files", MEMBER_OBJECT(LogTable, files), .is_required = true},
    {"used_partitions", MEMBER_NAMES(LogTable, used_partitions)},
    {},
};
static const Codec TABLE_CODEC = {"a table of the log", sizeof(LogTable), TABLE_MEMBERS};

static void log_table_free(void *table)
{
    codec_free(&TABLE_CODEC, table);
}

/* Returns a new [{schema, name}]. A text that is no name is left out, and planning the table will say so. */
static json_t *split_names(const Names *tables)
{
    json_t *names = json_array();
    json_each (table, tables) {
        g_autofree char *schema = NULL;
        g_autofree char *name = NULL;
        if (sql_split_table(json_string_value(table), &schema, &name))
            json_array_append_new(names, json_pack("{ss? ss}", "schema", schema, "name", name));
    }
    return names;
}

GPtrArray *log_tables_describe(Db *db, const Names *tables, const char *publication, GError **error)
{
    json_auto_t *names = split_names(tables);
    g_autoptr(GError) problem = NULL;
    json_auto_t *found = db_get_json(db, SQL_DESCRIBE_TABLES, DB_ARGS(names, publication), &problem);

    /* The server lists the publications as of the snapshot, but looks for each one's tables as things are now. */
    if (problem && error_has_sqlstate(problem, SQLSTATE_UNDEFINED_OBJECT)) {
        error_set(error, ERROR_STALE_PLAN, "%s", problem->message);
        return NULL;
    }
    if (!found) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }

    g_autoptr(GPtrArray) described = g_ptr_array_new_with_free_func(log_table_free);
    if (!codec_read_list(&TABLE_CODEC, described, found, error))
        return NULL;
    return g_steal_pointer(&described);
}

/* Hashes the followed tables, each by the new text that `spell` returns for it. */
static char *hash_tables(const GPtrArray *tables, char *(*spell)(const LogTable *table))
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    list_each (const LogTable, table, tables) {
        if (!log_table_is_followed(table))
            continue;
        g_autofree char *text = spell(table);
        g_checksum_update(hash, (const guchar *)text, -1);
    }
    return g_strndup(g_checksum_get_string(hash), HASH_LENGTH);
}

static char *spell_membership(const LogTable *table)
{
    return g_strdup_printf("%" G_GINT64_FORMAT " %s,", table->id, table->membership);
}

static char *spell_all(const LogTable *table)
{
    json_auto_t *encoded = codec_encode(&TABLE_CODEC, table);
    return json_format(encoded);
}

char *log_tables_hash_members(const GPtrArray *tables)
{
    return hash_tables(tables, spell_membership);
}

char *log_tables_hash_all(const GPtrArray *tables)
{
    return hash_tables(tables, spell_all);
}

/* Why a table is polled and what would change that, with some SQL to be filled in. */
static const char *const POLLING_REASONS[] = {
    [OBSTACLE_NONE] = "it is not in the publication, and Tidemark may not add it. Have the owner run: ALTER "
                      "PUBLICATION {{publication}} ADD TABLE ONLY {{table}}",
    [OBSTACLE_NOT_A_TABLE] = "the log has only the changes of tables",
    [OBSTACLE_UNREADABLE] = "the role may not read all of its rows and columns",
    [OBSTACLE_UNLOGGED] = "it is unlogged, or has a partition that is. To follow it, run: {{set_logged}}",
    [OBSTACLE_INHERITED] = "other tables inherit from it, and the log does not count their rows as its own",
    [OBSTACLE_NO_IDENTITY] = "it has no replica identity, and publishing it would make the application's updates "
                             "fail. To follow it, give it a primary key that is not deferrable, or run: ALTER TABLE "
                             "{{table}} REPLICA IDENTITY FULL",
    [OBSTACLE_PARTITION_IDENTITY] = "not all of its partitions have the primary key as their replica identity. To "
                                    "follow it, run: {{reset_identities}}",
    [OBSTACLE_PARTITION_KEY] = "its partitions have no common replica identity, and a new one would have none. To "
                               "follow it, run: ALTER TABLE {{table}} ADD PRIMARY KEY (...)",
    [OBSTACLE_GENERATED] = "its replica identity has a generated column that the server does not log. To follow it, "
                           "give it a primary key of other columns, and run: ALTER TABLE {{table}} REPLICA IDENTITY "
                           "DEFAULT",
    [OBSTACLE_FILTERED] = "the publication has a row filter or a column list for it. To follow it, run: ALTER "
                          "PUBLICATION {{publication}} DROP TABLE {{table}}; ALTER PUBLICATION {{publication}} ADD "
                          "TABLE ONLY {{table}}",
    [OBSTACLE_NOT_VIA_ROOT] = "the publication sends the changes of its partitions under their own names. To follow "
                              "it, run: ALTER PUBLICATION {{publication}} SET (publish_via_partition_root = true)",
};

static const char BLOCKS_APPLICATION[] =
    "the publication has it, though it has no replica identity, so the server already refuses the application's "
    "updates and deletes. Take it out of the publication, give it a primary key that is not deferrable, or run: ALTER "
    "TABLE {{table}} REPLICA IDENTITY FULL";

/* Returns newly allocated SQL that does `action` to each of the table's culprits. */
static char *spell_altering(const LogTable *table, const char *action)
{
    GString *sql = g_string_new(NULL);
    json_each (name, table->culprits)
        sql_append(sql, "; ", "ALTER TABLE %s %s", json_string_value(name), action);
    return g_string_free(sql, false);
}

char *log_table_explain_polling(const LogTable *table, const char *publication)
{
    g_autofree char *quoted = sql_quote_ident(publication);
    g_autofree char *set_logged = spell_altering(table, "SET LOGGED");
    g_autofree char *reset_identities = spell_altering(table, "REPLICA IDENTITY DEFAULT");

    bool blocks_application = table->obstacle == OBSTACLE_NO_IDENTITY && table->membership;
    const char *pattern = blocks_application ? BLOCKS_APPLICATION : POLLING_REASONS[table->obstacle];
    g_autofree char *reason = sql_template(pattern, "table", table->name, "publication", quoted, "set_logged",
                                           set_logged, "reset_identities", reset_identities);
    return g_strdup_printf("%s is polled, because %s.", table->name, reason);
}

Names *log_table_choose_key(const LogTable *table, const Names *columns)
{
    if (table->key && json_has_all_texts(columns, table->key))
        return json_incref(table->key);
    if (table->sends_whole_row)
        return json_array();
    return NULL;
}

json_t *log_table_explain_excluded_key(const LogTable *table)
{
    return json_sprintf("%s is polled, because a column of its replica identity is excluded. To follow it, run: ALTER "
                        "TABLE %s REPLICA IDENTITY FULL.",
                        table->name, table->name);
}
