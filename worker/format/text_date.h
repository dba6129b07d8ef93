/* Reads dates and times as people and spreadsheets write them, such as "31.01.2024" or "Jan 31, 2024 5:30 PM", and
 * spells them so that PostgreSQL cannot misread them. text_value.h is the way in for a cell of any type. */
#pragma once

#include <glib.h>

#include "worker/interface/json_kind.h"

/* PostgreSQL keeps microseconds. A time with more digits would be rounded, so it counts as text. */
enum { TEXT_DATE_MAX_FRACTION_DIGITS = 6 };

/* Which comes first in a date such as 01/02/2024. */
typedef enum {
    DATE_ORDER_EVIDENT, /* the date itself shows it, by a leading year or by the name of a month */
    DATE_ORDER_DAY_FIRST,
    DATE_ORDER_MONTH_FIRST,
} DateOrder;

/* Reads `text`, which has no spaces around it, as a date in `order` or in an evident order. Returns KIND_DATE,
 * KIND_TIME if a time of day follows, or KIND_INSTANT if a zone follows that, and puts the value in `plain` as
 * "2024-01-31 17:30:00+02:00". Returns KIND_STRING for any other text, and what `plain` then holds means nothing. */
JsonKind text_date_convert(const char *text, DateOrder order, GString *plain);
