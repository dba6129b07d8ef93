#include "common/protocol/rank.h"

#include "common/base/json.h"

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

int rank_compare(Rank a, Rank b)
{
    return compare(b.priority, a.priority) ?: compare(a.tasks, b.tasks) ?: compare(a.queued_us, b.queued_us);
}

json_t *rank_to_json(Rank rank)
{
    return json_pack("{sI sI sI}", "priority", (json_int_t)rank.priority, "tasks", (json_int_t)rank.tasks, "queued_us",
                     (json_int_t)rank.queued_us);
}

Rank rank_from_json(const json_t *json)
{
    return (Rank){json_int(json, "priority"), json_int(json, "tasks"), json_int(json, "queued_us")};
}
