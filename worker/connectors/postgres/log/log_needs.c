#include "worker/connectors/postgres/log/log_needs.h"

#include "common/db/sql.h"
#include "common/db/sqlstate.h"
#include "worker/connectors/postgres/log/log_needs.sql.h"

typedef enum { HOST_SELF, HOST_AMAZON, HOST_GOOGLE, HOST_AZURE, HOST_NEON } Host;

static const char *const HOST_ROLES[] = {
    [HOST_AMAZON] = "rds_replication",
    [HOST_GOOGLE] = "cloudsqlsuperuser",
    [HOST_AZURE] = "azure_pg_admin",
    [HOST_NEON] = "neon_superuser",
};

static const char *const WAL_LEVEL_CURES[] = {
    [HOST_SELF] = "Restart the server after running: ALTER SYSTEM SET wal_level = logical;",
    [HOST_AMAZON] = "Set rds.logical_replication to 1 in its parameter group, and reboot it.",
    [HOST_GOOGLE] = "Set its flag cloudsql.logical_decoding to on, which restarts it.",
    [HOST_AZURE] = "Set its server parameter wal_level to logical, and restart it.",
    [HOST_NEON] = "Enable logical replication in the project's settings.",
};

static const char *const REPLICATION_CURES[] = {
    [HOST_SELF] = "Have an administrator run: ALTER ROLE {{role}} REPLICATION;",
    [HOST_AMAZON] = "Have an administrator run: GRANT rds_replication TO {{role}};",
    [HOST_GOOGLE] = "Have an administrator run: ALTER ROLE {{role}} REPLICATION;",
    [HOST_AZURE] = "Have an administrator run: ALTER ROLE {{role}} REPLICATION;",
    [HOST_NEON] = "Connect as a role that was made in Neon's console.",
};

typedef struct {
    Host host;
    bool is_standby;
    char *wal_level;
    int64_t slot_count;
    int64_t max_slots;
    char *role;           /* quoted */
    char *database;       /* quoted */
    bool has_replication; /* the role has that attribute, or is a superuser */
} LogServer;

static const Member SERVER_MEMBERS[] = {
    {"host", MEMBER_CHOICE(LogServer, host, HOST_ROLES)},
    {"is_standby", MEMBER_FLAG(LogServer, is_standby)},
    {"wal_level", MEMBER_TEXT(LogServer, wal_level), .is_required = true},
    {"slot_count", MEMBER_INTEGER(LogServer, slot_count)},
    {"max_slots", MEMBER_INTEGER(LogServer, max_slots)},
    {"role", MEMBER_TEXT(LogServer, role), .is_required = true},
    {"database", MEMBER_TEXT(LogServer, database), .is_required = true},
    {"has_replication", MEMBER_FLAG(LogServer, has_replication)},
    {},
};
static const Codec SERVER_CODEC = {"a server's settings for its log", sizeof(LogServer), SERVER_MEMBERS};

static void log_server_free(LogServer *server)
{
    codec_free(&SERVER_CODEC, server);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogServer, log_server_free)

static LogServer *describe_server(Db *db, GError **error)
{
    json_auto_t *found = db_get_json(db, SQL_DESCRIBE_SERVER, NULL, error);
    if (!found)
        return NULL;
    return codec_decode(&SERVER_CODEC, found, error);
}

static bool has_logical_log(const LogServer *server)
{
    return strcmp(server->wal_level, "logical") == 0;
}

static void list_server_lacks(const LogServer *server, const ReplicationSlot *slot, Names *lacks)
{
    if (server->is_standby)
        json_add_text(lacks, "The server is a standby. Connect to its primary, or use watermark: xmin.");
    if (!has_logical_log(server))
        json_array_append_new(lacks, json_sprintf("The server's wal_level is %s, and must be logical. %s",
                                                  server->wal_level, WAL_LEVEL_CURES[server->host]));
    if (!slot->exists && server->slot_count >= server->max_slots)
        json_array_append_new(lacks, json_sprintf("The server has no free replication slot. Drop one that is not in "
                                                  "use, or restart the server with max_replication_slots = %d.",
                                                  (int)server->max_slots + 1));
}

/* Managed services grant the right to use slots in ways of their own, so without the attribute the server is asked. */
static bool list_role_lacks(Db *db, const LogServer *server, const ReplicationSlot *slot, Names *lacks, GError **error)
{
    if (server->has_replication)
        return true;

    g_autoptr(GError) problem = NULL;
    db_exec(db, SQL_TRY_SLOT_FUNCTION, DB_ARGS(slot->name), &problem);
    if (error_is_retryable(problem)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }

    if (error_has_sqlstate(problem, SQLSTATE_INSUFFICIENT_PRIVILEGE)) {
        g_autofree char *cure = sql_template(REPLICATION_CURES[server->host], "role", server->role);
        json_array_append_new(lacks, json_sprintf("The role may not use replication slots. %s", cure));
    }
    return true;
}

static void list_publication_lacks(const LogServer *server, const Publication *publication, const GPtrArray *tables,
                                   Names *lacks)
{
    bool has_own_table = false;
    list_each (const LogTable, table, tables) {
        if (log_table_is_followed(table) || publication_can_add(publication, table))
            return;
        has_own_table |= table->obstacle == OBSTACLE_NONE && table->is_owned;
    }

    g_autofree char *sql = publication_spell_missing(publication, tables);
    if (!sql)
        return;

    const char *name = publication->name;
    json_t *lack;
    if (!publication->is_managed)
        lack = json_sprintf("The publication %s has none of the tables. Have their owner run: %s;", name, sql);
    else if (has_own_table)
        lack = json_sprintf("The role may not make the publication %s. Have an administrator run: GRANT CREATE ON "
                            "DATABASE %s TO %s;",
                            name, server->database, server->role);
    else
        lack = json_sprintf("The role owns none of the tables, so it may not publish them. Have their owner run: %s;",
                            sql);
    json_array_append_new(lacks, lack);
}

bool log_needs_list(Db *db, const ReplicationSlot *slot, const Publication *publication, const GPtrArray *tables,
                    Names *lacks, GError **error)
{
    g_autoptr(LogServer) server = describe_server(db, error);
    if (!server)
        return false;

    list_server_lacks(server, slot, lacks);
    if (!list_role_lacks(db, server, slot, lacks, error))
        return false;
    list_publication_lacks(server, publication, tables, lacks);
    return true;
}

bool log_needs_find_available(Db *db, bool *is_available, GError **error)
{
    g_autoptr(LogServer) server = describe_server(db, error);
    if (!server)
        return false;

    *is_available = has_logical_log(server) && !server->is_standby;
    return true;
}
