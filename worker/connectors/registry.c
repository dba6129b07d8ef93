#include "worker/connectors/registry.h"

#include "worker/connectors/files/files.h"
#include "worker/connectors/kafka/kafka.h"
#include "worker/connectors/odbc/odbc.h"
#include "worker/connectors/postgres/postgres.h"
#include "worker/connectors/rest/rest.h"
#include "worker/connectors/singer_airbyte/airbyte.h"
#include "worker/connectors/singer_airbyte/singer.h"
#include "worker/connectors/weld/weld.h"

static const Connector *const BUILT_IN[] = {
    &POSTGRES_CONNECTOR, &REST_CONNECTOR,  &WELD_CONNECTOR,   &FILES_CONNECTOR,
    &ODBC_CONNECTOR,     &KAFKA_CONNECTOR, &SINGER_CONNECTOR, &AIRBYTE_CONNECTOR,
};

static GPtrArray *connectors; /* of Connector */
static GPtrArray *specs;      /* the ConnectorSpec of each */

static void add_connector(const Connector *connector)
{
    g_ptr_array_add(connectors, (void *)connector);
    g_ptr_array_add(specs, (void *)&connector->spec);
}

/* Makes the lists, with the built-in connectors, unless that has been done. */
static void ensure_lists(void)
{
    if (connectors)
        return;

    connectors = g_ptr_array_new();
    specs = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(BUILT_IN); i++)
        add_connector(BUILT_IN[i]);
}

const GPtrArray *connector_specs(void)
{
    ensure_lists();
    return specs;
}

const Connector *connector_find(const char *name)
{
    ensure_lists();
    list_each (const Connector, connector, connectors)
        if (g_strcmp0(connector->spec.name, name) == 0)
            return connector;
    return NULL;
}

void connector_register(const Connector *connector)
{
    ensure_lists();
    add_connector(connector);
}
