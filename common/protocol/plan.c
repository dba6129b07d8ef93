#include "common/protocol/plan.h"

static const Member COLUMN_MEMBERS[] = {
    {"name", MEMBER_TEXT(SourceColumn, name), .is_required = true},
    {"types", MEMBER_NAMES(SourceColumn, types), .is_required = true, .is_never_null = true},
    {"is_not_null", MEMBER_FLAG(SourceColumn, is_not_null)},
    {"comment", MEMBER_TEXT(SourceColumn, comment)},
    {},
};
const Codec SOURCE_COLUMN_CODEC = {"a source's column", sizeof(SourceColumn), COLUMN_MEMBERS};

static const Member INDEX_MEMBERS[] = {
    {"name", MEMBER_TEXT(SourceIndex, name), .is_required = true},
    {"definition", MEMBER_TEXT(SourceIndex, definition), .is_required = true},
    {"columns", MEMBER_NAMES(SourceIndex, columns), .is_never_null = true},
    {"has_expressions", MEMBER_FLAG(SourceIndex, has_expressions)},
    {"calls_own_functions", MEMBER_FLAG(SourceIndex, calls_own_functions)},
    {},
};
const Codec SOURCE_INDEX_CODEC = {"a source's index", sizeof(SourceIndex), INDEX_MEMBERS};

static const Member DECLARED_MEMBERS[] = {
    {"name", MEMBER_TEXT(DeclaredField, name), .is_required = true},
    {"type", MEMBER_TEXT(DeclaredField, type)},
    {"expected_type", MEMBER_TEXT(DeclaredField, expected_type)},
    {"default", MEMBER_TEXT(DeclaredField, default_json)},
    {"empty_is_null", MEMBER_FLAG(DeclaredField, empty_is_null)},
    {"epoch_millis", MEMBER_FLAG(DeclaredField, is_epoch_millis)},
    {},
};
static const Codec DECLARED_CODEC = {"a declared field", sizeof(DeclaredField), DECLARED_MEMBERS};

static const Member STREAM_MEMBERS[] = {
    {"stream", MEMBER_TEXT(Stream, name)},
    {"format", MEMBER_NUMBERED_CHOICE(Stream, format, ROWS_COPY_BINARY), .is_required = true},
    {"columns", MEMBER_LIST(Stream, columns, SOURCE_COLUMN_CODEC)},
    {"declared", MEMBER_LIST(Stream, declared, DECLARED_CODEC), .is_required = true},
    {"derived", MEMBER_NAMES(Stream, derived), .is_required = true, .is_never_null = true},
    {"key", MEMBER_NAMES(Stream, key), .is_required = true, .is_never_null = true},
    {"key_is_unique", MEMBER_FLAG(Stream, key_is_unique)},
    {"change_key", MEMBER_NAMES(Stream, change_key)},
    {"tombstones", MEMBER_OBJECT(Stream, tombstones)},
    {"tombstone_field", MEMBER_TEXT(Stream, tombstone_field)},
    {"has_parts", MEMBER_FLAG(Stream, has_files)},
    {"partitions", MEMBER_NAMES(Stream, partition_names)},
    {"has_send_times", MEMBER_FLAG(Stream, has_send_times)},
    {"has_change_events", MEMBER_FLAG(Stream, has_change_events)},
    {"may_have_misfits", MEMBER_FLAG(Stream, may_have_misfits)},
    {"column_ids", MEMBER_OBJECT(Stream, column_ids)},
    {"is_filtered", MEMBER_FLAG(Stream, is_filtered)},
    {"dropped_places", MEMBER_ARRAY(Stream, dropped_places)},
    {"is_masked", MEMBER_FLAG(Stream, is_masked)},
    {"masked_types", MEMBER_OBJECT(Stream, masked_types)},
    {"comment", MEMBER_TEXT(Stream, comment)},
    {"indexes", MEMBER_LIST(Stream, indexes, SOURCE_INDEX_CODEC)},
    {"triggers", MEMBER_NAMES(Stream, triggers)},
    {"made_type_fields", MEMBER_NAMES(Stream, made_type_fields)},
    {"width", MEMBER_INTEGER(Stream, width)},
    {NULL, MEMBER_OBJECT(Stream, type_layers)},
    {NULL, MEMBER_TEXT(Stream, source_schema)},
    {NULL, MEMBER_OBJECT(Stream, type_signatures)},
    {NULL, MEMBER_TEXT(Stream, source_table_id)},
    {},
};
const Codec STREAM_CODEC = {"a stream", sizeof(Stream), STREAM_MEMBERS};

static const Member TRAIT_MEMBERS[] = {
    {"overlaps", MEMBER_FLAG(ReadTraits, batches_overlap)},
    {"repeats", MEMBER_FLAG(ReadTraits, repeats_last_run)},
    {"misses_moves", MEMBER_FLAG(ReadTraits, may_miss_moved_rows)},
    {"newest_first", MEMBER_FLAG(ReadTraits, newest_row_first)},
    {"is_snapshot", MEMBER_FLAG(ReadTraits, is_snapshot)},
    {"is_table", MEMBER_FLAG(ReadTraits, is_table)},
    {"may_miss_late_rows", MEMBER_FLAG(ReadTraits, may_miss_late_rows)},
    {"has_loose_watermarks", MEMBER_FLAG(ReadTraits, has_loose_watermarks)},
    {"keeps_every_key", MEMBER_FLAG(ReadTraits, keeps_every_key)},
    {"lists_deleted_rows", MEMBER_FLAG(ReadTraits, lists_deleted_rows)},
    {"ends_in_past", MEMBER_FLAG(ReadTraits, ends_in_past)},
    {"has_log", MEMBER_FLAG(ReadTraits, has_log)},
    {"lists_states", MEMBER_FLAG(ReadTraits, lists_states)},
    {"reads_only_changes", MEMBER_FLAG(ReadTraits, reads_only_changes)},
    {"can_hash_rows", MEMBER_FLAG(ReadTraits, can_hash_rows)},
    {},
};
static const Codec TRAITS_CODEC = {"a plan", sizeof(ReadTraits), TRAIT_MEMBERS};

static const Member PLAN_MEMBERS[] = {
    {NULL, MEMBER_ARRAY(Plan, batches), .is_never_null = true},
    {"context", MEMBER_OBJECT(Plan, context), .is_required = true, .is_never_null = true},
    {"closing", MEMBER_INTEGER(Plan, closing_batches), .is_required = true},
    {"accumulator", MEMBER_STRUCT(Plan, accumulator, ACCUMULATOR_CODEC), .is_required = true},
    {"notices", MEMBER_NAMES(Plan, notices), .is_required = true, .is_never_null = true},
    {"incremental", MEMBER_FLAG(Plan, is_incremental)},
    {"restarts", MEMBER_FLAG(Plan, ignores_checkpoint)},
    {"holds", MEMBER_FLAG(Plan, needs_snapshot_holder)},
    {"backfill", MEMBER_FLAG(Plan, runs_backfill)},
    {NULL, MEMBER_INLINE(Plan, traits, TRAITS_CODEC)},
    {NULL, MEMBER_LIST(Plan, streams, STREAM_CODEC)},
    {"source_time", MEMBER_TEXT(Plan, source_time)},
    {"merges", MEMBER_FLAG(Plan, has_merge_hook)},
    {"unread_detail", MEMBER_NUMBERED_CHOICE(Plan, unread_detail, UNREAD_DELETED)},
    {"unread_columns", MEMBER_NAMES(Plan, unread_columns)},
    {"staged_type_parts", MEMBER_OBJECT(Plan, staged_type_parts)},
    {"kept_staging", MEMBER_TEXT(Plan, kept_staging)},
    {},
};

/* In JSON, the members of the first stream stand among the plan's own, and any others are in `more_streams`. */
static bool decode_streams(void *value, const json_t *json, GError **error)
{
    Plan *plan = value;
    Stream *first = plan_add_stream(plan, NULL);
    if (!codec_read(&STREAM_CODEC, first, json, error))
        return false;
    return codec_read_list(&STREAM_CODEC, plan->streams, json_get(json, "more_streams"), error);
}

static void encode_streams(const void *value, json_t *json)
{
    const Plan *plan = value;
    json_auto_t *streams = codec_encode_list(&STREAM_CODEC, plan->streams);
    json_object_update(json, json_array_get(streams, 0));

    json_array_remove(streams, 0);
    if (json_array_size(streams))
        json_object_set(json, "more_streams", streams);
}

const Codec PLAN_CODEC = {"a plan", sizeof(Plan), PLAN_MEMBERS, .finish_decoding = decode_streams,
                          .finish_encoding = encode_streams};

Stream *plan_add_stream(Plan *plan, const char *name)
{
    Stream *stream = codec_new(&STREAM_CODEC);
    stream->name = g_strdup(name);
    g_ptr_array_add(plan->streams, stream);
    return stream;
}

Stream *plan_stream(const Plan *plan)
{
    return plan->streams->pdata[0];
}

SourceColumn *stream_add_column(Stream *stream, const char *name, const char *type)
{
    SourceColumn *column = codec_new(&SOURCE_COLUMN_CODEC);
    column->name = g_strdup(name);
    json_add_text(column->types, type);
    g_ptr_array_add(stream->columns, column);
    return column;
}

DeclaredField *stream_declare_field(Stream *stream, const char *name, const char *type)
{
    DeclaredField *field = codec_new(&DECLARED_CODEC);
    field->name = g_strdup(name);
    field->type = g_strdup(type);
    g_ptr_array_add(stream->declared, field);
    return field;
}

void stream_remove_column(Stream *stream, unsigned index)
{
    codec_free(&SOURCE_COLUMN_CODEC, g_ptr_array_steal_index(stream->columns, index));
}

void stream_remove_declared(Stream *stream, unsigned index)
{
    codec_free(&DECLARED_CODEC, g_ptr_array_steal_index(stream->declared, index));
}

const DeclaredField *stream_find_declared(const Stream *stream, const char *name)
{
    list_each (const DeclaredField, field, stream->declared)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

Names *stream_list_column_names(const Stream *stream)
{
    Names *names = json_array();
    list_each (const SourceColumn, column, stream->columns)
        json_array_append_new(names, json_string(column->name));
    return names;
}

json_t *stream_encode_columns(const Stream *stream)
{
    return codec_encode_list(&SOURCE_COLUMN_CODEC, stream->columns);
}

bool stream_decode_columns(Stream *stream, const json_t *columns, GError **error)
{
    codec_free_list(&SOURCE_COLUMN_CODEC, stream->columns);
    stream->columns = g_ptr_array_new();
    return codec_read_list(&SOURCE_COLUMN_CODEC, stream->columns, columns, error);
}
