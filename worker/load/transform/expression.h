/* Users' PostgreSQL expressions over a row, which is called `source`. */
#pragma once

#include "worker/load/core/column.h"

/* `text`, enclosed so that no comment in it reaches further. Newly allocated. */
char *expression_enclose(const char *text);

/* Fails, about `setting`, unless it is a value, or with `is_condition` a boolean, that one row alone decides. Where
 * the columns are not `complete`, as before JSON is read, it passes unless no columns could make it right. */
bool expression_check(const TableLoad *load, const GPtrArray *columns, bool complete, const char *text,
                      bool is_condition, const char *setting, GError **error);

/* A projection as a list to select, and the columns that it gives. */
char *expression_list(const json_t *projection);
GPtrArray *expression_describe(const TableLoad *load, const GPtrArray *columns, const json_t *projection,
                               GError **error);

/* Whether `text` may use the column `name`. A word in a string or a comment counts too. */
bool expression_mentions(const char *text, const char *name);
/* Whether it is that column, and no more. */
bool expression_is_column(const char *text, const char *name);
