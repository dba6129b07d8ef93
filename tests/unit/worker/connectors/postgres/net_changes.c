/* Which events are left, compared with a model that has an array for all identities. */
#include "worker/connectors/postgres/log/net_changes.h"

#include "tests/unit/unit.h"

static void add_event(NetChanges *net, int64_t number, EventSign sign, int identity)
{
    g_autoptr(GString) text = g_string_new_len((const char *)&identity, sizeof identity);
    if (!net_changes_add(net, number, sign, text, NULL))
        ck_abort();
}

static bool is_left(NetChanges *net, int64_t number)
{
    bool found;
    if (!net_changes_look_up(net, number, &found, NULL))
        ck_abort();
    return found;
}

static const struct {
    NetRule rule;
    const char *events;
    const char *left; /* with dots for the others */
} EXAMPLES[] = {
    {NET_BY_KEY, "+a+b-a+a-b", "......+a-b"},
    {NET_BY_KEY, "-a", "-a"},
    {NET_BY_COUNT, "+a+a-a-b-b+c-c", "+a....-b-b...."},
    {NET_BY_COUNT, "-a+a+a", "..+a.."},
};

TEST_EACH(the_events_that_are_left_follow_the_rule, EXAMPLES)
{
    int64_t count = (int64_t)strlen(row->events) / 2;
    g_autoptr(NetChanges) net = net_changes_new(row->rule, count, NET_CHANGES_ROOM);
    for (int64_t i = 0; i < count; i++)
        add_event(net, i, row->events[2 * i] == '+' ? EVENT_ADDS : EVENT_REMOVES, row->events[2 * i + 1]);
    ck_assert(net_changes_finish(net, NULL));

    GString *left = g_string_new(NULL);
    for (int64_t i = 0; i < count; i++)
        g_string_append_len(left, is_left(net, i) ? &row->events[2 * i] : "..", 2);
    assert_made(g_string_free(left, false), row->left);
}

/* With so little room, the events fill the file, take many pages, and are dealt two or three times. */
enum { NUMBERS = 80000, IDENTITIES = 20000, UNUSED = -1, SMALL_ROOM = 8 };

typedef struct {
    int identity[NUMBERS]; /* or UNUSED */
    EventSign sign[NUMBERS];
    int last_number[IDENTITIES];
    int balance[IDENTITIES];
} Model;

/* A tenth of the numbers are not used, and one identity has a fifth of the events. */
static NetChanges *add_random_events(NetRule rule, Model *model, GRand *random)
{
    NetChanges *net = net_changes_new(rule, NUMBERS, SMALL_ROOM);
    for (int number = 0; number < NUMBERS; number++) {
        model->identity[number] = UNUSED;
        if (g_rand_int_range(random, 0, 10) == 0)
            continue;

        int identity = g_rand_int_range(random, 0, 5) == 0 ? 0 : g_rand_int_range(random, 0, IDENTITIES);
        EventSign sign = g_rand_boolean(random) ? EVENT_ADDS : EVENT_REMOVES;
        add_event(net, number, sign, identity);
        model->identity[number] = identity;
        model->sign[number] = sign;
        model->last_number[identity] = number;
        model->balance[identity] += sign;
    }
    ck_assert(net_changes_finish(net, NULL));
    return net;
}

TEST_SEEDS(by_key_only_the_last_event_of_each_identity_is_left)
{
    g_autofree Model *model = g_new0(Model, 1);
    g_autoptr(NetChanges) net = add_random_events(NET_BY_KEY, model, random);

    /* A caller goes through its changes more than once. */
    int wrong_count = 0;
    for (int i = 0; i < 2 * NUMBERS; i++) {
        int number = i % NUMBERS;
        int identity = model->identity[number];
        bool is_last = identity != UNUSED && model->last_number[identity] == number;
        wrong_count += is_left(net, number) != is_last;
    }
    ck_assert_int_eq(wrong_count, 0);
}

TEST_SEEDS(by_count_the_events_that_are_left_make_up_each_balance)
{
    g_autofree Model *model = g_new0(Model, 1);
    g_autoptr(NetChanges) net = add_random_events(NET_BY_COUNT, model, random);

    int wrong_count = 0;
    for (int number = 0; number < NUMBERS; number++) {
        int identity = model->identity[number];
        if (!is_left(net, number))
            continue;
        if (identity == UNUSED || model->balance[identity] * model->sign[number] <= 0)
            wrong_count++;
        else
            model->balance[identity] -= model->sign[number];
    }

    for (int identity = 0; identity < IDENTITIES; identity++)
        wrong_count += model->balance[identity] != 0;
    ck_assert_int_eq(wrong_count, 0);
}
