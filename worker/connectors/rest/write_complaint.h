/* Finds the sign of a failure in a 2xx answer to a write.
 *
 * Many APIs report a failed write with the status 200, as {"ok": false}, {"status": "error"} or {"errors": [...]}. Many
 * others answer with the row that they have stored, and a row may have a column called `error` or `ok`. So a member
 * with such a name is a complaint unless the answer is a copy of the row, and the member is the row's own.
 *
 *   sent                              answer
 *   {"id": 1, "error": "disk full"}   {"id": 1, "error": "disk full"}    taken: the member is the row's own
 *   {"id": 1, "error": "disk full"}   {"id": 1, "error": "too long"}     a complaint: that is not what was sent
 *   {"id": 1, "ok": false}            {"ok": false}                      a complaint: the answer is no copy of the row
 *   {"id": 1, "name": "a"}            {"data": {"add": {"userErrors": [{"message": "taken"}]}}}    a complaint */
#pragma once

#include "common/base/json.h"

/* What is known of the row that an answer is about. Each pointer is borrowed, and may be NULL. */
typedef struct {
    const char *record;    /* the JSON object that was sent */
    const json_t *key;     /* an array of the names of its key's fields */
    const json_t *columns; /* an object whose keys name all of its fields, also those that were not sent */
    bool is_graphql;
} SentRow;

/* Whether the JSON text `answer`, which may be a whole body or one entry of a list, says that the write has failed. */
bool write_complaint_is_in_json(const char *answer, const SentRow *row);

/* Whether the member `name` of the JSON object `answer` only repeats a field of the row. */
bool write_complaint_is_own_field(const char *answer, const char *name, const SentRow *row);

/* Whether a body that is not JSON says that the write has failed, as "ERROR: no such list" does. */
bool write_complaint_is_in_text(const char *text);

/* Whether a body that is not JSON is a web page. `content_type` may be NULL. */
bool write_complaint_is_web_page(const char *text, const char *content_type);
