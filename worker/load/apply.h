/* The modes: how a run's rows change a table that exists. None of them rewrites an unchanged row. */
#pragma once

#include "worker/load/rows.h"
#include "worker/load/target.h"

typedef enum {
    MODE_REPLACE,    /* the table ends up equal to the rows */
    MODE_MERGE,      /* insert or update by key */
    MODE_APPEND,     /* add every row */
    MODE_APPEND_NEW, /* add the rows beyond those that the table already has, counting equal ones */
} Mode;

typedef struct {
    int64_t written;
    int64_t deleted;
} Applied;

/* The collection's mode, or its default for this table. */
bool apply_choose_mode(const Target *target, Mode *mode, GError **error);

bool apply(Mode mode, const Target *target, const Rows *rows, const GPtrArray *incoming, Applied *applied,
           GError **error);
