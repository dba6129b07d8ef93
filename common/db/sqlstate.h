/* The SQLSTATEs that code tests with error_has_sqlstate(). All but the last have PostgreSQL's own names, from the
 * appendix "PostgreSQL Error Codes" of its manual. */
#pragma once

#define SQLSTATE_FEATURE_NOT_SUPPORTED "0A000"
#define SQLSTATE_NOT_NULL_VIOLATION "23502"
#define SQLSTATE_CHECK_VIOLATION "23514"
#define SQLSTATE_READ_ONLY_SQL_TRANSACTION "25006"
#define SQLSTATE_INVALID_SCHEMA_NAME "3F000"
#define SQLSTATE_SERIALIZATION_FAILURE "40001"
#define SQLSTATE_INSUFFICIENT_PRIVILEGE "42501"
#define SQLSTATE_SYNTAX_ERROR "42601"
#define SQLSTATE_UNDEFINED_COLUMN "42703"
#define SQLSTATE_UNDEFINED_OBJECT "42704"
#define SQLSTATE_GROUPING_ERROR "42803"
#define SQLSTATE_UNDEFINED_FUNCTION "42883"
#define SQLSTATE_UNDEFINED_TABLE "42P01"
#define SQLSTATE_WINDOWING_ERROR "42P20"

/* Raised by tidemark_load.refuse(), whose message says which column is at fault. */
#define SQLSTATE_ROW_REFUSED "TM005"
