/* Lands a group of a set's tables in the open transaction, in a way that the foreign keys between them allow.
 *
 * The ways are tried in this order, each under a savepoint:
 *
 *   way        what it does                                   what it is for
 *   jointly    writes all tables in one statement; see        nearly every run
 *              worker/load/apply/joint_write.h
 *   freeing    the same, with unique values freed first       two rows have swapped a unique value
 *   lifted     drops the keys, writes each table, and makes   a value that others refer to has passed to another row,
 *              the keys again. Readers wait for this one      which RESTRICT refuses, and on which CASCADE acts
 *   in order   writes each table, parents first               the rows do not meet the keys, and some may be rejected
 *
 * Every copy is to get its rows from the source alone. So a way fails too if a key's action has changed one, even one
 * that the run has left out. That shows in PostgreSQL's counts of the rows that the transaction has written. */
#pragma once

#include "worker/load/publish.h"
#include "worker/task/set/table_group.h"

/* A detour that a table has taken in the present try. */
typedef struct {
    size_t index; /* of the table, for staged_table_open() */
    Detour detour;
} TableDetour;

/* One try at a transaction that several tables share. */
typedef struct {
    const StagedTables *tables;
    const Publish *publish; /* each table publishes with a copy of it */
    GArray *detours;        /* of TableDetour. Once it has one, the transaction will be rolled back */
    bool wants_second_read;
    bool keeps_keys; /* the tables land in order, and in no other way */
} LandingTry;

/* Lands the tables of `group`, or adds their detours to the try. */
bool land_group(LandingTry *try, const TableGroup *group, GError **error);
