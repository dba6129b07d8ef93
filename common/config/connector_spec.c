#include "common/config/connector_spec.h"

/* In the order of their bits. */
static const char *const CAPABILITY_NAMES[] = {
    "discover", "read",          "batches",    "single_batch", "watermark", "checkpoint",     "merge", "deletes",
    "peek",     "subscribe",     "filter",     "order",        "count",     "evaluate",       "write", "write_stream",
    "remove",   "remove_stream", "remove_all", "schema",       "create",    "changed_fields",
};
G_STATIC_ASSERT(1 << (G_N_ELEMENTS(CAPABILITY_NAMES) - 1) == CAN_CHANGED_FIELDS);

const char *capability_name(Capability capability)
{
    return CAPABILITY_NAMES[__builtin_ctz(capability)];
}

Capability capability_from_name(const char *name)
{
    for (size_t bit = 0; bit < G_N_ELEMENTS(CAPABILITY_NAMES); bit++)
        if (g_strcmp0(CAPABILITY_NAMES[bit], name) == 0)
            return 1 << bit;
    return 0;
}

json_t *capabilities_list(unsigned capabilities)
{
    json_t *names = json_array();
    for (size_t bit = 0; bit < G_N_ELEMENTS(CAPABILITY_NAMES); bit++)
        if (capabilities & (1U << bit))
            json_array_append_new(names, json_string(CAPABILITY_NAMES[bit]));
    return names;
}

bool connector_has_capability(const ConnectorSpec *spec, Capability capability)
{
    return (spec->capabilities & capability) != 0;
}

bool connector_require_capability(const ConnectorSpec *spec, Capability capability, const char *setting, GError **error)
{
    if (connector_has_capability(spec, capability))
        return true;

    const char *name = capability_name(capability);
    if (setting)
        return fail_setting(error, setting, "needs the capability %s, which the connector %s does not have", name,
                            spec->name);
    return fail(error, ERROR_CONFIG, "unsupported: the connector %s has no %s", spec->name, name);
}
