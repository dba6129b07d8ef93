/* Turns the JSON records of one batch into rows, and learns their fields on the way.
 *
 * A parser tells it each top-level field of a record, and then hands over the record's own text, which
 * is staged as it came: no number is ever converted. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/interface/json_kind.h"

typedef struct JsonRecords JsonRecords;

/* Borrows both. `watermark_fields` is an array of names, or NULL. */
JsonRecords *json_records_new(Batch *batch, const json_t *watermark_fields);
void json_records_free(JsonRecords *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonRecords, json_records_free)

/* Before its first value, has a field's strings taken for dates and times, where they are spelled as PostgreSQL spells
 * those. */
void json_records_expect_times(JsonRecords *records, const char *name);

/* Sees each record before it is staged, and clears `*keeps` to drop it. */
typedef bool (*RecordHook)(void *context, const char *text, size_t size, bool *keeps, GError **error);
void json_records_intercept(JsonRecords *records, const json_t *key_fields, RecordHook hook, void *context);

/* These four are for the hook, about its record. The digest is of its key and watermarks, or with no key of all of it.
 */
bool json_records_has(const JsonRecords *records, const char *name);
bool json_records_add(JsonRecords *records, const char *name, const JsonValue *value, GError **error);
const char *json_records_watermark(const JsonRecords *records);
uint64_t json_records_digest(const JsonRecords *records, const char *text, size_t size);

/* For each field its name and then its value, and at last the end. No text needs a terminator, and
 * that of a nested value is its JSON. */
bool json_records_name(JsonRecords *records, const char *name, size_t size, GError **error);
void json_records_value(JsonRecords *records, JsonKind kind, const char *text, size_t size);
bool json_records_end(JsonRecords *records, const char *text, size_t size, GError **error);

/* Says where the next record is: its ROW_NUMBER(), and what messages put before its line. Those after it count on.
 * Borrows `label`. */
void json_records_place(JsonRecords *records, const char *label, int64_t number);
/* Says what the open record "has" or "is" that keeps it from being a row. The batch's `emit` decides what follows. */
void json_records_fault(JsonRecords *records, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool json_records_is_faulty(const JsonRecords *records);

Batch *json_records_batch(const JsonRecords *records);
/* How many records have ended. */
int64_t json_records_count(const JsonRecords *records);

/* The field last named, for messages; NULL at the start of a record. */
const char *json_records_field(const JsonRecords *records);

/* Puts the fields that were seen in the batch's accumulator, as freeing also does. */
void json_records_finish(const JsonRecords *records);

/* As g_utf8_validate_len(), but quicker, and it may let a NUL pass. */
bool text_is_utf8(const char *text, size_t size);
