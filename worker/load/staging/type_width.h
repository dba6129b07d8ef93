/* Chooses between the narrow and the wide type of each column, for a stream with Stream.has_narrow_types.
 *
 * A new column gets the narrow type, such as integer or varchar(20), and follows the source from then on. The wide one,
 * such as bigint or text, is kept wherever the narrow one would cost something:
 *
 *   the table has the column in the wide type   narrowing it would write the table anew, for no gain
 *   a route has expressions                     an integer may overflow in one that a bigint serves
 *   `columns` gives the column a type           that type is cast from the source's own spelling
 *   other collections write the table           its types could not follow a source that widens
 *   the rows are written back                   no table is made */
#pragma once

#include "worker/load/core/target_session.h"

/* Leaves each column of the run's first stream with one type. Call it before staging is made. */
bool type_width_choose(const TargetSession *session, GError **error);
