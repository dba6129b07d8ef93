#include "worker/connectors/files/batch_spec.h"

json_t *batch_spec_encode_file(const BatchFile *file)
{
    json_t *entry = json_object();
    if (file->is_range) {
        json_object_set_new(entry, "from", json_integer(file->range.from));
        json_object_set_new(entry, "line", json_integer(file->range.first_line));
        json_object_set_new(entry, "to", json_integer(file->range.to));
        if (file->range.dialect)
            json_object_set(entry, "dialect", (json_t *)file->range.dialect);
    }

    json_object_set_new(entry, "name", json_string(file->info.name));
    json_object_set_new(entry, "size", json_integer(file->info.size));
    json_object_set_new(entry, "identity", json_string(file->info.identity));
    json_object_set_new(entry, "arrived", json_integer(file->arrived_ms));
    json_object_set_new(entry, "part", json_integer(file->number));
    return entry;
}

BatchFile batch_spec_decode_file(const json_t *entry)
{
    FileInfo info = {
        .name = json_text(entry, "name"),
        .identity = json_text(entry, "identity"),
        .size = json_int(entry, "size"),
    };
    FileRange range = {
        .from = json_int(entry, "from"),
        .to = json_int(entry, "to"),
        .first_line = json_int(entry, "line"),
        .dialect = json_get(entry, "dialect"),
    };
    return (BatchFile){
        .info = info,
        .arrived_ms = json_int(entry, "arrived"),
        .number = json_int(entry, "part"),
        .is_range = json_get(entry, "to") != NULL,
        .range = range,
    };
}
