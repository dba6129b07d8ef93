/* The columns in which JSON rows are staged.
 *
 * Staging them as jsonb and taking that apart again costs several times a COPY. So the first batch that has rows
 * gives staging a typed column for each field in its sample. That happens once, before any COPY is open. A row that
 * does not fit those columns is staged whole in STAGING_RECORD, so the guess decides only how fast a load is. */
#pragma once

#include "worker/interface/connector.h"
#include "worker/load/core/target_session.h"

typedef struct Layout Layout;

/* The layout of the load's staging table, made from an array of Rows if there is none yet. */
Layout *layout_get_or_create(const Staging *staging, const GArray *sample, GError **error);
void layout_free(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

/* Its columns, quoted, as a list for COPY. */
const char *layout_columns(const Layout *layout);
/* Appends the fields of a line in COPY's text format, and says whether the row fitted. */
bool layout_append_row(Layout *layout, const Row *row, GString *line);
