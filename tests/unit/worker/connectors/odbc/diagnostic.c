#include "worker/connectors/odbc/diagnostic.h"

#include "tests/unit/unit.h"

/* What the drivers of SQLite, MariaDB and PostgreSQL really report. */
static const struct {
    Dialect dialect;
    const char *sqlstate;
    int number;
    ErrorClass class;
} FAILURES[] = {
    {DIALECT_UNKNOWN, "IM002", 0, ERROR_PERMANENT},    /* no such DSN */
    {DIALECT_UNKNOWN, "HY000", 14, ERROR_TRANSIENT},   /* SQLite's file is missing */
    {DIALECT_UNKNOWN, "HY000", 2002, ERROR_TRANSIENT}, /* MariaDB is down */
    {DIALECT_UNKNOWN, "HY000", 1040, ERROR_TRANSIENT}, /* MariaDB has too many connections */
    {DIALECT_UNKNOWN, "HY000", 2026, ERROR_PERMANENT}, /* MariaDB has no TLS */
    {DIALECT_UNKNOWN, "42000", 1049, ERROR_PERMANENT}, /* MariaDB has no such database */
    {DIALECT_UNKNOWN, "08001", 101, ERROR_TRANSIENT},  /* PostgreSQL is down */

    {DIALECT_SQLITE, "HY000", 1, ERROR_PERMANENT},  /* no such table */
    {DIALECT_SQLITE, "HY000", 5, ERROR_TRANSIENT},  /* the database is locked */
    {DIALECT_SQLITE, "HY000", 19, ERROR_DATA},      /* a constraint */
    {DIALECT_SQLITE, "HY000", 20, ERROR_DATA},      /* text for a rowid */
    {DIALECT_SQLITE, "HY000", 26, ERROR_PERMANENT}, /* the file is no database */

    {DIALECT_MYSQL, "23000", 4025, ERROR_DATA},      /* a CHECK constraint */
    {DIALECT_MYSQL, "22001", 1406, ERROR_DATA},      /* a text is too long */
    {DIALECT_MYSQL, "01000", 1265, ERROR_DATA},      /* no such value of an ENUM */
    {DIALECT_MYSQL, "HY000", 1364, ERROR_PERMANENT}, /* a column has no default */
    {DIALECT_MYSQL, "HY000", 1205, ERROR_TRANSIENT}, /* a lock wait timed out */
    {DIALECT_MYSQL, "08S01", 2006, ERROR_TRANSIENT}, /* the server has gone away */
    {DIALECT_MYSQL, "42S02", 1146, ERROR_PERMANENT}, /* no such table */

    {DIALECT_OTHER, "23505", 1, ERROR_DATA},       /* a duplicate key */
    {DIALECT_OTHER, "55P03", 1, ERROR_TRANSIENT},  /* lock_timeout */
    {DIALECT_OTHER, "57014", 1, ERROR_PERMANENT},  /* statement_timeout */
    {DIALECT_OTHER, "25P03", 35, ERROR_TRANSIENT}, /* idle in a transaction for too long */
    {DIALECT_OTHER, "57P01", 35, ERROR_TRANSIENT}, /* the session was terminated */
};

TEST_EACH(a_failure_has_its_class, FAILURES)
{
    ck_assert_int_eq(odbc_diagnostic_classify(row->dialect, row->sqlstate, row->number), row->class);
}

TEST(a_refused_login_is_an_auth_error)
{
    ck_assert_int_eq(odbc_diagnostic_classify(DIALECT_UNKNOWN, "28000", 1045), ERROR_AUTH);
}

TEST(a_number_means_nothing_in_another_database)
{
    ck_assert_int_eq(odbc_diagnostic_classify(DIALECT_OTHER, "HY000", 5), ERROR_PERMANENT);
    ck_assert_int_eq(odbc_diagnostic_classify(DIALECT_MYSQL, "HY000", 19), ERROR_PERMANENT);
    ck_assert_int_eq(odbc_diagnostic_classify(DIALECT_UNKNOWN, "HY000", 19), ERROR_PERMANENT);
}
