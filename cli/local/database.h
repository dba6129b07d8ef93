/* Tidemark's database: the one that TIDEMARK_DATABASE_URL names, or else a private PostgreSQL in
 * TIDEMARK_HOME, which runs for as long as any command has it open. */
#pragma once

#include "cli/local/home.h"

typedef struct {
    char *coordinator_url;
    /* For workers and users' SQL. In a private database, its role can only read schema tidemark. */
    char *user_url;

    char *folder; /* NULL unless it is private */
    int folder_fd, door_fd, presence_fd;
} Database;

/* Whether database_open() would find one without creating it. */
bool database_exists(const Home *home);

/* Says so on standard error if it creates one. */
Database *database_open(const Home *home, bool may_create, GError **error);

/* The last to close a private database stops it. */
void database_close(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)
