/* Respells the values of the states that were logged before ALTER TABLE gave their column another type.
 *
 * The log has a value as its type printed it, which is not always what a cast makes of it. A state that was left so
 * would differ from a version with the same value, which has been cast:
 *
 *     the column was    and is now         the log has    the cast gives
 *     char(3)           text               'a  '          'a'
 *     boolean           text               't'            'true'
 *     real              double precision   0.1            0.10000000149011612 */
#pragma once

#include "worker/load/history/state_rows.h"

/* Changes the list in place, which is right for every route, and may be repeated. */
bool state_types_respell(const StateRows *states, GError **error);
