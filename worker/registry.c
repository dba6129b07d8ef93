#include "worker/registry.h"

#include "worker/files/files.h"
#include "worker/kafka/kafka.h"
#include "worker/odbc/odbc.h"
#include "worker/postgres/postgres.h"
#include "worker/rest/rest.h"
#include "worker/tap/airbyte.h"
#include "worker/tap/singer.h"
#include "worker/weld/weld.h"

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
