#include "worker/connectors/files/reader.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/files/batch_spec.h"
#include "worker/connectors/files/column_context.h"
#include "worker/connectors/files/content.h"
#include "worker/connectors/files/store_factory.h"
#include "worker/format/json/json_value.h"

/* The state of one batch's read. All its files share `records`, so that their columns are inferred together. */
typedef struct {
    Batch *batch;
    const Collection *collection;
    FilesSettings settings;
    const FileStore *store;
    JsonRecords *records;
    BatchFile file; /* the one that is being read */
} FilesReader;

/* A RecordHook that gives each record the field that the setting `file_column` names. */
static bool add_file_column(void *context, const char *text, size_t size, bool *keeps, GError **error)
{
    const FilesReader *reader = context;
    const char *name = reader->file.info.name;
    g_auto(JsonValue) value = {.kind = KIND_STRING, .text = g_strdup(name), .json = json_quote(name)};
    return json_records_add_field(reader->records, reader->settings.file_column, &value, error);
}

/* FormatOutput.add_range for a FilesReader. It adds a batch that has only this range of the present file. */
static void add_batch_for_range(void *context, const FileRange *range)
{
    const FilesReader *reader = context;
    Batch *batch = reader->batch;

    BatchFile file = reader->file;
    file.is_range = true;
    file.range = *range;

    json_t *spec = json_array();
    json_array_append_new(spec, batch_spec_encode_file(&file));
    json_array_append_new(batch->added, spec);
}

/* FormatOutput.add_notice for a FilesReader. */
static void add_notice(void *context, const char *notice)
{
    const FilesReader *reader = context;
    Batch *batch = reader->batch;
    accumulator_add_notice(batch->accumulator, notice);
}

static bool should_split(const FileContent *content, const Format *format)
{
    if (!format->can_split || content->range || !content_is_seekable(content))
        return false;

    /* A split costs a scan of the whole file, which is not worth it for less than a batch and a half. */
    return content->file->size > content->settings->batch_bytes * 3 / 2;
}

/* Has the file's format read it, or split it. */
static bool run_format(FilesReader *reader, FileContent *content, GError **error)
{
    const Format *format = content_choose_format(content, error);
    if (!format)
        return false;

    const Batch *batch = reader->batch;
    FormatInput input = content_as_input(content);
    input.collection = reader->collection;
    input.known_columns = column_context_decode(batch->context);
    if (should_split(content, format))
        input.split_bytes = reader->settings.batch_bytes;

    g_autofree char *label = g_strconcat(content->file->name, ":", NULL);
    FormatOutput output = {
        .records = reader->records,
        .label = label,
        .file_number = reader->file.number,
        .add_range = add_batch_for_range,
        .add_notice = add_notice,
        .context = reader,
    };
    return format->read(&input, &output, error);
}

/* Adds a file's name to the message of an error that is already set. */
static void add_file_name_to_error(GError **error, const char *name)
{
    if (!error)
        return;

    if (!error_setting(*error)) {
        error_add_context(error, "%s", name);
        return;
    }

    /* The message of a setting's error reads on from the setting's name, so nothing may be put in front of it. */
    g_autofree char *old_message = (*error)->message;
    (*error)->message = g_strdup_printf("%s (in %s)", old_message, name);
}

/* Reads the reader's present file, and makes sure that an error names it once. */
static bool read_file(FilesReader *reader, GError **error)
{
    FileContent content = {.store = reader->store, .settings = &reader->settings, .file = &reader->file.info};
    if (reader->file.is_range)
        content.range = &reader->file.range;

    if (run_format(reader, &content, error))
        return true;

    /* A store's errors name the file, and a parse error begins with the file and the line. No other error knows which
     * file it is about. */
    bool is_named = content.has_store_failed || json_records_was_parse_error_refused(reader->records);
    if (!is_named)
        add_file_name_to_error(error, reader->file.info.name);
    return false;
}

bool files_reader_read_batch(ConnectorContext *source, Batch *batch, GError **error)
{
    g_autoptr(FileStore) store = store_factory_open(source->connection, error);
    if (!store)
        return false;

    g_autoptr(JsonRecords) records = json_records_new(batch, NULL);
    FilesReader reader = {
        .batch = batch,
        .collection = source->collection,
        .settings = files_settings_decode_collection(source->settings),
        .store = store,
        .records = records,
    };
    if (reader.settings.file_column)
        json_records_set_hook(records, NULL, add_file_column, &reader);

    json_each (entry, batch->spec) {
        reader.file = batch_spec_decode_file(entry);
        if (!read_file(&reader, error))
            return false;
    }
    return true;
}
