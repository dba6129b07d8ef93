/* Casts that change no value.
 *
 * PostgreSQL rounds 1.239 into numeric(5,2), cuts a string to fit varchar(3), and drops a time's
 * offset or its nanoseconds, all with no error. So every cast between different types goes by way of
 * text, and is first checked: a value must mean the same after it as before. */
#pragma once

#include "worker/load/core/column.h"

/* SQL for the value of `from`, in a row of its relation, as the type of `to`. Newly allocated. */
char *cast_expression(const Column *from, const Column *to);

/* The same, but it raises a data error that quotes the value, if that would change. */
char *cast_checked(const Column *from, const Column *to);
