#include "worker/connectors/rest/page_location.h"

PageLocation *page_location_new(void)
{
    return g_new0(PageLocation, 1);
}

PageLocation *page_location_copy(const PageLocation *location)
{
    PageLocation *copy = page_location_new();
    *copy = *location;
    copy->value = json_incref(location->value);
    copy->url = g_strdup(location->url);
    return copy;
}

void page_location_free(PageLocation *location)
{
    json_decref(location->value);
    g_free(location->url);
    g_free(location);
}

json_t *page_location_to_json(const PageLocation *location)
{
    json_t *json = json_object();
    if (location->value)
        json_object_set(json, "page", location->value);
    if (location->url)
        json_object_set_new(json, "url", json_string(location->url));

    json_object_set_new(json, "number", json_integer(location->pages_before));
    json_object_set_new(json, "before", json_integer(location->records_before));
    json_object_set_new(json, "counted", json_boolean(location->is_counted));
    json_object_set_new(json, "overlaps", json_boolean(location->overlaps));
    return json;
}

PageLocation *page_location_from_json(const json_t *json)
{
    PageLocation *location = page_location_new();
    *location = (PageLocation){
        .value = json_incref(json_get(json, "page")),
        .url = g_strdup(json_text(json, "url")),
        .pages_before = json_int(json, "number"),
        .records_before = json_int(json, "before"),
        .is_counted = json_flag(json, "counted"),
        .overlaps = json_flag(json, "overlaps"),
    };
    return location;
}
