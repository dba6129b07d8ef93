/* Finds the delimiter and the header of a CSV file from its beginning, so that files as people save them need no
 * settings. Where the beginning allows two answers, the result is an error that names the setting, and not a guess.
 *
 * The delimiter is the candidate that gives the most records the same number of fields. The header is the first record
 * that fills more than half of the table's width, and the records above it are titles. For example:
 *
 *   1  Stock list
 *   2  Exported:;2024-01-31
 *   3
 *   4  id;name;price;due
 *   5  1;Nut, large;0,25;31.01.2024
 *   6  2;Bolt;1,50;01.02.2024
 *
 * With semicolons, three records have four fields. With commas, no two records agree on a number other than one. So the
 * delimiter is the semicolon, and the table is four cells wide. Line 1 fills one of them and line 2 fills two, so both
 * are titles, and the header is on line 4. */
#pragma once

#include "worker/format/csv/csv_dialect.h"
#include "worker/format/csv/csv_sample.h"
#include "worker/format/csv/csv_settings.h"
#include "worker/format/known_columns.h"

/* Sets `*dialect` to a new dialect that has no notations yet, or to NULL if the file has no record at all. The names of
 * a header are spelled as `known` has them. A doubt is a config error about the setting that would settle it. A header
 * that repeats a name is a data error, and so is a first record that cannot be parsed. */
bool csv_detect_dialect(const CsvHead *head, const CsvSettings *settings, const KnownColumns *known,
                        CsvDialect **dialect, GError **error);
