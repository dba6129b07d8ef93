#include "worker/connectors/postgres/definition.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/postgres/definition.sql.h"

/* A checkpoint that an operator or an older release has written lacks some hashes, and is trusted. */
static bool has_changed(const json_t *known, const json_t *found, const char *name)
{
    return json_get(known, name) && !json_equal(json_get(known, name), json_get(found, name));
}

/* A position means nothing on another server, in another table, or once there is a new column to fill.
 * Stored checkpoints have a hash of this text, so any change to its form makes every collection read everything. */
static void check_identity(const Relation *relation, bool by_xmin, Plan *plan)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (relation->server->system_id)
        g_string_append_printf(text, "%s ", relation->server->system_id);
    if (relation->server->timeline)
        g_string_append_printf(text, "%s ", relation->server->timeline);
    else if (relation->server->is_standby)
        g_string_append(text, "standby ");
    g_string_append(text, relation->definition);
    if (by_xmin)
        g_string_append(text, " xmin");

    source_restart_if_changed(relation->source, plan, text->str,
                              "The source's server, table or columns have changed, so all rows were read.");
}

static void check_derivation(const Relation *relation, const json_t *found, Plan *plan)
{
    json_object_set(accumulator_state(plan->accumulator), "derivation", json_get(found, "derivation"));
    if (has_changed(relation->source->checkpoint, found, "derivation"))
        relation_restart(relation, plan,
                         "A view, function, type or expression that gives the source its values has changed, so all "
                         "rows were read.");
}

/* ALTER COLUMN ... TYPE ... USING gives every row a new xmin, but leaves its watermark. It changes both a column's
 * entry in the catalog and the table's files, whereas GRANT or SET DEFAULT changes only the first, and VACUUM FULL,
 * TRUNCATE or REFRESH only the second. */
static void check_rewrite(const Relation *relation, const json_t *found, Plan *plan)
{
    json_t *rewrite = json_get(found, "rewrite");
    json_object_set(accumulator_state(plan->accumulator), "rewrite", rewrite);

    const json_t *known = json_get(relation->source->checkpoint, "rewrite");
    if (has_changed(known, rewrite, "columns") && has_changed(known, rewrite, "files"))
        relation_restart(relation, plan,
                         "A table of the source has been altered and rewritten, so all rows were read.");
}

/* Renaming an enum's label changes rows without writing them. Adding one changes none. */
static void check_labels(const Relation *relation, const json_t *types, Plan *plan)
{
    const json_t *known = json_get(relation->source->checkpoint, "labels");
    if (known && !json_equal(json_get(known, "hash"), json_get(types, "known_labels")))
        relation_restart(relation, plan, "An enum's labels have changed, so all rows were read.");

    json_t *labels = json_get(types, "labels");
    if (json_get(labels, "last"))
        json_object_set(accumulator_state(plan->accumulator), "labels", labels);
}

/* Returns an empty object where all types are built in and hold their own values. */
static json_t *describe_types(const Relation *relation, GError **error)
{
    if (!relation->column_types)
        return json_object();
    int64_t last_label = json_int(json_get(relation->source->checkpoint, "labels"), "last");
    return db_get_json(relation->db, SQL_HASH_TYPES, DB_ARGS(relation->column_types, last_label), error);
}

bool definition_check(const Relation *relation, bool by_xmin, Plan *plan, json_t *attached, GError **error)
{
    const ConnectorContext *source = relation->source;
    json_auto_t *types = describe_types(relation, error);
    if (!types)
        return false;
    json_auto_t *extras = json_pack("[O? O sb]", json_get(types, "structure"), relation->column_numbers, "row security",
                                    relation->has_row_security);
    json_auto_t *found = db_get_json(
        relation->db, SQL_HASH_DERIVATION,
        DB_ARGS(json_text(source->settings, "query"), extras, json_get(source->checkpoint, "attached")), error);
    if (!found)
        return false;

    check_identity(relation, by_xmin, plan);
    check_labels(relation, types, plan);
    check_derivation(relation, found, plan);
    if (!by_xmin) {
        check_rewrite(relation, found, plan);
        json_object_set(accumulator_state(plan->accumulator), "attached", json_get(found, "attached"));
        json_array_extend(attached, json_get(found, "newly_attached"));
    }

    if (json_flag(types, "names_objects"))
        relation_restart(relation, plan,
                         "A column holds names of database objects, which a rename changes without a trace, so all "
                         "rows were read. To avoid that, exclude it.");

    /* A policy may show or hide a row because of another table, the role's memberships, or the time. */
    if (relation->has_row_security)
        relation_restart(relation, plan, NULL);
    return true;
}
