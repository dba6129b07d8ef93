#include "worker/connectors/postgres/log/publication.h"

#include "common/db/sql.h"
#include "worker/connectors/postgres/log/publication.sql.h"

static const Member PUBLICATION_MEMBERS[] = {
    {"name", MEMBER_TEXT(Publication, name), .is_required = true},
    {"exists", MEMBER_FLAG(Publication, exists)},
    {"is_managed", MEMBER_FLAG(Publication, is_managed)},
    {"identity", MEMBER_TEXT(Publication, identity)},
    {"tables", MEMBER_OBJECT(Publication, tables), .is_never_null = true},
    {"may_create", MEMBER_FLAG(Publication, may_create)},
    {"is_complete", MEMBER_FLAG(Publication, is_complete)},
    {"knows_generated_columns", MEMBER_FLAG(Publication, knows_generated_columns)},
    {},
};
const Codec PUBLICATION_CODEC = {"a publication", sizeof(Publication), PUBLICATION_MEMBERS};

static Publication *look_up(Db *db, const char *name, bool is_given, GError **error)
{
    json_auto_t *found = db_get_json(db, SQL_DESCRIBE_PUBLICATION, DB_ARGS(name, is_given), error);
    if (!found)
        return NULL;
    return publication_from_json(found, error);
}

Publication *publication_describe(Db *db, const char *name, bool is_given, GError **error)
{
    g_autoptr(Publication) publication = look_up(db, name, is_given, error);
    if (!publication)
        return NULL;

    if (publication->exists && !publication->is_complete) {
        g_autofree char *quoted = sql_quote_ident(name);
        error_set(error, ERROR_CONFIG,
                  "the publication %s leaves out some kinds of change. Have its owner run: ALTER PUBLICATION %s SET "
                  "(publish = 'insert, update, delete, truncate')",
                  name, quoted);
        return NULL;
    }
    return g_steal_pointer(&publication);
}

/* How a publication differs from what it should be. Each list is SQL, and may be empty. */
typedef struct {
    GString *missing; /* the tables that have no obstacle, and are not in it */
    GString *addable; /* those of them that the role owns */
    GString *surplus; /* the tables that are in it, and should not be */
    bool has_followed_table;
} Difference;

static void difference_clear(Difference *difference)
{
    g_string_free(difference->missing, true);
    g_string_free(difference->addable, true);
    g_string_free(difference->surplus, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Difference, difference_clear)

static Difference find_difference(const Publication *publication, const GPtrArray *tables)
{
    Difference difference = {
        .missing = g_string_new(NULL),
        .addable = g_string_new(NULL),
        .surplus = g_string_new(NULL),
    };

    json_auto_t *unwanted = json_copy(publication->tables);
    list_each (const LogTable, table, tables) {
        if (table->obstacle != OBSTACLE_NONE)
            continue;

        g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, table->id);
        bool is_listed = json_object_del(unwanted, id) == 0;
        if (table->membership) {
            difference.has_followed_table = true;
            continue;
        }

        sql_append(difference.missing, ", ", "ONLY %s", table->name);
        if (table->is_owned && !is_listed)
            sql_append(difference.addable, ", ", "ONLY %s", table->name);
    }

    json_each_member (id, name, unwanted)
        sql_append(difference.surplus, ", ", "ONLY %s", json_string_value(name));
    return difference;
}

/* Returns the SQL that makes the publication with `tables`, or adds those to it. Newly allocated. */
static char *spell_adding(const Publication *publication, const char *tables)
{
    g_autofree char *name = sql_quote_ident(publication->name);
    if (publication->exists)
        return g_strdup_printf("ALTER PUBLICATION %s ADD TABLE %s", name, tables);

    const char *generated = publication->knows_generated_columns ? ", publish_generated_columns = stored" : "";
    return g_strdup_printf("CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true%s)", name,
                           tables, generated);
}

char *publication_spell_missing(const Publication *publication, const GPtrArray *tables)
{
    g_auto(Difference) difference = find_difference(publication, tables);
    if (difference.missing->len == 0)
        return NULL;
    return spell_adding(publication, difference.missing->str);
}

static bool is_changeable(const Publication *publication)
{
    return publication->is_managed && (publication->exists || publication->may_create);
}

bool publication_can_add(const Publication *publication, const LogTable *table)
{
    return is_changeable(publication) && table->obstacle == OBSTACLE_NONE && table->is_owned;
}

static bool run_change(Db *db, const char *sql, GError **error)
{
    if (!db_script(db, SQL_BEGIN_CHANGE, error))
        return false;
    if (!db_script(db, sql, error))
        return false;
    return db_commit(db, error);
}

static bool drop_tables(Db *db, const Publication *publication, const char *tables, GError **error)
{
    g_autofree char *name = sql_quote_ident(publication->name);
    g_autofree char *sql = g_strdup_printf("ALTER PUBLICATION %s DROP TABLE %s", name, tables);
    if (!run_change(db, sql, error))
        return fail_while(error, "taking tables out of the publication %s", publication->name);
    return true;
}

static bool fit(Db *db, const Publication *publication, const GPtrArray *tables, bool *has_changed, GError **error)
{
    g_auto(Difference) difference = find_difference(publication, tables);
    bool may_change = is_changeable(publication);
    bool adds = may_change && difference.addable->len > 0;
    bool drops = may_change && difference.surplus->len > 0;
    *has_changed = adds || drops;

    /* A table that has lost its replica identity must leave first, since the application cannot update it meanwhile. */
    if (drops && !drop_tables(db, publication, difference.surplus->str, error))
        return false;

    if (adds) {
        g_autofree char *sql = spell_adding(publication, difference.addable->str);
        if (!run_change(db, sql, error))
            return fail_while(error, "adding tables to the publication %s", publication->name);
        return true;
    }

    if (difference.has_followed_table || difference.missing->len == 0)
        return true;
    g_autofree char *sql = spell_adding(publication, difference.missing->str);
    return fail(error, ERROR_CONFIG,
                "no table is in the publication %s, and Tidemark may not add any. Have the tables' owner run: %s",
                publication->name, sql);
}

/* Whether the publication is no longer as it was described. A statement that has failed is rolled back first. */
static bool has_been_altered(Db *db, const Publication *publication)
{
    if (!db_script(db, "ROLLBACK", NULL))
        return false;

    g_autoptr(Publication) present = publication_describe(db, publication->name, !publication->is_managed, NULL);
    if (!present)
        return true;
    return g_strcmp0(present->identity, publication->identity) != 0 ||
           !json_equal(present->tables, publication->tables);
}

bool publication_fit(Db *db, const Publication *publication, const GPtrArray *tables, bool *has_changed, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (fit(db, publication, tables, has_changed, &problem))
        return true;

    /* If someone has altered it since it was described, the failure says nothing about what it is now. */
    if (has_been_altered(db, publication))
        problem->code = ERROR_TRANSIENT;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

bool publication_withdraw_unfit(Db *db, const char *name, GError **error)
{
    g_autoptr(Publication) publication = look_up(db, name, false, error);
    if (!publication)
        return false;
    if (!publication->exists || !publication->is_managed)
        return true;

    json_auto_t *names = json_array();
    json_each_member (id, table, publication->tables)
        json_array_append(names, table);
    g_autoptr(GPtrArray) tables = log_tables_describe(db, names, name, error);
    if (!tables)
        return false;

    g_auto(Difference) difference = find_difference(publication, tables);
    if (difference.surplus->len == 0)
        return true;
    return drop_tables(db, publication, difference.surplus->str, error);
}

bool publication_drop(Db *db, const Publication *publication, GError **error)
{
    if (!publication->exists || !publication->is_managed)
        return true;

    g_autofree char *name = sql_quote_ident(publication->name);
    g_autofree char *sql = g_strconcat("DROP PUBLICATION IF EXISTS ", name, NULL);
    if (!run_change(db, sql, error))
        return fail_while(error, "dropping the publication %s", publication->name);
    return true;
}
