/* Asks an API whether it has a row, and under which id and version.
 *
 * A wrong "no" creates the row a second time, and a wrong "yes" overwrites another. So an answer is not taken on trust.
 * Many APIs ignore a filter that they do not know, or search loosely, and so each record of a list is compared with the
 * row. A list that has further pages is read on, and an answer that is neither a record nor a list is an error. */
#pragma once

#include "worker/connectors/rest/row_writer.h"

typedef enum {
    PRESENCE_UNKNOWN, /* the API could not be asked about this row, or has several that match */
    PRESENCE_ABSENT,
    PRESENCE_FOUND,
} Presence;

/* What the API has for a row. It owns its texts, each of which may be NULL. */
typedef struct {
    Presence presence;
    char *problem; /* why its presence is unknown */
    char *record;  /* a JSON object */
    char *id;
    char *version;
} RemoteRow;

void remote_row_clear(RemoteRow *remote);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RemoteRow, remote_row_clear)

/* Fills in the empty `remote` by `request`, which is the target's `lookup` or its `read_back`. Fails as api_call()
 * does, or if the answer does not fit the settings. */
bool row_lookup(RowWriter *writer, const TargetRequest *request, TargetRow *row, RemoteRow *remote, GError **error);

/* Whether a row that was found has all the values of `record`, which is a JSON object. */
bool remote_row_has_values(const RemoteRow *remote, const RestTarget *target, const char *record);

/* Whether a row that was found has the values of one of OutgoingRow.earlier_records. */
bool remote_row_has_earlier_values(const RemoteRow *remote, const RestTarget *target, const OutgoingRow *outgoing);

/* Whether a row that was found shows another value than `record` has for some field. It need not show them all. */
bool remote_row_contradicts(const RemoteRow *remote, const char *record);
