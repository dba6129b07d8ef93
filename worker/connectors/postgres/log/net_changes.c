#include "worker/connectors/postgres/log/net_changes.h"

#include <string.h>
#include <xxhash.h>

#include "common/base/codec.h"
#include "worker/format/bytes/lanes.h"

enum {
    PARTITION_BITS = 6, /* of the hash, that one dealing uses */
    MAX_PARTITIONS = 1 << PARTITION_BITS,
    PAGE_BYTES_PER_ROOM = 32,
    BITS_PER_BYTE = 8,
};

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

/* The partitions into which some events have been dealt. */
typedef struct {
    Lanes *lanes;
    Lane *partitions[MAX_PARTITIONS];
    size_t count;
    int shift; /* how many bits of the hash earlier dealings have used */
} Dealing;

struct NetChanges {
    NetRule rule;
    XXH64_hash_t seed; /* random, so that nobody can choose two keys that have one hash */
    Dealing dealing;

    /* For the partition that is being worked out. */
    Tally *tallies;
    size_t room; /* in `tallies` */
    size_t tally_count;
    GHashTable *by_identity; /* a set of those tallies */
    bool has_overflowed;     /* the partition has more identities than there is room for */

    /* The events that are left. */
    int64_t events_per_page;
    Lanes *page_lanes;
    GPtrArray *pages; /* of Lane, each with the int64_t numbers of its events that are left, in no order */
    int64_t open_page;
    uint8_t *open_bits; /* one for each event of that page */
};

static Dealing dealing_make(size_t count, int shift)
{
    Dealing dealing = {.lanes = lanes_new(), .count = count, .shift = shift};
    for (size_t i = 0; i < count; i++)
        dealing.partitions[i] = lanes_add(dealing.lanes);
    return dealing;
}

static void dealing_clear(Dealing *dealing)
{
    g_clear_pointer(&dealing->lanes, lanes_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dealing, dealing_clear)

static bool deal_event(const Dealing *dealing, const Event *event, GError **error)
{
    Lane *partition = dealing->partitions[(event->identity.high64 >> dealing->shift) % dealing->count];
    return lane_append(partition, event, sizeof *event, "", 0, error);
}

/* A LaneReader that deals events into the partitions of a Dealing. */
static bool deal_events(void *context, const char *events, size_t size, GError **error)
{
    for (size_t offset = 0; offset < size; offset += sizeof(Event)) {
        Event event;
        memcpy(&event, events + offset, sizeof event);
        if (!deal_event(context, &event, error))
            return false;
    }
    return true;
}

static unsigned hash_tally(const void *tally)
{
    return (unsigned)((const Tally *)tally)->identity.low64;
}

static gboolean tallies_are_equal(const void *a, const void *b)
{
    return XXH128_isEqual(((const Tally *)a)->identity, ((const Tally *)b)->identity);
}

NetChanges *net_changes_new(NetRule rule, int64_t event_limit, size_t room)
{
    /* Partitions come out uneven, so they are planned to fill half of the room. */
    size_t partition_count = MIN(2 * (size_t)event_limit / room + 1, MAX_PARTITIONS);
    size_t page_bytes = MIN((size_t)event_limit / BITS_PER_BYTE + 1, room * PAGE_BYTES_PER_ROOM);
    room = MIN(room, (size_t)event_limit);

    NetChanges *net = g_new(NetChanges, 1);
    *net = (NetChanges){
        .rule = rule,
        .seed = (uint64_t)g_random_int() << 32 | g_random_int(),
        .dealing = dealing_make(partition_count, 0),
        .tallies = g_new(Tally, room),
        .room = room,
        .by_identity = g_hash_table_new(hash_tally, tallies_are_equal),
        .events_per_page = (int64_t)page_bytes * BITS_PER_BYTE,
        .page_lanes = lanes_new(),
        .pages = g_ptr_array_new(),
        .open_page = -1,
        .open_bits = g_malloc(page_bytes),
    };

    for (int64_t first = 0; first < event_limit; first += net->events_per_page)
        g_ptr_array_add(net->pages, lanes_add(net->page_lanes));
    return net;
}

void net_changes_free(NetChanges *net)
{
    dealing_clear(&net->dealing);
    g_free(net->tallies);
    g_hash_table_unref(net->by_identity);
    lanes_free(net->page_lanes);
    g_ptr_array_unref(net->pages);
    g_free(net->open_bits);
    g_free(net);
}

bool net_changes_add(NetChanges *net, int64_t number, EventSign sign, const GString *identity, GError **error)
{
    Event event = {
        .identity = XXH3_128bits_withSeed(identity->str, identity->len, net->seed),
        .signed_number = (number + 1) * sign,
    };
    return deal_event(&net->dealing, &event, error);
}

static bool keep_event(NetChanges *net, int64_t number, GError **error)
{
    return lane_append(net->pages->pdata[number / net->events_per_page], &number, sizeof number, "", 0, error);
}

static int64_t event_number(const Event *event)
{
    return ABS(event->signed_number) - 1;
}

static EventSign event_sign(const Event *event)
{
    return event->signed_number > 0 ? EVENT_ADDS : EVENT_REMOVES;
}

/* Returns the tally of an event's identity, which is made if need be. Returns NULL if there is no room for that. */
static Tally *find_tally(NetChanges *net, const Event *event)
{
    Tally wanted = {.identity = event->identity};
    Tally *tally = g_hash_table_lookup(net->by_identity, &wanted);
    if (tally || net->tally_count == net->room)
        return tally;

    tally = &net->tallies[net->tally_count++];
    *tally = wanted;
    g_hash_table_add(net->by_identity, tally);
    return tally;
}

/* A LaneReader that adds events to their tallies, until there is no room. */
static bool count_events(void *context, const char *events, size_t size, GError **error)
{
    NetChanges *net = context;
    for (size_t offset = 0; offset < size && !net->has_overflowed; offset += sizeof(Event)) {
        Event event;
        memcpy(&event, events + offset, sizeof event);

        Tally *tally = find_tally(net, &event);
        if (!tally) {
            net->has_overflowed = true;
            break;
        }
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
        if (!is_on_surplus_side)
            continue;

        tally->balance -= event_sign(&event);
        if (!keep_event(context, event_number(&event), error))
            return false;
    }
    return true;
}

/* Keeps those events of a partition that are left, once all of them have been counted. */
static bool keep_net_events(NetChanges *net, const Lane *partition, GError **error)
{
    if (net->rule == NET_BY_COUNT)
        return lane_read(partition, keep_balances, net, error);

    for (size_t i = 0; i < net->tally_count; i++)
        if (!keep_event(net, net->tallies[i].last_number, error))
            return false;
    return true;
}

/* Finds what is left of the events in each partition. */
static bool work_out(NetChanges *net, const Dealing *dealing, GError **error)
{
    for (size_t i = 0; i < dealing->count; i++) {
        const Lane *partition = dealing->partitions[i];
        g_hash_table_remove_all(net->by_identity);
        net->tally_count = 0;
        net->has_overflowed = false;
        if (!lane_read(partition, count_events, net, error))
            return false;

        if (!net->has_overflowed) {
            if (!keep_net_events(net, partition, error))
                return false;
            continue;
        }

        g_auto(Dealing) finer = dealing_make(MAX_PARTITIONS, dealing->shift + PARTITION_BITS);
        if (!lane_read(partition, deal_events, &finer, error))
            return false;
        if (!work_out(net, &finer, error))
            return false;
    }
    return true;
}

bool net_changes_finish(NetChanges *net, GError **error)
{
    if (!work_out(net, &net->dealing, error))
        return false;

    dealing_clear(&net->dealing);
    return true;
}

/* A LaneReader that sets the bits of the open page. */
static bool set_bits(void *context, const char *numbers, size_t size, GError **error)
{
    NetChanges *net = context;
    for (size_t offset = 0; offset < size; offset += sizeof(int64_t)) {
        int64_t number;
        memcpy(&number, numbers + offset, sizeof number);

        int64_t bit = number % net->events_per_page;
        net->open_bits[bit / BITS_PER_BYTE] |= (uint8_t)(1 << (bit % BITS_PER_BYTE));
    }
    return true;
}

bool net_changes_look_up(NetChanges *net, int64_t number, bool *is_left, GError **error)
{
    int64_t page = number / net->events_per_page;
    if (page != net->open_page) {
        memset(net->open_bits, 0, (size_t)net->events_per_page / BITS_PER_BYTE);
        if (!lane_read(net->pages->pdata[page], set_bits, net, error))
            return false;
        net->open_page = page;
    }

    int64_t bit = number % net->events_per_page;
    *is_left = net->open_bits[bit / BITS_PER_BYTE] >> (bit % BITS_PER_BYTE) & 1;
    return true;
}
