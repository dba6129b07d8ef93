/* Turns the records of one batch into rows, and learns their fields on the way.
 *
 * It stands between a parser, of JSON or of CSV, and Batch.emit. The parser reports one record at a time, which is
 * called the open record until it ends. For {"id": 7, "tags": ["a"]} it calls:
 *
 *   json_records_begin_field("id")     json_records_set_value(KIND_INTEGER, "7")
 *   json_records_begin_field("tags")   json_records_set_value(KIND_NESTED, "[\"a\"]")
 *   json_records_end(the record's text)
 *
 * Values and records are passed on as the text that they came as, so no number is ever converted.
 *
 * A record that cannot be a row is given a parse error. It is emitted all the same, with that error and its text, and
 * the batch decides whether it becomes a dead letter or fails the read. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/interface/json_kind.h"

typedef struct JsonRecords JsonRecords;

/* Borrows both arguments. `watermark_fields` is an array of names, or NULL. */
JsonRecords *json_records_new(Batch *batch, const json_t *watermark_fields);

/* Calls json_records_finish(), so the batch must still exist, and then frees `records`. */
void json_records_free(JsonRecords *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonRecords, json_records_free)

/* Puts the fields that the rows have had so far, with their kinds, in the batch's accumulator. */
void json_records_finish(const JsonRecords *records);

Batch *json_records_batch(const JsonRecords *records);

/* How many records have ended, including those that were dropped or rejected. */
int64_t json_records_count(const JsonRecords *records);

/* Returns a new list of the fields that any record has had since json_records_count() was `count`. */
Names *json_records_list_fields_since(const JsonRecords *records, int64_t count);

/* Has the strings of a field taken for dates and times, where they are spelled as PostgreSQL spells those. Call this
 * before the field's first value. */
void json_records_expect_times(JsonRecords *records, const char *name);

/* ---- For parsers. No text that these functions take needs a NUL after it. ---- */

/* Says where the next record is. `number` is its ROW_NUMBER(), and the records after it count on from there. `label` is
 * what a parse error puts before the line number, as "people.csv:", and is borrowed. Without this call, parse errors
 * count records: "record 3 is not UTF-8". */
void json_records_set_place(JsonRecords *records, const char *label, int64_t number);

/* Begins a top-level field of the open record. A name that is too long, is not UTF-8 or is there twice gives the record
 * a parse error. Fails, with a data error, only if the batch then has more different fields than a table could. */
bool json_records_begin_field(JsonRecords *records, const char *name, size_t size, GError **error);

/* Gives its value to the field that was begun last. `text` is a string's content, or the JSON of any other value. */
void json_records_set_value(JsonRecords *records, JsonKind kind, const char *text, size_t size);

/* Makes the field that was begun last a null, and has its column typed as for a value of `kind`. */
void json_records_set_typed_null(JsonRecords *records, JsonKind kind);

/* The name of the field that was begun last, for messages, or NULL at the start of a record. */
const char *json_records_field_name(const JsonRecords *records);

/* Has the open record emitted as a ROW_DELETE. */
void json_records_mark_delete(JsonRecords *records);

/* Gives the open record a parse error, unless it has one. The message follows the record's place, so it begins with a
 * verb, as in "has 3 fields". */
void json_records_set_parse_error(JsonRecords *records, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether the open record has a parse error. */
bool json_records_has_parse_error(const JsonRecords *records);

/* Ends the open record, and emits it unless the hook drops it. `text` is the record as a JSON object, or NULL if its
 * fields are all that there is. For a record with a parse error, it is whatever its dead letter should show. Fails if
 * the hook or Batch.emit does. */
bool json_records_end(JsonRecords *records, const char *text, size_t size, GError **error);

/* Whether Batch.emit has refused a record for its parse error. The error that it failed with quotes that parse error,
 * and so says where the record is. */
bool json_records_was_parse_error_refused(const JsonRecords *records);

/* ---- For connectors that look at each record, or add fields to it. ---- */

/* Sees the open record just before it is emitted, with the text that json_records_end() was given. It may clear
 * `*keeps` to drop the record. If it fails, so does the read. */
typedef bool (*RecordHook)(void *context, const char *text, size_t size, bool *keeps, GError **error);

/* Sets the hook. Call this at most once, before the first record. `key_fields` is a borrowed array of names for
 * json_records_digest(), or NULL. */
void json_records_set_hook(JsonRecords *records, const json_t *key_fields, RecordHook hook, void *context);

/* For the hook: whether the open record has a field of this name. */
bool json_records_has_field(const JsonRecords *records, const char *name);

/* For the hook: returns the fields of the open record as the text of a JSON object, for a record that has no text. */
GString *json_records_spell(const JsonRecords *records);

/* For the hook: adds a field to the open record, and to its text. `value` must have its `json`, unless it is null.
 * Fails as json_records_begin_field() does. */
bool json_records_add_field(JsonRecords *records, const char *name, const JsonValue *value, GError **error);

/* For the hook: the open record's value for the first watermark field, which is borrowed, or NULL if it has none. */
const char *json_records_watermark(const JsonRecords *records);

/* For the hook: a hash by which this version of the open record can be recognised. It is made from the record's key and
 * watermarks or, if the record has no complete key, from all of `text`. */
uint64_t json_records_digest(const JsonRecords *records, const char *text, size_t size);
