#include "worker/connectors/rest/listing_spec.h"

/* A window's edge is stored as an integer for a time, as a string for a counter, and not at all if it is open. */
static WindowEdge edge_from_json(const json_t *json)
{
    if (json_is_integer(json))
        return (WindowEdge){.kind = WINDOW_EDGE_TIME, .time_ms = json_integer_value(json)};
    if (json_is_string(json))
        return (WindowEdge){.kind = WINDOW_EDGE_COUNTER, .counter = json_string_value(json)};
    return (WindowEdge){.kind = WINDOW_EDGE_OPEN};
}

ListingSpec listing_spec_from_json(const json_t *json)
{
    const json_t *folder = json_get(json, "folder");
    return (ListingSpec){
        .item_name = json_text(json, "item"),
        .plain_fields = json_get(json, "parent"),
        .sealed_fields = json_get(json, "sealed_fields"),
        .item_checkpoint = json_get(json, "position"),
        .from = edge_from_json(json_get(json, "from")),
        .to = edge_from_json(json_get(json, "to")),
        .resume = json_get(json, "resume"),
        .folder.id_json = json_text(folder, "id"),
        .folder.path = json_text(folder, "path"),
        .folder.ancestry = json_get(folder, "line"),
        .restarts = json_int(json, "restarts"),
        .progress = json_get(json, "paging"),
    };
}

static void set_unless_null(json_t *object, const char *key, json_t *value)
{
    if (value)
        json_object_set(object, key, value);
}

static void set_edge_unless_open(json_t *object, const char *key, const WindowEdge *edge)
{
    if (edge->kind == WINDOW_EDGE_TIME)
        json_object_set_new(object, key, json_integer(edge->time_ms));
    else if (edge->kind == WINDOW_EDGE_COUNTER)
        json_object_set_new(object, key, json_string(edge->counter));
}

static json_t *folder_to_json(const TreeFolder *folder)
{
    json_t *json = json_object();
    json_object_set_new(json, "id", json_string(folder->id_json));
    json_object_set_new(json, "path", json_string(folder->path));
    json_object_set(json, "line", folder->ancestry);
    return json;
}

json_t *listing_spec_to_json(const ListingSpec *spec)
{
    json_t *json = json_object();
    if (spec->item_name)
        json_object_set_new(json, "item", json_string(spec->item_name));
    set_unless_null(json, "parent", spec->plain_fields);
    set_unless_null(json, "sealed_fields", spec->sealed_fields);
    set_unless_null(json, "position", spec->item_checkpoint);

    set_edge_unless_open(json, "from", &spec->from);
    set_edge_unless_open(json, "to", &spec->to);
    set_unless_null(json, "resume", spec->resume);
    if (spec->folder.id_json)
        json_object_set_new(json, "folder", folder_to_json(&spec->folder));

    if (spec->restarts > 0)
        json_object_set_new(json, "restarts", json_integer(spec->restarts));
    set_unless_null(json, "paging", spec->progress);
    return json;
}
