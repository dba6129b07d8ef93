#include "common/protocol/task_request.h"

#include "common/protocol/task_result.h"
#include "tests/unit/unit.h"

#define SOURCE "'source': {'name': 'shop', 'type': 'postgres', 'settings': {'url': 'u'}}"
#define SETTINGS                                                                                                       \
    "{'table': 't', 'key': ['id'], 'max_rejected': '1%', 'timeout': 1000, 'retries': 5, 'concurrency': 4, 'into': ["   \
    "{'setting': 'into', 'schema': 'public', 'table': 'orders', 'missing': 'mark', "                                   \
    "'stages': [{'setting': 'into', 'condition': 'id > 0'}]}]}"
#define RUN                                                                                                            \
    SOURCE ", 'run': 7, 'token': 9, 'secrets': ['s'], "                                                                \
           "'collection': {'name': 'orders', 'first_name': 'sales', 'settings': " SETTINGS "}"
#define STREAM "'format': 2, 'declared': [], 'derived': [], 'key': ['id']"
#define PLAN_OF(more) "{'context': {}, 'closing': 0, 'accumulator': {}, 'notices': [], " STREAM more "}"
#define PLANNED RUN ", 'load': 'stage_1', 'plan': " PLAN_OF(", 'is_table': true, 'width': 3")
#define OUTCOME                                                                                                        \
    "'results': [{'batch': 1, 'attempt': 2, 'rows': 3, 'first': 1, 'group': 0, 'discarded': true}], "                  \
    "'merged': {'flags': {'more': true}, 'unread': 4}, 'positions': {'a': {}}"

static const char *const REQUESTS[] = {
    "{'kind': 'describe'}",
    "{'kind': 'check', " SOURCE "}",
    "{'kind': 'sweep', " SOURCE ", 'installation': 'i', 'token': 3, 'keep': []}",
    "{'kind': 'settle', " RUN ", 'range': {'from': '1', 'replay': true}, 'allow_shrink': true}",
    "{'kind': 'plan', " RUN ", 'base': {}, 'tables': [{'depth': 'list', 'follows_deletes': true}]}",
    "{'kind': 'read', " PLANNED ", 'batch': 1, 'attempt': 2, 'failures': 1, 'spec': null}",
    "{'kind': 'merge', " PLANNED ", 'states': [{}]}",
    "{'kind': 'publish', " PLANNED ", " OUTCOME "}",
    "{'kind': 'compare', " PLANNED ", " OUTCOME ", 'verification': {'pass': 'recent', 'rows': 0, 'limit': 5}}",
    "{'kind': 'write', " PLANNED ", 'batch': 3}",
    "{'kind': 'preview', " RUN ", 'limit': 10}",
    "{'kind': 'subscribe', " RUN ", 'verb': 'renew', 'last': {'subscription': 1}}",
    "{'kind': 'query', " RUN ", 'params': {}, 'stream': 'x'}",
    "{'kind': 'write_live', " RUN ", 'verb': 'remove', 'payload': '{}', 'id': 'a'}",
};

TEST_EACH(a_request_is_encoded_as_it_was_decoded, REQUESTS)
{
    json_auto_t *json = json_of(*row);
    g_autoptr(GError) error = NULL;
    g_autoptr(TaskRequest) request = task_request_from_json(json, &error);
    assert_no_error(error);

    json_auto_t *encoded = task_request_to_json(request);
    assert_json(encoded, *row);
}

TEST(settings_are_decoded_into_fields)
{
    json_auto_t *json = json_of("{'kind': 'settle', 'task': '12', " RUN "}");
    g_autoptr(TaskRequest) request = task_request_from_json(json, NULL);
    const Collection *collection = request->run->collection;
    const Route *route = collection->routes->pdata[0];

    ck_assert_int_eq(request->number, 12);
    ck_assert_int_eq(collection->timeout_ms, 1000);
    ck_assert_int_eq(collection_max_rejected(collection, 250), 2);
    ck_assert_int_eq(route->mode, MODE_DEFAULT);
    ck_assert_int_eq(route->missing, MISSING_MARK);
    ck_assert(route_may_skip_rows(route));
}

static const struct {
    const char *request, *message;
} MISTAKES[] = {
    {"[]", "a task request is not a JSON object"},
    {"{}", "a task request lacks its member \"kind\""},
    {"{'kind': 'dance'}", "the member \"kind\" of a task request is not one of its known names"},
    {"{'kind': 'check'}", "a task request lacks its member \"source\""},
    {"{'kind': 'check', 'source': {'name': 'shop'}}", "a connection lacks its member \"type\""},
    {"{'kind': 'settle', " RUN ", 'allow_shrink': 1}",
     "the member \"allow_shrink\" of a run's context is not true or false"},
    {"{'kind': 'read', " RUN ", 'batch': 1, 'attempt': 1, 'spec': 1}", "a task request lacks its member \"plan\""},
    {"{'kind': 'read', " PLANNED ", 'batch': '1'}", "the member \"batch\" of an attempt at a batch is not an integer"},
    {"{'kind': 'sweep', " SOURCE ", 'keep': [1]}", "the member \"keep\" of a task request is not an array of strings"},
};

TEST_EACH(a_missing_or_mistyped_member_is_named, MISTAKES)
{
    json_auto_t *json = json_of(row->request);
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(task_request_from_json(json, &error));
    assert_error(error, ERROR_PERMANENT, row->message);
}

#define COUNTS                                                                                                         \
    "{'tables': [{'table': 'public.t', 'added': 0, 'written': 1, 'unchanged': 2, 'skipped': 0, 'superseded': 0, "      \
    "'rejected': 0, 'deleted': 3}], 'notices': [], 'deletes': 'every_run', 'again': true}"

static const struct {
    const Codec *codec;
    const char *json;
} RESULTS[] = {
    {&RECEIPT_CODEC, "{}"},
    {&RECEIPT_CODEC, "{'load': 'stage_1', 'counts': " COUNTS ", 'intact': true, 'tables': [{'depth': 'count'}]}"},
    {&PUBLISH_RESULT_CODEC, COUNTS},
    {&PLAN_RESULT_CODEC, "{'load': 'stage_1', 'batches': [], 'members': [{'name': 't', 'table': 'public.t'}], "
                         "'plan': " PLAN_OF(", 'more_streams': [{'stream': 'lines', " STREAM "}]") "}"},
    {&READ_RESULT_CODEC, "{'rows': 0, 'added': [], 'remainder': 5, 'accumulator': {'items': {'a': {'repairs': 1}}}}"},
    {&PREPARE_RESULT_CODEC, "{'batches': [1, 2]}"},
    {&PEEK_RESULT_CODEC, "{'mark': '', 'wait_ms': 0}"},
};

TEST_EACH(a_result_is_encoded_as_it_was_decoded, RESULTS)
{
    json_auto_t *json = json_of(row->json);
    g_autoptr(GError) error = NULL;
    void *result = codec_decode(row->codec, json, &error);
    assert_no_error(error);

    json_auto_t *encoded = codec_encode(row->codec, result);
    assert_json(encoded, row->json);
    codec_free(row->codec, result);
}
