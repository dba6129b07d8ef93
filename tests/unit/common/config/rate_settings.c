#include "common/config/rate_settings.h"

#include "tests/unit/unit.h"

static const struct {
    const char *rate;
    int64_t interval_us;
} RATES[] = {
    {NULL, 0},   {"20/s", 52501}, {"100 / 10s", 105001}, {"60/minute", 1050001}, {"20", -1},
    {"0/s", -1}, {"1/0", -1},     {"1/week", -1},        {"1/2/s", -1},
};

TEST_EACH(a_rate_gives_an_interval_with_a_margin, RATES)
{
    json_auto_t *connection = json_pack("{ss*}", "rate", row->rate);
    ck_assert_int_eq(rate_settings_interval_us(connection), row->interval_us);
}
