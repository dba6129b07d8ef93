#include "common/config/schedule.h"

#include "common/base/json.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int64_t CLOCKS_GO_BACK_S = 1824944400;
    g_autofree char *text = g_strndup((const char *)data, size);
    for (const char *const *zone = SETTING_CHOICES("UTC", "Europe/Berlin"); *zone; zone++) {
        json_auto_t *schedule = json_pack("{ss ss}", "cron", text ?: "", "zone", *zone);
        int64_t tick_s;
        if (schedule && schedule_next(schedule, CLOCKS_GO_BACK_S, &tick_s, NULL))
            g_assert(tick_s > CLOCKS_GO_BACK_S);
    }
    return 0;
}
