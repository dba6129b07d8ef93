/* Finds Tidemark's own database, for a command that runs a coordinator, a worker or psql.
 *
 * It is the one that TIDEMARK_DATABASE_URL names. Without that variable it is a private PostgreSQL in the home, which
 * is created on first use, and runs for as long as any command has it open. This module gives the URLs, and opens no
 * session. */
#pragma once

#include "cli/local/home.h"

typedef struct {
    /* For the coordinator and for migrations. */
    char *coordinator_url;

    /* For workers and users' SQL. In a private database, its role can read schema tidemark but not change it. */
    char *user_url;

    /* The rest is for a private database. For any other, `folder` is NULL and the descriptors are -1. */
    char *folder;    /* the server's data folder, which also holds its socket */
    int folder_fd;   /* `folder`, kept open for URLs that name it through /proc */
    int door_fd;     /* the lock on starting and stopping the server; see database.c */
    int presence_fd; /* the lock that shows that this command uses the server */
} Database;

/* Whether database_open() would find a database without creating one. */
bool database_exists(const Home *home);

/* Finds the database, and starts it if it is private and not running. If there is none, it creates a private one and
 * says so on standard error, or without `may_create` it fails with ERROR_CONFIG. Passwords are registered for
 * redaction. */
Database *database_open(const Home *home, bool may_create, GError **error);

/* Frees `database`. The last command to close a private database stops its server, and logs a warning if it cannot. */
void database_close(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)
