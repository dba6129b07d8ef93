/* Dead letters: the rows that a run could not store, kept whole in tidemark_load.dead_letter.
 *
 * A letter lasts only while it is the source's last word on its row. A run that brings the same key again, or with no
 * key the same record, removes it first. So neither a retry nor an overlap doubles one, and a replay cannot put it over
 * a newer row. */
#pragma once

#include "worker/load/transform/policy.h"

/* How many rows a collection's `max_rejected` allows among `count`; with a count of -1, among any. */
int64_t letters_allowed(const json_t *settings, int64_t count);
/* Whether that many more than are rejected by now would be allowed. */
bool letters_have_room(const Rows *rows, int64_t more);
/* Fails, naming a rejected row, unless they are. */
bool letters_check_limit(const Rows *rows, int64_t more, GError **error);

/* Each adds to the rows' rejects. The first takes the rows of `table` that meet `condition`, on `s`, and have
 * their key there if `has_key`. */
bool letters_reject(Rows *rows, const char *table, const char *condition, const char *reason, bool has_key,
                    GError **error);
/* Moves those that have a ROWS_REASON. */
bool letters_take_placeholders(Rows *rows, GError **error);
/* Copies those of a relation that has a `reason` for each. */
bool letters_take_refusals(Rows *rows, const char *refusals, GError **error);
/* Copies those of staging_take_faults(). */
bool letters_take_faults(Rows *rows, const char *faults, GError **error);

/* Once the rows are converted, removes the letters that they outdate. */
bool dead_letters_remove_outdated(const Rows *rows, const Policy *policy, GError **error);
/* Removes them all, for a table that a complete read is making anew. */
bool letters_forget(const Rows *rows, GError **error);
/* Stores the rejects. After a replay, removes the letters that have landed. */
bool dead_letters_store(const Rows *rows, GError **error);

/* SQL for the record of a row `s` in Rows.origin, and for a row's key as a letter has it. Newly allocated. */
char *letters_record(const TargetSession *load);
char *letters_key(const Rows *rows);
/* [{id, table, run_id, reason, place, record}], newest first, with each record as JSON text. */
json_t *letters_list(const TargetSession *load, int64_t limit, GError **error);
/* [{reason, place, record}] of the rejects, likewise. */
json_t *letters_describe_rejects(const Rows *rows, GError **error);
