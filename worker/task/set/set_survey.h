/* Finds the tables of a set that a run can leave out, because neither they nor their copies have changed. See set.h. */
#pragma once

#include "worker/task/set/set.h"

/* A survey locks its tables for the length of one statement, and the server's lock table must have room for that. */
enum { TABLES_PER_SURVEY = 250 };

/* A table that is to be synced, unless the survey finds no need. */
typedef struct {
    TableTask *task;
    int64_t position;
    bool is_set_by_operator; /* its checkpoint is, and so does not describe its copy */
    char *bypassed_load;     /* the staging name that belongs to RunContext.bypassed_checkpoint, or NULL */

    /* set_survey() sets these. */
    json_t *outline; /* for ConnectorContext.outline; or NULL */
    bool is_unchanged;
    bool has_lost_rows;
} SurveyedTable;

/* Fills in each of `tables`, a list of SurveyedTable. `notices` gets what the user must know of those left out. */
bool set_survey(Task *set, const TargetSession *session, GPtrArray *tables, Accumulator *notices, GError **error);
