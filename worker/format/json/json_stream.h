/* Reads one JSON document piece by piece (yajl), in memory that does not grow with it.
 *
 * It passes on each object of one array as a record, and picks out single values elsewhere, such as a
 * page's next token. A path is an array of object keys or array indexes that ends with NULL. */
#pragma once

#include "worker/format/json/json_records.h"

typedef struct JsonStream JsonStream;

/* Borrows both. With a NULL `records` there is no array to look for. */
JsonStream *json_stream_new(char *const *records_path, JsonRecords *records);
void json_stream_free(JsonStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonStream, json_stream_free)

/* Sets what error messages call the document. By default that is "the answer". Borrows `subject`. */
void json_stream_set_subject(JsonStream *stream, const char *subject);

/* Whether the stream has failed because of its text, and not because a record could not be passed on. */
bool json_stream_is_malformed(const JsonStream *stream);

/* Has `found` filled in with the value at `path`. Borrows both. */
void json_stream_watch(JsonStream *stream, char *const *path, JsonValue *found);

/* Forgets the value. */
void json_value_clear(JsonValue *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JsonValue, json_value_clear)

/* Picks one value out of a whole document that is known to be sound. */
void json_value_pick(JsonValue *found, const char *text, size_t size, char *const *path);

/* As a variable of a request: an integer where it is one, else a string; NULL if it has no text. */
json_t *json_value_to_variable(const JsonValue *found);

/* Has each record's text copied over `last`. */
void json_stream_keep_last(JsonStream *stream, GString *last);

/* Text that is not JSON is a transient error. A record that PostgreSQL could not hold is emitted as a fault. */
bool json_stream_feed(JsonStream *stream, const char *data, size_t size, GError **error);

/* Fails unless the document was whole, and had its array of records. */
bool json_stream_finish(JsonStream *stream, GError **error);

/* Reads a text that is to be one record, as a line of JSON lines is. One that is not is emitted as a fault. */
bool json_stream_read_record(JsonRecords *records, const char *text, size_t size, GError **error);
