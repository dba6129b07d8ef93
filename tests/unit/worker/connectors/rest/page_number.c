#include "worker/connectors/rest/page_number.h"

#include "tests/unit/unit.h"

#define ITEMS "http://127.0.0.1/items"

static const struct {
    const char *location;
    bool is_counted;
} LOCATIONS[] = {
    /* The page's number, from 0 or from 1, and the offset, give or take one. */
    {"{'page': 1}", false},
    {"{'page': 2}", true},
    {"{'page': '3'}", true},
    {"{'page': 4}", false},
    {"{'page': 18}", false},
    {"{'page': 19}", true},
    {"{'page': 'o:20'}", true},
    {"{'page': 21}", true},
    {"{'page': 22}", false},
    {"{'page': 'cus_9a20fk'}", false},

    /* Base64 of "arrayconnection:19", of "arrayconnection:77", of "o:20" unpadded, and of "?>?>?>:20" for a URL. */
    {"{'page': 'YXJyYXljb25uZWN0aW9uOjE5'}", true},
    {"{'page': 'YXJyYXljb25uZWN0aW9uOjc3'}", false},
    {"{'page': 'bzoyMA'}", true},
    {"{'page': 'Pz4_Pj8-OjIw'}", true},

    /* A count in a link's path or in one of its values. */
    {"{'url': '" ITEMS "/page/3'}", true},
    {"{'url': '" ITEMS "?cursor=20'}", true},
    {"{'url': '" ITEMS "?after=YXJyYXljb25uZWN0aW9uOjE5'}", true},
    {"{'url': '" ITEMS "?after=bzoyMA%3D%3D'}", true},
    {"{'url': '" ITEMS "?cursor=x140'}", false},
    /* The link before had limit=20 too. */
    {"{'url': '" ITEMS "?limit=20&cursor=x'}", false},

    /* A parameter that is a count by its name. */
    {"{'url': '" ITEMS "?page=500'}", true},
    {"{'url': '" ITEMS "?pageNo=500'}", true},
    {"{'url': '" ITEMS "?page[offset]=500'}", true},
    {"{'url': '" ITEMS "?page%5Bnumber%5D=500'}", true},
    {"{'url': '" ITEMS "?$skip=500'}", true},
    {"{'url': '" ITEMS "?startAt=500'}", true},
    {"{'url': '" ITEMS "?page_size=500'}", false},
    {"{'url': '" ITEMS "?from=1704067200'}", false},
};

TEST_EACH(a_count_is_told_from_a_cursor_after_two_pages_with_twenty_records, LOCATIONS)
{
    json_auto_t *json = json_of(row->location);
    g_autoptr(PageLocation) next = page_location_from_json(json);
    next->pages_before = 2;
    next->records_before = 20;
    ck_assert_int_eq(page_number_is_hidden_in(next, ITEMS "?limit=20"), row->is_counted);
}
