/* Drops and masks the columns of typed rows, in either of COPY's formats. It is a part of field_filter.h.
 *
 * Only the masked fields are decoded. The others are copied byte for byte. */
#pragma once

#include "worker/format/mask/masker.h"
#include "worker/interface/row.h"

typedef struct ColumnFilter ColumnFilter;

/* Each returns a new filter, which borrows its arguments. The first is for the rows of `stream` as the connector gives
 * them. The second is for rows that have only the named `columns` of it, in `format`, as unread rows do. */
ColumnFilter *column_filter_new(const Collection *collection, const Stream *stream);
ColumnFilter *column_filter_new_for_columns(const Collection *collection, const Stream *stream, const Names *columns,
                                            RowFormat format);

void column_filter_free(ColumnFilter *filter);

/* Replaces the row's data and misfits with filtered ones, which are good until the next call. */
void column_filter_apply(ColumnFilter *filter, Row *row);
