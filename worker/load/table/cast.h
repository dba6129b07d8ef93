/* Casts that change no value.
 *
 * PostgreSQL rounds 1.239 into numeric(5,2), cuts a string to fit varchar(3), and drops a time's offset or its
 * nanoseconds, all with no error. A table that was loaded so would differ from its source, and nobody would know.
 *
 * So every cast between different types goes by way of text, and is checked: the value must mean the same after it as
 * before. For a text column `price` on its way to numeric(5,2), the SQL is in short
 *
 *     CASE WHEN price::numeric(5,2) <> price::numeric OR price has a leading zero
 *          THEN refuse('column "price" is numeric(5,2), which cannot hold "' || price || '" exactly')
 *          ELSE price::numeric(5,2) END
 *
 * and this becomes of some values:
 *
 *     1.2      lands as 1.20, which is the same number
 *     1.239    is refused, because 1.24 is another number
 *     007      is refused, because it is more likely a code than a number, and its zeros would be lost
 *     abc      fails in the cast itself, with PostgreSQL's own message
 *
 * Both kinds of failure are data errors, for which worker/load/core/bisect.h finds the row. What "the same" means
 * depends on the type that is cast to, and cast.sql has a condition for each family of types. The check is left out
 * where no value can change, as when the two types are the same. */
#pragma once

#include "worker/load/core/column.h"

/* Returns SQL for the value of `from` in the type of `to`, with no check. Newly allocated. */
char *cast_expression(const Column *from, const Column *to);

/* Returns SQL for the value of `from` in the type of `to`. For a value that the cast would change, the SQL raises a
 * data error that quotes the value. Newly allocated. */
char *cast_checked(const Column *from, const Column *to);

/* Whether a JSON field goes into a json or jsonb column as the JSON value that it is, rather than by way of its text.
 * The string "[1]" then stays a string. */
bool cast_passes_as_json(const Column *from, const Column *to);

/* Whether two different values of `from` may be equal once cast_checked() has put them into the table's column `to`, as
 * the texts 1.0 and 1.00 are in a numeric column, or a and A under some collations. */
bool cast_may_merge_values(const Column *from, const Column *to);

/* Whether the types are real and double precision, or arrays of them. PostgreSQL's own cast between those gives another
 * number than one by way of text. */
bool cast_widens_real(const char *from, const char *to);
