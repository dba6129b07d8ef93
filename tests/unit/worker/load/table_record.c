#include "worker/load/table/table_record.h"

#include "tests/unit/unit.h"

TEST(a_collection_that_has_not_written_the_table_has_an_empty_record)
{
    TableRecord record;
    ck_assert(table_record_read(&record, NULL, NULL));

    ck_assert(!record.exists);
    ck_assert(!record.loaded);
    assert_json(record.made, "{}");
    ck_assert_int_eq(record.table_rows, ROWS_UNKNOWN);
    table_record_clear(&record);
}

TEST(a_count_that_is_null_is_unknown_and_one_that_is_0_is_not)
{
    json_auto_t *row = json_of("{'created': true, 'left_rows': false, 'lost_rows': false, 'columns': {'id': 'bigint'},"
                               " 'fields': [], 'loaded': ['id'], 'standing': null, 'column_ids': null,"
                               " 'next_read': null, 'source_rows': null, 'table_rows': 0}");
    TableRecord record;
    ck_assert(table_record_read(&record, row, NULL));

    ck_assert(record.exists);
    ck_assert_int_eq(record.source_rows, ROWS_UNKNOWN);
    ck_assert_int_eq(record.table_rows, 0);
    ck_assert_int_eq(record.standing, STANDING_UNKNOWN);
    ck_assert_int_eq(record.next_read, READ_COUNT);
    assert_json(record.column_ids, "{}");
    table_record_clear(&record);
}
