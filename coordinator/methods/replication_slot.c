/* The methods about the replication slots of collections that follow a source's log. */
#include "coordinator/background/replication_slots.h"
#include "coordinator/methods/methods.h"
#include "coordinator/methods/replication_slot.sql.h"

/* Returns a new {slots}. `failed` is as for a SlotReviewHandler. */
static json_t *describe_slots(Services *services, const json_t *failed, GError **error)
{
    return method_wrap("slots", store_get_json(services->store, SQL_LIST_SLOTS, DB_ARGS(failed), error));
}

static json_t *list_slots(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_auto_t *none = json_array();
    return describe_slots(services, none, error);
}

/* The SlotReviewHandler of a call to review_slots(), whose context is the RpcCall. */
static void answer_review(Services *services, void *context, const Names *dropped, const json_t *failed)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *result = describe_slots(services, failed, &error);
    if (result)
        json_object_set(result, "dropped", (json_t *)dropped);
    rpc_call_finish(context, result, error);
}

static json_t *review_slots(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    SlotChoice choice = json_flag(params, "all") ? SLOTS_ALL : SLOTS_ABANDONED;
    replication_slots_review(services, choice, answer_review, call, error);
    return NULL;
}

static json_t *forget_slot(Services *services, const json_t *params, RpcCall *call, GError **error)
{
    json_t *was_known = store_get_json(services->store, "SELECT to_json(tidemark.replication_slot_give_up($1))",
                                       DB_ARGS(json_text(params, "name")), error);
    return method_wrap("forgotten", was_known);
}

/* clang-format off */
const RpcMethod REPLICATION_SLOT_METHODS[] = {
    {"replication_slot.list", "Returns `slots`, the rows of `tidemark.replication_slot_status`.",
     PARAMS(), "{}", list_slots},
    {"replication_slot.review",
     "Has workers drop the abandoned slots now. Returns `slots`, and the names of the `dropped`.",
     PARAMS({"all", SETTING_BOOLEAN, .help = "Also measure the slots that are in use."}),
     "{'all': true}", review_slots},
    {"replication_slot.forget", "Stops trying to drop an abandoned slot. Returns whether any was `forgotten`.",
     PARAMS({"name", SETTING_TEXT, .required = true, .help = "The slot's name."}),
     "{'name': 'tidemark_shop_3fa94c01b7de'}", forget_slot},
    {},
};
/* clang-format on */
