-- name: mysql_pin_settings
-- Sets up a session of MySQL or MariaDB so that no default of the server's cuts a value or a result: UTF-8, UTC, strict
-- mode, and no limit on rows or time. MariaDB alone reads the first comment, and MySQL the second.
-- There is no empty string here, because until this has run it may mean NULL.
SET character_set_client = utf8mb4, character_set_connection = utf8mb4, character_set_results = utf8mb4,
    time_zone = '+00:00',
    sql_mode = CONCAT(REPLACE(@@sql_mode, 'EMPTY_STRING_IS_NULL', 'STRICT_ALL_TABLES'),
                      ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'),
    sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0,
    group_concat_max_len = 1073741824, autocommit = 1
    /*M!100300 , max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */
    /*!50708 , max_execution_time = 0 */
