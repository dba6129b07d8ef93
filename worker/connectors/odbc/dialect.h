/* The databases whose own SQL the connector uses, where what ODBC has in common is not enough. */
#pragma once

typedef enum {
    DIALECT_UNKNOWN, /* the connection is not open yet, so the database has not said what it is */
    DIALECT_MYSQL,   /* MySQL or MariaDB */
    DIALECT_SQLITE,
    DIALECT_POSTGRESQL, /* from version 12 on */
    DIALECT_OTHER,      /* any other database, which gets only standard SQL */
} Dialect;
