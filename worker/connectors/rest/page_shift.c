#include "worker/connectors/rest/page_shift.h"

enum { KEPT_PAGES = 8, KEPT_DIGESTS = 1000 };

static bool knows(const json_t *trail, uint64_t digest)
{
    json_each (known, json_get(trail, "digests"))
        if ((uint64_t)json_integer_value(known) == digest)
            return true;
    return false;
}

static json_t *last_step(const json_t *trail)
{
    const json_t *steps = json_get(trail, "steps");
    return json_array_get(steps, json_array_size(steps) - 1);
}

bool trail_check(const json_t *trail, Pages *pages, const json_t *position, const Page *page, Join *join,
                 GError **error)
{
    const json_t *before = last_step(trail);
    *join = JOIN_EXACT;
    if (!json_flag(position, "counted") || !before)
        return true;
    bool overlaps = json_flag(position, "overlaps");
    g_auto(Page) again = {.is_probe = true};
    if (!overlaps && !pages_fetch(pages, json_get(before, "position"), &again, error))
        return false;
    uint64_t seam = overlaps ? page->first : page_last(&again);
    if (seam != (uint64_t)json_int(before, "last"))
        *join = knows(trail, seam) || knows(trail, page->first) ? JOIN_OVERLAPS : JOIN_BROKEN;
    else if (!overlaps && again.all != (uint64_t)json_int(before, "all")) /* a shift, and another that undid it */
        *join = JOIN_BROKEN;
    return true;
}

static json_t *list_of(json_t *trail, const char *name)
{
    if (!json_get(trail, name))
        json_object_set_new(trail, name, json_array());
    return json_get(trail, name);
}

void trail_extend(json_t *trail, json_t *position, const Page *page)
{
    json_t *steps = list_of(trail, "steps");
    json_array_append_new(steps, json_pack("{sO sI sI}", "position", position, "last", (json_int_t)page_last(page),
                                           "all", (json_int_t)page->all));
    if (json_array_size(steps) > KEPT_PAGES)
        json_array_remove(steps, 0);

    json_t *digests = json_array();
    for (unsigned i = page->digests->len; i-- > 0;)
        json_array_append_new(digests, json_integer((json_int_t)g_array_index(page->digests, uint64_t, i)));
    json_each (older, json_get(trail, "digests"))
        if (json_array_size(digests) < KEPT_DIGESTS)
            json_array_append(digests, older);
    json_object_set_new(trail, "digests", digests);
}

json_t *trail_step_back(json_t *trail)
{
    json_t *steps = json_get(trail, "steps");
    json_t *position = json_get(last_step(trail), "position");
    if (!position || (json_array_size(steps) == 1 && json_int(position, "number")))
        return NULL;
    json_incref(position);
    json_array_remove(steps, json_array_size(steps) - 1);
    return position;
}
