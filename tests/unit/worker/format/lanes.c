/* Records that arrive mixed, and are read back lane by lane. */
#include "worker/format/bytes/lanes.h"

#include "tests/unit/unit.h"

/* A LaneReader that appends to a GString. A record of these tests ends in a newline, and has no other. */
static bool gather_records(void *context, const char *records, size_t size, GError **error)
{
    ck_assert(size == 0 || records[size - 1] == '\n');
    g_string_append_len(context, records, (gssize)size);
    return true;
}

static void assert_lane(const Lane *lane, const GString *expected)
{
    g_autoptr(GString) records = g_string_new(NULL);
    ck_assert(lane_read(lane, gather_records, records, NULL));
    ck_assert(g_string_equal(records, expected));
}

TEST_SEEDS(each_lane_gives_its_own_records_whole_and_in_order)
{
    enum { LANE_COUNT = 40, RECORD_COUNT = 6000 };
    g_autoptr(Lanes) lanes = lanes_new();
    Lane *lane[LANE_COUNT];
    GString *expected[LANE_COUNT];
    for (int i = 0; i < LANE_COUNT; i++) {
        lane[i] = lanes_add(lanes);
        expected[i] = g_string_new(NULL);
    }

    /* The first lane fills its own buffer, the last stays empty, and some records are larger than any buffer. */
    for (int number = 1; number <= RECORD_COUNT; number++) {
        int i = g_rand_boolean(random) ? 0 : g_rand_int_range(random, 1, LANE_COUNT - 1);
        size_t size = number % 2500 == 0 ? 1500000 : (size_t)g_rand_int_range(random, 0, 2000);
        g_autofree char *head = g_strnfill(size, (char)('a' + number % 26));
        g_autofree char *body = g_strdup_printf("%d\n", number);
        ck_assert(lane_append(lane[i], head, size, body, strlen(body), NULL));
        g_string_append_len(expected[i], head, (gssize)size);
        g_string_append(expected[i], body);

        if (number % 1000 == 0)
            assert_lane(lane[i], expected[i]);
    }

    for (int i = 0; i < LANE_COUNT; i++) {
        assert_lane(lane[i], expected[i]);
        g_string_free(expected[i], true);
    }
}

TEST(a_lane_that_has_been_read_can_grow_and_be_read_again)
{
    g_autoptr(Lanes) lanes = lanes_new();
    Lane *lane = lanes_add(lanes);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int letter = 'a'; letter <= 'c'; letter++) {
        g_autofree char *head = g_strnfill(200000, (char)letter);
        ck_assert(lane_append(lane, head, strlen(head), "\n", 1, NULL));
        g_string_append_printf(expected, "%s\n", head);
        assert_lane(lane, expected);
    }
}

static bool refuse_records(void *context, const char *records, size_t size, GError **error)
{
    return fail(error, ERROR_DATA, "refused");
}

TEST(a_reader_that_fails_ends_the_read)
{
    g_autoptr(Lanes) lanes = lanes_new();
    Lane *lane = lanes_add(lanes);
    g_autofree char *record = g_strnfill(200000, 'a');
    ck_assert(lane_append(lane, record, strlen(record), "", 0, NULL));

    g_autoptr(GError) error = NULL;
    ck_assert(!lane_read(lane, refuse_records, NULL, &error));
    assert_error(error, ERROR_DATA, "refused");
}
