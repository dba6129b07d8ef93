#include "worker/connectors/postgres/log/net_changes.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/codec.h"
#include "worker/format/bytes/lanes.h"

enum { EVENTS_PER_PARTITION = 64 * 1024, BITS_PER_BYTE = 8 };

/* An event, as it stands in a partition. */
typedef struct {
    XXH128_hash_t identity;
    int64_t signed_number; /* its number plus one, times its sign */
} Event;

/* What the events of a partition come to, for one identity. */
typedef struct {
    XXH128_hash_t identity;
    int64_t last_number;
    int64_t balance; /* the sum of the signs */
} Tally;

struct NetChanges {
    NetRule rule;
    XXH64_hash_t seed; /* random, so that nobody can choose two keys that have one hash */
    Lanes *lanes;
    GPtrArray *partitions; /* of Lane */
    GHashTable *tallies;   /* a set of Tally, for the partition that is being worked out */
    uint8_t *kept;         /* a bit for each event */
};

static unsigned hash_tally(const void *tally)
{
    return (unsigned)((const Tally *)tally)->identity.low64;
}

static gboolean tallies_are_equal(const void *a, const void *b)
{
    return XXH128_isEqual(((const Tally *)a)->identity, ((const Tally *)b)->identity);
}

NetChanges *net_changes_new(NetRule rule, int64_t event_limit)
{
    NetChanges *net = g_new(NetChanges, 1);
    *net = (NetChanges){
        .rule = rule,
        .seed = (uint64_t)g_random_int() << 32 | g_random_int(),
        .lanes = lanes_new(),
        .partitions = g_ptr_array_new(),
        .tallies = g_hash_table_new_full(hash_tally, tallies_are_equal, g_free, NULL),
        .kept = g_malloc0((size_t)(event_limit / BITS_PER_BYTE) + 1),
    };

    for (int64_t i = 0; i <= event_limit / EVENTS_PER_PARTITION; i++)
        g_ptr_array_add(net->partitions, lanes_add(net->lanes));
    return net;
}

void net_changes_free(NetChanges *net)
{
    lanes_free(net->lanes);
    g_ptr_array_unref(net->partitions);
    g_hash_table_unref(net->tallies);
    g_free(net->kept);
    g_free(net);
}

bool net_changes_add(NetChanges *net, int64_t number, EventSign sign, const GString *identity, GError **error)
{
    Event event = {
        .identity = XXH3_128bits_withSeed(identity->str, identity->len, net->seed),
        .signed_number = (number + 1) * sign,
    };
    Lane *partition = net->partitions->pdata[event.identity.high64 % net->partitions->len];
    return lane_append(partition, &event, sizeof event, "", 0, error);
}

bool net_changes_keeps(const NetChanges *net, int64_t number)
{
    return net->kept[number / BITS_PER_BYTE] >> (number % BITS_PER_BYTE) & 1;
}

static void keep_event(NetChanges *net, int64_t number)
{
    net->kept[number / BITS_PER_BYTE] |= (uint8_t)(1 << (number % BITS_PER_BYTE));
}

static int64_t event_number(const Event *event)
{
    return ABS(event->signed_number) - 1;
}

static EventSign event_sign(const Event *event)
{
    return event->signed_number > 0 ? EVENT_ADDS : EVENT_REMOVES;
}

/* Returns the tally of an event's identity, which is made if need be. */
static Tally *find_tally(NetChanges *net, const Event *event)
{
    Tally wanted = {.identity = event->identity};
    Tally *tally = g_hash_table_lookup(net->tallies, &wanted);
    if (tally)
        return tally;

    tally = g_memdup2(&wanted, sizeof wanted);
    g_hash_table_add(net->tallies, tally);
    return tally;
}

/* A LaneReader that adds events to their tallies. */
static bool count_events(void *context, const char *events, size_t size, GError **error)
{
    for (size_t offset = 0; offset < size; offset += sizeof(Event)) {
        Event event;
        memcpy(&event, events + offset, sizeof event);

        Tally *tally = find_tally(context, &event);
        tally->last_number = event_number(&event);
        tally->balance += event_sign(&event);
    }
    return true;
}

/* A LaneReader for NET_BY_COUNT, which keeps as many events of each identity as its balance says. */
static bool keep_balances(void *context, const char *events, size_t size, GError **error)
{
    for (size_t offset = 0; offset < size; offset += sizeof(Event)) {
        Event event;
        memcpy(&event, events + offset, sizeof event);

        Tally *tally = find_tally(context, &event);
        bool is_on_surplus_side = tally->balance * event_sign(&event) > 0;
        if (is_on_surplus_side) {
            tally->balance -= event_sign(&event);
            keep_event(context, event_number(&event));
        }
    }
    return true;
}

static void keep_last_event(void *tally, void *value, void *net)
{
    keep_event(net, ((const Tally *)tally)->last_number);
}

bool net_changes_finish(NetChanges *net, GError **error)
{
    list_each (const Lane, partition, net->partitions) {
        if (!lane_read(partition, count_events, net, error))
            return false;

        if (net->rule == NET_BY_KEY)
            g_hash_table_foreach(net->tallies, keep_last_event, net);
        else if (!lane_read(partition, keep_balances, net, error))
            return false;
        g_hash_table_remove_all(net->tallies);
    }
    return true;
}
