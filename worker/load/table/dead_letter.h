/* Dead letters: the rows that a run could not store, kept whole in tidemark_load.dead_letter.
 *
 * A row is rejected if it cannot be parsed, if a transformer refuses it, if a value does not fit its column, or if the
 * table refuses it. It then goes through these stages:
 *
 *   1. It is a *reject*: its batch, its number and the reason are added to the scratch table Rows.rejects. If there are
 *      more rejects than `max_rejected` allows, the run fails and nothing is kept.
 *   2. At the end of the publish it is stored as a *dead letter*, with the record that the source gave, from before any
 *      transform.
 *   3. It lasts only while it is the source's last word on its row. A run that brings the same key again, or with no
 *      key the same record, removes it first. So neither a retry nor an overlap doubles a dead letter, and a replay
 *      cannot put one over a newer row. Reading its file again, or a read that removes missing rows, also removes it.
 *   4. A *replay* is a run whose rows are the dead letters, each numbered by its id. Those that land are removed, and
 *      the others stay, with their new reason.
 *
 * For example, with the key `id` and an integer column `n`:
 *
 *     run 1 brings {id: 7, n: "x"}     a dead letter is stored, with the key 7
 *     run 2 brings {id: 7, n: "y"}     that one is removed, and one for "y" is stored
 *     run 3 brings {id: 7, n: 5}       the row lands, and no dead letter is left
 *
 * If one run brings both "x" and the newer 5, nothing should be rejected at all. So a row that cannot be converted, but
 * whose key can, first stays among the rows as a *placeholder*, with only its key and a ROWS_REASON. It becomes a
 * reject only if no newer version has superseded it.
 *
 * Unless its comment says more, a function here fails only if the database does. */
#pragma once

#include "worker/load/table/policy.h"

/* Whether `max_rejected` allows `more` rejects beyond those that there are. */
bool dead_letters_have_room(const Rows *rows, int64_t more);

/* Fails with ERROR_DATA, describing the first reject, unless `max_rejected` allows `more` rejects beyond those that
 * there are. There must be at least one. */
bool dead_letters_check_limit(const Rows *rows, int64_t more, GError **error);

/* The next four functions add to Rows.rejects, and count what they add in Rows.rejected. */

/* Rejects the rows of `table` that meet `condition`, in which a row is called `s`. The rows stay in that table. With
 * `has_key` it has the columns of Rows.key, and the rejects get their key from there. The limit is not checked. */
bool dead_letters_reject(Rows *rows, const char *table, const char *condition, const char *reason, bool has_key,
                         GError **error);

/* Moves the placeholders from the converted rows to the rejects, and takes them off Rows.count. The limit is not
 * checked. */
bool dead_letters_take_placeholders(Rows *rows, GError **error);

/* Rejects each row of `refusals`, a table or a query with a row's tags and a `reason`. Then checks the limit. */
bool dead_letters_take_refusals(Rows *rows, const char *refusals, GError **error);

/* Rejects each row of the table Staging.parse_errors, which may be NULL. Then checks the limit. */
bool dead_letters_take_parse_errors(Rows *rows, const char *parse_errors, GError **error);

/* Removes the route's dead letters that the run's rows, or its rejects, have outdated. The rows must be converted. */
bool dead_letters_remove_outdated(const Rows *rows, const Policy *policy, GError **error);

/* Removes all of the route's dead letters, as for a table that a complete read is making anew. */
bool dead_letters_remove_all(const Rows *rows, GError **error);

/* Checks the limit, and stores the rejects as dead letters. After a replay it stores none, but removes the dead letters
 * that have landed and updates the reasons of the others. */
bool dead_letters_store(const Rows *rows, GError **error);

/* Returns SQL for the row `s` of Rows.origin as jsonb, which is a dead letter's record. Newly allocated. */
char *dead_letters_record_sql(const TableLoad *load);

/* Returns SQL for the spellings of the row `s` of Rows.origin, which is NULL if it has none. Newly allocated.
 *
 * jsonb has no place for the layout of a json, the bounds of an array, the sign of a zero, or two kinds of null. So a
 * dead letter has {field: [its value in the record, its text]} for each typed value whose text says more, and a replay
 * uses that text. A misfit, whose typed column is NULL, gets a null for its text, which is how a replay knows it. */
char *dead_letters_spellings_sql(const Rows *rows, GError **error);

/* Returns SQL for the file that the row with the tag _tidemark_row is from, or for NULL. Newly allocated. */
char *dead_letters_file_sql(const TableLoad *load);

/* Returns SQL for the key of the converted row `s` as a dead letter has it: an array of text, or NULL if the rows have
 * no key. Newly allocated. */
char *dead_letters_key_sql(const Rows *rows);

/* Returns a new [{id, table, run_id, reason, place, record}] of the collection's newest dead letters, newest first.
 * Each record is JSON text. For a table set, `set_tables` has the first names of its tables. Otherwise it is NULL. */
json_t *dead_letters_list(const TargetSession *session, const Names *set_tables, int64_t limit, GError **error);

/* Returns a new list of the first names of all collections that have dead letters in the session's target. */
Names *dead_letters_list_collections(const TargetSession *session, GError **error);

/* Returns a new [{reason, place, record}] of the rejects, for a preview. Each record is JSON text. */
json_t *dead_letters_describe_rejects(const Rows *rows, GError **error);
