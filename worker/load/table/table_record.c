#include "worker/load/table/table_record.h"

#include "common/db/sql.h"
#include "worker/load/table/table_record.sql.h"

static const char *const STANDING_NAMES[] = {
    [STANDING_MIRROR] = "mirror",
    [STANDING_UNPROVEN] = "unproven",
    [STANDING_FOREIGN] = "foreign",
};

/* The index of `name` in `names`, or 0 if it is NULL or not there. */
static int find_name(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(names[i], name) == 0)
            return (int)i;
    return 0;
}

static ReadDepth read_depth_from_name(const char *name)
{
    return (ReadDepth)find_name(READ_DEPTH_NAMES, G_N_ELEMENTS(READ_DEPTH_NAMES), name);
}

static int64_t count_from_json(const json_t *row, const char *column)
{
    return json_get(row, column) ? json_int(row, column) : ROWS_UNKNOWN;
}

static json_t *count_to_json(int64_t count)
{
    return count == ROWS_UNKNOWN ? json_null() : json_integer(count);
}

TableRecord table_record_from_json(const json_t *row)
{
    return (TableRecord){
        .exists = row != NULL,
        .created = json_flag(row, "created"),
        .left_rows = json_flag(row, "left_rows"),
        .lost_rows = json_flag(row, "lost_rows"),
        .standing = (Standing)find_name(STANDING_NAMES, G_N_ELEMENTS(STANDING_NAMES), json_text(row, "standing")),
        .identity = g_strdup(json_text(row, "identity")),
        .made = json_incref(json_get(row, "columns")) ?: json_object(),
        .fields = json_incref(json_get(row, "fields")) ?: json_array(),
        .loaded = json_incref(json_get(row, "loaded")),
        .ever_loaded = json_incref(json_get(row, "ever_loaded")) ?: json_array(),
        .column_ids = json_incref(json_get(row, "column_ids")) ?: json_object(),
        .key = json_incref(json_get(row, "key")),
        .source_rows = count_from_json(row, "source_rows"),
        .next_read = read_depth_from_name(json_text(row, "next_read")),
        .next_notice = g_strdup(json_text(row, "next_notice")),
        .table_rows = count_from_json(row, "table_rows"),
        .deleted_tuples = json_int(row, "deleted_tuples"),
        .known_writes = json_incref(json_get(row, "known_writes")),
    };
}

void table_record_clear(TableRecord *record)
{
    g_free(record->identity);
    json_decref(record->made);
    json_decref(record->fields);
    json_decref(record->loaded);
    json_decref(record->ever_loaded);
    json_decref(record->column_ids);
    json_decref(record->key);
    g_free(record->next_notice);
    json_decref(record->known_writes);
}

/* Tells one source from another, for two installations that both have a collection of this name. Passwords are left
 * out, so that they can be rotated, and cannot be guessed from the hash. Newly allocated. */
static char *hash_source(const TableLoad *load)
{
    const Connection *source = load->run->source;
    const json_t *settings = source->settings;

    /* The connection `local` has no settings, and is another database in each installation. */
    g_autofree char *address = g_strdup(settings ? json_text(settings, "url") : load->session->installation);
    if (!address)
        address = json_join(json_get(settings, "command"), " ");

    static GRegex *passwords;
    if (!passwords)
        passwords = g_regex_new("(?<=://)[^/]*@|(password|pwd)\\s*=\\s*(\\{.*\\}|'.*'|[^\\s;&]*)",
                                G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autofree char *bare = g_regex_replace_literal(passwords, address, -1, 0, "", 0, NULL);
    g_autofree char *whole = g_strconcat(source->type, " ", bare, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
}

static json_t *record_to_json(const TableLoad *load, const TableRecord *record)
{
    g_autofree char *source_hash = hash_source(load);
    json_t *row = json_object();
    json_object_set_new(row, "target_table", json_string(load->label));
    json_object_set_new(row, "source_hash", json_string(source_hash));
    json_object_set_new(row, "scope", json_incref(load->route->scope) ?: json_object());
    json_object_set_new(row, "created", json_boolean(record->created));
    json_object_set_new(row, "lost_rows", json_boolean(record->lost_rows));
    json_object_set_new(row, "standing", json_string(STANDING_NAMES[record->standing]));
    json_object_set_new(row, "identity", json_string(record->identity));
    json_object_set(row, "columns", record->made);
    json_object_set(row, "fields", record->fields);
    json_object_set(row, "loaded", record->loaded);
    json_object_set(row, "ever_loaded", record->ever_loaded);
    json_object_set(row, "column_ids", record->column_ids);
    json_object_set(row, "key", record->key);
    json_object_set_new(row, "source_rows", count_to_json(record->source_rows));
    json_object_set_new(row, "next_read", json_string(READ_DEPTH_NAMES[record->next_read]));
    json_object_set_new(row, "next_notice", json_string(record->next_notice));
    json_object_set_new(row, "table_rows", count_to_json(record->table_rows));
    json_object_set_new(row, "deleted_tuples", json_integer(record->deleted_tuples));
    json_object_set(row, "known_writes", record->known_writes);
    return row;
}

bool table_record_write(const TableLoad *load, const TableRecord *record, GError **error)
{
    json_auto_t *row = record_to_json(load, record);
    g_autofree char *sql = sql_template(SQL_WRITE_RECORD, "table", load->table);
    return db_exec(load->db, sql, DB_ARGS(load->session->installation, load->session->first_name, load->table, row),
                   error);
}

bool table_record_reclaim(const TableLoad *load, GError **error)
{
    g_autofree char *source_hash = hash_source(load);
    g_autofree char *comment = table_record_comment(load);
    return db_exec(
        load->db, "SELECT tidemark_load.reclaim($1, $2, $3, $4, $5, $6)",
        DB_ARGS(load->session->installation, load->session->first_name, load->table, load->label, source_hash, comment),
        error);
}

bool table_record_ask_for_read(const TableLoad *load, ReadDepth depth, const char *notice, bool lost_rows,
                               GError **error)
{
    return db_exec(load->db, SQL_ASK_FOR_READ,
                   DB_ARGS(load->session->installation, load->session->first_name, load->table, READ_DEPTH_NAMES[depth],
                           notice, lost_rows),
                   error);
}

char *table_record_comment(const TableLoad *load)
{
    return g_strdup_printf("Made by Tidemark for the collection %s.", load->session->first_name);
}
