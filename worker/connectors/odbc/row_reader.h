/* Turns each row of an ODBC result into a line of COPY's text format, and gives it to the runner.
 *
 * Some databases hold values that their column's type should not allow, such as the date 0000-00-00, or a text among
 * integers. One such value would fail the COPY of a whole batch. So each value is checked here, and one that does not
 * fit is a "misfit": it is NULL in the line, and travels beside it in Row.misfits, to be judged at publishing. */
#pragma once

#include "worker/connectors/odbc/column.h"
#include "worker/connectors/odbc/session.h"
#include "worker/interface/connector.h"

/* A column as the plan has decided to read it. It owns its members. */
typedef struct {
    char *name;
    OdbcType type;     /* that it is read as */
    NarrowType narrow; /* that it may be staged in */
    char *sql;         /* the expression that selects it */
} SelectedColumn;

/* Returns a column with copies of `name` and `sql`, which the caller frees. */
SelectedColumn *selected_column_new(const char *name, OdbcType type, NarrowType narrow, const char *sql);
void selected_column_free(void *column);

typedef enum {
    ROW_READER_READ,   /* its rows are ones that the run reads, and go to Batch.emit */
    ROW_READER_UNREAD, /* its rows are a listing of the unread ones, and go to Batch.unread */
} RowReaderPurpose;

typedef struct OdbcRowReader OdbcRowReader;

/* Returns a reader that has no columns yet, and that the caller frees. It borrows `odbc` and `batch`. */
OdbcRowReader *odbc_row_reader_new(Odbc *odbc, Batch *batch, RowReaderPurpose purpose);
void odbc_row_reader_free(OdbcRowReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OdbcRowReader, odbc_row_reader_free)

/* Adds a column, which is borrowed, at the end of each row. If it `must_fit`, a misfit in it fails the read with
 * ERROR_EXPIRED, which makes the run read everything. */
void odbc_row_reader_add_column(OdbcRowReader *reader, const SelectedColumn *column, bool must_fit);

/* Adds an entry to each row's Row.watermarks, with the value of the column `name`, which has been added before. For a
 * `name` that is NULL, the entry is always NULL. */
void odbc_row_reader_add_watermark(OdbcRowReader *reader, const char *name);

/* Returns SQL that selects the reader's columns in their order. The reader owns it. */
const char *odbc_row_reader_select_list(const OdbcRowReader *reader);

/* Emits the row that the session has fetched. `context` is the reader, so that this can be an OdbcScan's `take_row`.
 * Where the runner takes no misfits, as in a live query, fails with ERROR_DATA for a value that would be changed. */
bool odbc_row_reader_emit(void *context, GError **error);
