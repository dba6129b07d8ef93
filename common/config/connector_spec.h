/* What can be said about a connector without running it: its settings, its checks and its capabilities.
 *
 * A coordinator validates tidemark.yaml with these alone, since it runs no connector. The hooks that do the work are in
 * worker/interface/connector.h. */
#pragma once

#include "common/config/setting.h"

/* What a connector can do, as bits. docs/connector-protocol.md explains each, by the name that capability_name() gives.
 */
typedef enum {
    CAN_DISCOVER = 1 << 0,
    CAN_READ = 1 << 1,
    CAN_BATCHES = 1 << 2,
    CAN_SINGLE_BATCH = 1 << 3,
    CAN_WATERMARK = 1 << 4,
    CAN_CHECKPOINT = 1 << 5,
    CAN_MERGE = 1 << 6,
    CAN_DELETES = 1 << 7,
    CAN_PEEK = 1 << 8,
    CAN_SUBSCRIBE = 1 << 9,
    CAN_FILTER = 1 << 10,
    CAN_ORDER = 1 << 11,
    CAN_COUNT = 1 << 12,
    CAN_EVALUATE = 1 << 13,
    CAN_WRITE = 1 << 14,
    CAN_WRITE_STREAM = 1 << 15,
    CAN_REMOVE = 1 << 16,
    CAN_REMOVE_STREAM = 1 << 17,
    CAN_REMOVE_ALL = 1 << 18,
    CAN_SCHEMA = 1 << 19,
    CAN_CREATE = 1 << 20,
    CAN_CHANGED_FIELDS = 1 << 21,
} Capability;

typedef struct {
    const char *name;
    const char *help;
    const Setting *connection_settings;
    const Setting *collection_settings;

    /* Each check judges what no single row of its table can, and touches nothing outside its arguments. It also adds to
     * the array `secrets` any that are only part of a value, such as a URL's password. Any check may be NULL. */
    bool (*check_connection)(const json_t *connection, json_t *secrets, GError **error);
    bool (*check_collection)(const json_t *collection, json_t *secrets, GError **error);

    /* Whether even trying the connection changes something that a coordinator must store, as renewing a token does. May
     * be NULL. */
    bool (*needs_coordinator)(const json_t *connection);

    /* Whether the collection reads a change log that forgets what has been read, such as a replication slot. A
     * connection can serve only one such collection. May be NULL. */
    bool (*consumes_log)(const json_t *connection, const json_t *collection);

    /* Takes the place of CAN_PEEK, for a connector that can peek only for some collections. May be NULL. */
    bool (*can_peek)(const json_t *collection);

    unsigned capabilities; /* Capability bits */

    /* For an `into` that writes to the connector. Both may be NULL. */
    const Setting *target_settings;
    bool (*check_target)(const json_t *write_settings, json_t *secrets, GError **error);

    json_t *description; /* what an installed connector said of itself; NULL for a built-in one */
} ConnectorSpec;

/* The name of a capability in descriptions and messages, and the reverse, which gives 0 for an unknown name. */
const char *capability_name(Capability capability);
Capability capability_from_name(const char *name);

/* The names of some Capability bits, in the order of the enum, as a new array. */
json_t *capabilities_list(unsigned capabilities);

bool connector_has_capability(const ConnectorSpec *spec, Capability capability);

/* Fails with ERROR_CONFIG, naming the capability, unless the connector has it. The error is about `setting`, unless
 * that is NULL. */
bool connector_require_capability(const ConnectorSpec *spec, Capability capability, const char *setting,
                                  GError **error);
