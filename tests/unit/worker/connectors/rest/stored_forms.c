/* A run may be retried after an upgrade, so what an earlier release stored of a batch must come through unchanged. */
#include "tests/unit/unit.h"
#include "worker/connectors/rest/listing_progress.h"
#include "worker/connectors/rest/listing_spec.h"

static const char *const SPECS[] = {
    "{}",
    "{'from': 0, 'to': 8000, 'restarts': 2, 'paging': {'sealed': 'x'}}",
    "{'from': '18446744073709551616', 'to': '18446744073709551617'}",
    "{'item': 'shop=7', 'parent': {}, 'sealed_fields': {'sealed': 'x'}, 'position': {'resume': 'a'}, 'resume': 'a'}",
    "{'folder': {'id': '7', 'path': '/a/b', 'line': ['3', '7']}}",
};

TEST_EACH(a_spec_keeps_its_stored_form, SPECS)
{
    json_auto_t *stored = json_of(*row);
    ListingSpec spec = listing_spec_from_json(stored);
    json_auto_t *again = listing_spec_to_json(&spec);
    assert_json(again, *row);
}

TEST(the_progress_of_a_listing_keeps_its_stored_form)
{
    const char *expected =
        "{'at': {'page': 6, 'number': 2, 'before': 7, 'counted': true, 'overlaps': true},"
        " 'total': 9, 'digest': -5, 'same': 1, 'empty': 2, 'landmark': 6,"
        " 'trail': {'digests': [-7, 6], 'steps': [{'last': -7, 'all': -5, 'position':"
        "   {'url': 'http://127.0.0.1/b', 'number': 1, 'before': 4, 'counted': true, 'overlaps': false}}]},"
        " 'staged': 3, 'of_staged': -4, 'resume': 'r', 'has_rows': true, 'reached': '2024-01-01', 'descends': true}";
    json_auto_t *stored = json_of(expected);
    g_autofree char *stored_text = json_format(stored);

    ListingProgress progress;
    ck_assert(listing_progress_parse(&progress, stored_text, NULL));
    g_autofree char *text = listing_progress_format(&progress);
    listing_progress_clear(&progress);

    json_auto_t *again = json_parse(text, strlen(text), NULL);
    assert_json(again, expected);
}
