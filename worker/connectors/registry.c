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

static GPtrArray *registry(void)
{
    static GPtrArray *connectors;
    if (!connectors) {
        connectors = g_ptr_array_new();
        for (size_t i = 0; i < G_N_ELEMENTS(BUILT_IN); i++)
            g_ptr_array_add(connectors, (void *)BUILT_IN[i]);
    }
    return connectors;
}

const GPtrArray *connector_specs(void)
{
    return registry();
}

const Connector *connector_find(const char *name)
{
    for (unsigned i = 0; i < registry()->len; i++) {
        const Connector *connector = registry()->pdata[i];
        if (g_strcmp0(connector->spec.name, name) == 0)
            return connector;
    }
    return NULL;
}

void connector_register(const Connector *connector)
{
    g_ptr_array_add(registry(), (void *)connector);
}
