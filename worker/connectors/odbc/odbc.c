#include "worker/connectors/odbc/odbc.h"

#include "worker/connectors/odbc/plan.h"
#include "worker/connectors/odbc/read.h"
#include "worker/connectors/odbc/session.h"
#include "worker/connectors/odbc/set.h"
#include "worker/connectors/odbc/settings.h"
#include "worker/connectors/odbc/write.h"

/* The `ping` hook: returns what the database calls itself, newly allocated. */
static char *ping(ConnectorContext *source, GError **error)
{
    g_autoptr(Odbc) odbc = odbc_open(odbc_settings_url(source->connection), error);
    if (!odbc)
        return NULL;
    return g_strdup(odbc_product(odbc));
}

const Connector ODBC_CONNECTOR = {
    .spec =
        {
            .name = "odbc",
            .help = "A table or a query in any database that has an ODBC driver.",
            .connection_settings = ODBC_CONNECTION_SETTINGS,
            .collection_settings = ODBC_COLLECTION_SETTINGS,
            .check_connection = odbc_settings_check_connection,
            .check_collection = odbc_settings_check_collection,
            .capabilities = CAN_DISCOVER | CAN_READ | CAN_BATCHES | CAN_WATERMARK | CAN_FILTER | CAN_COUNT |
                            CAN_EVALUATE | CAN_WRITE | CAN_REMOVE | CAN_REMOVE_ALL,
            .target_settings = ODBC_TARGET_SETTINGS,
        },
    .inspect = &(const InspectOps){.ping = ping, .discover = odbc_discover},
    .read = &(const ReadOps){.batches = odbc_plan, .read = odbc_read, .fold = connector_fold_watermarks},
    .set = &(const SetOps){.open = odbc_set_open, .join = odbc_set_join},
    .write = &(const WriteOps){.write = odbc_write, .remove_all = odbc_remove_all},
};
