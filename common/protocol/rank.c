#include "common/protocol/rank.h"

#include "common/base/json.h"

/* Returns -1 if `a` is the smaller, 1 if it is the greater, and 0 if they are equal. */
static int compare_numbers(int64_t a, int64_t b)
{
    if (a < b)
        return -1;
    if (a > b)
        return 1;
    return 0;
}

int rank_compare(Rank a, Rank b)
{
    /* The higher priority goes first, so these two are compared the other way round. */
    if (a.priority != b.priority)
        return compare_numbers(b.priority, a.priority);
    if (a.tasks != b.tasks)
        return compare_numbers(a.tasks, b.tasks);
    return compare_numbers(a.queued_us, b.queued_us);
}

json_t *rank_to_json(Rank rank)
{
    return json_pack("{sI sI sI}", "priority", (json_int_t)rank.priority, "tasks", (json_int_t)rank.tasks, "queued_us",
                     (json_int_t)rank.queued_us);
}

Rank rank_from_json(const json_t *json)
{
    return (Rank){
        .priority = json_int(json, "priority"),
        .tasks = json_int(json, "tasks"),
        .queued_us = json_int(json, "queued_us"),
    };
}
