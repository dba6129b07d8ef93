/* What the steps of logged_states.h share: where the states are, and how their texts become values. */
#pragma once

#include "worker/load/table/policy.h"

typedef struct {
    const TableLoad *load;
    Table *table;
    const Policy *policy;
    const Rows *rows; /* the run's own, which have the last state of each row */

    char *list;        /* see worker/load/staging/state_list.h */
    GPtrArray *staged; /* the Columns of staging, in the order of the list's */
    json_t *key;       /* {column of the table: field} for Stream.change_key */
    bool has_gaps;     /* the list had some, before any were filled in */
} StateRows;

void state_rows_clear(StateRows *states);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StateRows, state_rows_clear)

/* Each returns SQL on the list's row `alias`, newly allocated. */

/* The value of `field`, in the type that staging has for it. */
char *state_rows_staged_sql(const StateRows *states, const char *alias, const char *field);

/* The value of `name`, which is a column of the table's key, in the type that the table has for it. */
char *state_rows_key_sql(const StateRows *states, const char *alias, const char *name);
