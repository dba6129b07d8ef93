/* What a publish is to do, given the collection's settings, how its run went, and who else writes the table. */
#pragma once

#include "worker/load/target.h"

typedef struct {
    enum {
        BY_KEY,
        BY_PAIRING, /* equal rows are counted on both sides, and only the surplus is added */
        NEVER,      /* every row is added */
    } matching;
    bool is_all_new; /* no row of this run can have come before */
    bool remembers;  /* the source's rows; see seen.h */
    bool updates;
    bool patches;        /* a field that is absent keeps its value */
    bool removes_absent; /* the rows that this run did not bring */
    bool marks;          /* a row that is removed stays, with the time in TARGET_MARK */
} Policy;

bool policy_choose(const Target *target, Policy *policy, GError **error);
