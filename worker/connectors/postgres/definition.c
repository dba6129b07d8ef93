#include "worker/connectors/postgres/definition.h"

#include "common/protocol/accumulator.h"
#include "worker/connectors/postgres/definition.sql.h"

/* The result of SQL_HASH_TYPES, from which the pointers are borrowed. */
typedef struct {
    json_t *labels;                /* the enum labels as the checkpoint is to keep them; NULL if no enum has any */
    const char *known_labels_hash; /* of those labels that the last run knew */
    json_t *structure;             /* a string that describes the composite types; or NULL */
    bool names_objects;            /* a value is shown as the name of a table, a role or the like */
} TypeFacts;

static TypeFacts decode_type_facts(const json_t *json)
{
    TypeFacts facts = {
        .known_labels_hash = json_text(json, "known_labels"),
        .structure = json_get(json, "structure"),
        .names_objects = json_flag(json, "names_objects"),
    };

    json_t *labels = json_get(json, "labels");
    if (json_get(labels, "last"))
        facts.labels = labels;
    return facts;
}

/* The result of SQL_HASH_DERIVATION, from which the pointers are borrowed. All but the last are for the checkpoint. */
typedef struct {
    const char *derivation;
    json_t *rewrite;
    json_t *attached;
    json_t *newly_attached; /* NULL if there is none */
} DerivationFacts;

static DerivationFacts decode_derivation_facts(const json_t *json)
{
    return (DerivationFacts){
        .derivation = json_text(json, "derivation"),
        .rewrite = json_get(json, "rewrite"),
        .attached = json_get(json, "attached"),
        .newly_attached = json_get(json, "newly_attached"),
    };
}

/* Returns the result of SQL_HASH_TYPES for the relation's columns. Rows that travel in binary have only built-in types
 * that hold their own values, so for them the server is not asked, and the result is an empty object. */
static json_t *hash_types(const Relation *relation, const PostgresCheckpoint *checkpoint, GError **error)
{
    if (!relation->text_columns)
        return json_object();

    int64_t last_known_label = checkpoint->labels.last_id;
    return db_get_json(relation->db, SQL_HASH_TYPES, DB_ARGS(relation->text_columns, last_known_label), error);
}

/* Returns the result of SQL_HASH_DERIVATION for the relation. */
static json_t *hash_derivation(const Relation *relation, const PostgresCheckpoint *checkpoint, const TypeFacts *types,
                               GError **error)
{
    /* The text of this array goes into the stored hash, so its form must not change. */
    json_auto_t *also_hashed =
        json_pack("[O? O s b]", types->structure, relation->column_numbers, "row security", relation->has_row_security);

    const char *query = relation->settings.query;
    return db_get_json(relation->db, SQL_HASH_DERIVATION, DB_ARGS(query, also_hashed, checkpoint->attached), error);
}

/* Whether the hash that the checkpoint has, which is `known`, differs from the one `found` now. A checkpoint that an
 * operator or an older release has written lacks some hashes, and is trusted. */
static bool has_changed(const char *known, const char *found)
{
    return known && g_strcmp0(known, found) != 0;
}

/* Makes the run a complete read if the server, the table, the columns or the kind of scan is not the last run's. A
 * position means nothing on another server, in another table, or once there is a new column to fill. */
static void check_identity(const Relation *relation, bool by_xmin, Plan *plan)
{
    /* Stored checkpoints have a hash of this text, so any change to its form makes every collection read everything. */
    g_autoptr(GString) identity = g_string_new(NULL);
    const Server *server = relation->server;
    if (server->system_id)
        g_string_append_printf(identity, "%s ", server->system_id);

    if (server->timeline)
        g_string_append_printf(identity, "%s ", server->timeline);
    else if (server->is_standby)
        g_string_append(identity, "standby ");

    g_string_append(identity, relation->definition);
    if (by_xmin)
        g_string_append(identity, " xmin");

    source_restart_if_changed(relation->source, plan, identity->str,
                              "The source's server, table or columns have changed, so all rows were read.");
}

/* Makes the run a complete read if an enum's label has been renamed, which changes rows without writing them. Adding a
 * label changes no row, so only the labels that the last run knew are compared. */
static void check_labels(const PostgresCheckpoint *checkpoint, const TypeFacts *types, Plan *plan)
{
    bool are_same = types->known_labels_hash && g_strcmp0(types->known_labels_hash, checkpoint->labels.hash) == 0;
    if (checkpoint->labels.is_known && !are_same)
        postgres_checkpoint_discard(checkpoint, plan, "An enum's labels have changed, so all rows were read.");

    if (types->labels)
        json_object_set(plan->accumulator->state, "labels", types->labels);
}

/* Makes the run a complete read if anything that computes the rows' values has been redefined. */
static void check_derivation(const PostgresCheckpoint *checkpoint, const DerivationFacts *found, Plan *plan)
{
    if (has_changed(checkpoint->derivation, found->derivation))
        postgres_checkpoint_discard(checkpoint, plan,
                                    "A view, function, type or expression that gives the source its values has "
                                    "changed, so all rows were read.");

    json_object_set_new(plan->accumulator->state, "derivation", json_string(found->derivation));
}

/* Makes the run a complete read after ALTER COLUMN ... TYPE ... USING, which gives every row a new value and a new
 * xmin, but leaves its watermark.
 *
 * That statement changes both a column's entry in the catalog and the table's files. GRANT or SET DEFAULT changes only
 * the first, and VACUUM FULL, TRUNCATE or REFRESH only the second. */
static void check_rewrite(const PostgresCheckpoint *checkpoint, const DerivationFacts *found, Plan *plan)
{
    RewriteHashes known = checkpoint->rewrite;
    RewriteHashes now = postgres_checkpoint_decode_rewrite(found->rewrite);
    if (has_changed(known.columns, now.columns) && has_changed(known.files, now.files))
        postgres_checkpoint_discard(checkpoint, plan,
                                    "A table of the source has been altered and rewritten, so all rows were read.");

    json_object_set(plan->accumulator->state, "rewrite", found->rewrite);
}

/* Makes the run a complete read if the rows can change in a way that no hash would show. */
static void check_untraceable_changes(const Relation *relation, const PostgresCheckpoint *checkpoint,
                                      const TypeFacts *types, Plan *plan)
{
    if (types->names_objects)
        postgres_checkpoint_discard(checkpoint, plan,
                                    "A column holds names of database objects, which a rename changes without a trace, "
                                    "so all rows were read. To avoid that, exclude it.");

    /* A policy may show or hide a row because of another table, the role's memberships, or the time. The user has
     * accepted this by setting visible_rows, and gets no notice. */
    if (relation->has_row_security)
        postgres_checkpoint_discard(checkpoint, plan, NULL);
}

/* Keeps the outline of a set's table, which lets the next run skip the checks of this file; see survey.h. A table has
 * none if one of them rests on more than an outline covers. */
static void save_outline(const Relation *relation, bool by_xmin, const TypeFacts *types, Plan *plan)
{
    bool is_covered = by_xmin && !types->structure && !types->names_objects && !relation->has_row_security;
    const json_t *outline = is_covered ? relation->source->outline : NULL;
    json_object_set_new(plan->accumulator->state, "outline", json_pack("O?", outline));
}

bool definition_check(const Relation *relation, const PostgresCheckpoint *checkpoint, bool by_xmin, Plan *plan,
                      json_t *attached, GError **error)
{
    json_auto_t *hashed_types = hash_types(relation, checkpoint, error);
    if (!hashed_types)
        return false;
    TypeFacts types = decode_type_facts(hashed_types);

    json_auto_t *hashed_derivation = hash_derivation(relation, checkpoint, &types, error);
    if (!hashed_derivation)
        return false;
    DerivationFacts found = decode_derivation_facts(hashed_derivation);

    /* The first check that finds a change gives the user its notice. */
    check_identity(relation, by_xmin, plan);
    check_labels(checkpoint, &types, plan);
    check_derivation(checkpoint, &found, plan);

    /* An xmin scan finds rewritten rows and new partitions by itself. */
    if (!by_xmin) {
        check_rewrite(checkpoint, &found, plan);
        json_object_set(plan->accumulator->state, "attached", found.attached);
        if (found.newly_attached)
            json_array_extend(attached, found.newly_attached);
    }

    check_untraceable_changes(relation, checkpoint, &types, plan);
    if (relation->set)
        save_outline(relation, by_xmin, &types, plan);
    return true;
}
