/* Dead letters: the rows that a run could not store, kept whole in tidemark_load.dead_letter.
 *
 * A letter lasts only while it is the source's last word on its row. A run that brings the same key again, or with no
 * key the same record, removes it first. So neither a retry nor an overlap doubles one, and a replay cannot put it over
 * a newer row. */
#pragma once

#include "worker/load/table/policy.h"

/* Whether that many more than are rejected by now would be allowed. */
bool dead_letters_have_room(const Rows *rows, int64_t more);
/* Fails, naming a rejected row, unless they are. */
bool dead_letters_check_limit(const Rows *rows, int64_t more, GError **error);

/* Each adds to the rows' rejects. The first takes the rows of `table` that meet `condition`, on `s`, and have
 * their key there if `has_key`. */
bool dead_letters_reject(Rows *rows, const char *table, const char *condition, const char *reason, bool has_key,
                         GError **error);
/* Moves those that have a ROWS_REASON. */
bool dead_letters_take_placeholders(Rows *rows, GError **error);
/* Copies those of a relation that has a `reason` for each. */
bool dead_letters_take_refusals(Rows *rows, const char *refusals, GError **error);
/* Copies those of staging_take_faults(). */
bool dead_letters_take_parse_errors(Rows *rows, const char *faults, GError **error);

/* Once the rows are converted, removes the letters that they outdate. */
bool dead_letters_remove_outdated(const Rows *rows, const Policy *policy, GError **error);
/* Removes them all, for a table that a complete read is making anew. */
bool dead_letters_forget(const Rows *rows, GError **error);
/* Stores the rejects. After a replay, removes the letters that have landed. */
bool dead_letters_store(const Rows *rows, GError **error);

/* SQL for the record of a row `s` in Rows.origin, and for a row's key as a letter has it. Newly allocated. */
char *dead_letters_record(const TableLoad *load);
char *dead_letters_key(const Rows *rows);
/* [{id, table, run_id, reason, place, record}], newest first, with each record as JSON text. */
json_t *dead_letters_list(const TargetSession *session, int64_t limit, GError **error);
/* [{reason, place, record}] of the rejects, likewise. */
json_t *dead_letters_describe_rejects(const Rows *rows, GError **error);
