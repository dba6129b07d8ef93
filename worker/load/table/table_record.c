#include "worker/load/table/table_record.h"

#include "common/db/sql.h"
#include "worker/load/core/source_hash.h"
#include "worker/load/table/table_record.sql.h"

static const char *const STANDING_NAMES[] = {
    [STANDING_UNKNOWN] = NULL,
    [STANDING_MIRROR] = "mirror",
    [STANDING_UNPROVEN] = "unproven",
    [STANDING_FOREIGN] = "foreign",
};

/* The keys are columns of tidemark_load.writer. Those that are not required may be NULL there. */
static const Member RECORD_MEMBERS[] = {
    {"created", MEMBER_FLAG(TableRecord, created), .is_required = true},
    {"left_rows", MEMBER_FLAG(TableRecord, left_rows), .is_required = true},
    {"lost_rows", MEMBER_FLAG(TableRecord, lost_rows), .is_required = true},
    {"has_images", MEMBER_FLAG(TableRecord, has_images)},
    {"standing", MEMBER_CHOICE(TableRecord, standing, STANDING_NAMES)},
    {"identity", MEMBER_TEXT(TableRecord, identity)},
    {"columns", MEMBER_OBJECT(TableRecord, made), .is_required = true},
    {"fields", MEMBER_ARRAY(TableRecord, fields), .is_required = true},
    {"loaded", MEMBER_NAMES(TableRecord, loaded), .is_required = true},
    {"ever_loaded", MEMBER_NAMES(TableRecord, ever_loaded)},
    {"column_ids", MEMBER_OBJECT(TableRecord, column_ids)},
    {"key", MEMBER_NAMES(TableRecord, key)},
    {"masks", MEMBER_OBJECT(TableRecord, masks)},
    {"found_masks", MEMBER_NAMES(TableRecord, found_masks)},
    {"not_null", MEMBER_NAMES(TableRecord, not_null)},
    {"lacks_not_null", MEMBER_FLAG(TableRecord, lacks_not_null)},
    {"comments", MEMBER_OBJECT(TableRecord, comments)},
    {"indexes", MEMBER_NAMES(TableRecord, indexes)},
    {"lacks_indexes", MEMBER_FLAG(TableRecord, lacks_indexes)},
    {"told", MEMBER_NAMES(TableRecord, told)},
    {"source_rows", MEMBER_INTEGER(TableRecord, source_rows)},
    {"next_read", MEMBER_CHOICE(TableRecord, next_read, READ_DEPTH_NAMES)},
    {"next_notice", MEMBER_TEXT(TableRecord, next_notice)},
    {"table_rows", MEMBER_INTEGER(TableRecord, table_rows)},
    {"deleted_tuples", MEMBER_INTEGER(TableRecord, deleted_tuples)},
    {"known_writes", MEMBER_OBJECT(TableRecord, known_writes)},
    {"type_parts", MEMBER_OBJECT(TableRecord, type_parts)},
    {"scan_due_ms", MEMBER_INTEGER(TableRecord, scan_due_ms)},
    {},
};

static json_t *row_count_to_json(int64_t count)
{
    if (count == ROWS_UNKNOWN)
        return json_null();
    return json_integer(count);
}

/* A codec leaves out a number that is 0, which would be stored as NULL. Here 0 is a count, and NULL means unknown. */
static void encode_counts(const void *value, json_t *row)
{
    const TableRecord *record = value;
    json_object_set_new(row, "source_rows", row_count_to_json(record->source_rows));
    json_object_set_new(row, "table_rows", row_count_to_json(record->table_rows));
    json_object_set_new(row, "deleted_tuples", json_integer(record->deleted_tuples));
}

static const Codec RECORD_CODEC = {
    .name = "the table's row in tidemark_load.writer",
    .size = sizeof(TableRecord),
    .members = RECORD_MEMBERS,
    .finish_encoding = encode_counts,
};

bool table_record_read(TableRecord *record, const json_t *row, GError **error)
{
    /* These values stay if there is no row, or for a column that is NULL in it. */
    *record = (TableRecord){
        .exists = row != NULL,
        .made = json_object(),
        .fields = json_array(),
        .ever_loaded = json_array(),
        .column_ids = json_object(),
        .masks = json_object(),
        .found_masks = json_array(),
        .not_null = json_array(),
        .comments = json_object(),
        .indexes = json_array(),
        .told = json_array(),
        .source_rows = ROWS_UNKNOWN,
        .table_rows = ROWS_UNKNOWN,
    };

    if (!row)
        return true;
    return codec_read(&RECORD_CODEC, record, row, error);
}

void table_record_clear(TableRecord *record)
{
    codec_clear(&RECORD_CODEC, record);
}

bool table_record_write(const TableLoad *load, const TableRecord *record, GError **error)
{
    json_auto_t *row = codec_encode(&RECORD_CODEC, record);

    /* Only SQL reads these three: to reclaim the record, and to tell whether two writers share rows. */
    g_autofree char *source_hash = source_hash_compute(load);
    json_t *scope = load->route->scope ? json_incref(load->route->scope) : json_object();
    json_object_set_new(row, "target_table", json_string(load->label));
    json_object_set_new(row, "source_hash", json_string(source_hash));
    json_object_set_new(row, "scope", scope);

    const TargetSession *session = load->session;
    g_autofree char *sql = sql_template(SQL_WRITE_RECORD, "table", load->table);
    return db_exec(load->db, sql, DB_ARGS(session->installation, session->first_name, load->table, row), error);
}

bool table_record_reclaim(const TableLoad *load, GError **error)
{
    const TargetSession *session = load->session;
    g_autofree char *source_hash = source_hash_compute(load);
    g_autofree char *comment = table_record_comment(load);
    const DbArg *args =
        DB_ARGS(session->installation, session->first_name, load->table, load->label, source_hash, comment);
    return db_exec(load->db, "SELECT tidemark_load.reclaim($1, $2, $3, $4, $5, $6)", args, error);
}

bool table_record_ask_for_read(const TableLoad *load, ReadDepth depth, const char *notice, bool lost_rows,
                               GError **error)
{
    const TargetSession *session = load->session;
    const DbArg *args =
        DB_ARGS(session->installation, session->first_name, load->table, READ_DEPTH_NAMES[depth], notice, lost_rows);
    return db_exec(load->db, SQL_ASK_FOR_READ, args, error);
}

char *table_record_comment(const TableLoad *load)
{
    return g_strdup_printf("Made by Tidemark for the collection %s.", load->session->first_name);
}
