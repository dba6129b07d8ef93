/* The receipt: one row for each collection in the target, which is both a fence and a proof.
 *
 * Its token only grows, and a publish with a lower one is refused. Its load changes in the same
 * transaction as the rows, so it alone says whether a run has landed. A receipt reads as {load, counts}. */
#pragma once

#include "worker/load/table/table.h"

/* Ends older sessions and raises the token, after which no earlier task can publish. Creates or upgrades schema
 * tidemark_load if need be. Returns the receipt, with two more members: `intact`, which is false if a table has been
 * dropped, replaced or emptied since, and `tables`, from mirror_describe_table(). */
json_t *receipt_settle(TargetSession *load, GError **error);

/* In the publishing transaction: checks the token, and keeps any settling waiting until the end. */
json_t *receipt_lock(const TargetSession *load, GError **error);

/* Whether the run that the receipt is for can be built on, so far as one table goes. */
bool receipt_finds_intact(const json_t *receipt, const Table *target);

/* `source` is from replay_describe_source(), or NULL. */
bool receipt_write(const TargetSession *load, const json_t *counts, const json_t *source, GError **error);

/* Stores what receipt_lock() then returns as `prepared`. */
bool receipt_prepare(const TargetSession *load, const json_t *prepared, GError **error);
