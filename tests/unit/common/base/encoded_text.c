#include "common/base/encoded_text.h"

#include "tests/unit/unit.h"

TEST(a_text_is_found_after_it_has_been_encoded_twice)
{
    ck_assert_uint_eq(encoded_text_match("ab%2525zz&next", "ab%zz"), strlen("ab%2525zz"));
    ck_assert_uint_eq(encoded_text_match("ab%2525zz&next", "ab%25zz"), strlen("ab%2525zz"));
    ck_assert_uint_eq(encoded_text_match("ab%2Bcd&next", "ab cd"), strlen("ab%2Bcd"));
    ck_assert_uint_eq(encoded_text_match("ab%2Ccd", "ab cd"), 0);
}
