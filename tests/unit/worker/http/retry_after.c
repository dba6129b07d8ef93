#include "worker/http/retry_after.h"

#include "tests/unit/unit.h"

/* This is the Unix time 1,800,000,000. */
static const char SERVER_DATE[] = "Fri, 15 Jan 2027 08:00:00 GMT";

static const struct {
    const char *text;
    int64_t wait_ms;
} WAITS[] = {
    {"30", 30000},
    {"1.5", 1500},
    {"-4", 0},
    {"1800000030", 30000},
    {"1800000030000", 30000},
    {"2027-01-15T08:00:30Z", 30000},
    {"Fri, 15 Jan 2027 08:00:30 GMT", 30000},
    {"Fri, 15 Jan 2027 07:00:00 GMT", 0},
    {"soon", -1},
};

TEST_EACH(a_wait_is_measured_by_the_servers_clock, WAITS)
{
    ck_assert_int_eq(retry_after_parse_ms(row->text, SERVER_DATE), row->wait_ms);
}
