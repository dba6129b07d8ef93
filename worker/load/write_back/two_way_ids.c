#include "worker/load/write_back/two_way_ids.h"

#include "common/db/sql.h"
#include "worker/load/transform/route_key.h"
#include "worker/load/write_back/two_way_ids.sql.h"
#include "worker/load/write_back/two_way_pair.h"

static const Column *follow_field(const Rows *rows, const char *field)
{
    g_autofree char *name = route_key_follow_field(rows->load, field);
    if (!name)
        return NULL;
    return columns_find(rows->columns, name);
}

const Column *two_way_ids_find_column(const Rows *rows, const char *field)
{
    if (!field)
        return NULL;

    /* CouchDB and its like answer with `id` and `rev`, which their records call `_id` and `_rev`. */
    g_autofree char *reserved_name = g_strconcat("_", field, NULL);
    return follow_field(rows, field) ?: follow_field(rows, reserved_name);
}

static bool partner_needs_ids(const TableLoad *load)
{
    return load->route->two_way && load->route->two_way->id_field;
}

bool two_way_ids_lack_images(const Table *table)
{
    return partner_needs_ids(table->load) && table->record.exists && !table->record.has_images;
}

bool two_way_ids_require_complete_read(Table *table, GError **error)
{
    const TableLoad *load = table->load;
    if (!two_way_ids_lack_images(table) || run_is_complete_read(load->run) || load_is_replay(load) || load->run->range)
        return true;

    Detour detour = {
        .kind = DETOUR_READ,
        .depth = READ_ALL,
        .notice = "The table is now written back, so all rows are read again, to tell them from the ones that you add.",
    };
    return table_take_detour(table, detour, error);
}

bool two_way_ids_image_absent_rows(const Rows *rows, GError **error)
{
    const Column *id = two_way_ids_find_column(rows, rows->load->route->two_way->id_field);
    if (!id)
        return true;

    json_auto_t *names = columns_list_names(rows->columns);
    g_autofree char *key = two_way_object_sql("t", rows->key);
    g_autofree char *image = two_way_object_sql("t", names);
    g_autofree char *id_name = sql_quote_ident(id->name);
    g_autofree char *same_key = route_key_join_condition(rows->key);
    return table_exec(rows->load, NULL, error, SQL_IMAGE_ABSENT_ROWS, "rows", rows->relation, "key", key, "image",
                      image, "id_name", id_name, "same_key", same_key);
}

void two_way_ids_note_images(Table *table, const Rows *rows)
{
    bool can_have_images = json_array_size(rows->key) > 0 || rows->count == 0;
    if (!partner_needs_ids(table->load) || !can_have_images)
        table->record.has_images = false;
    else if (run_is_complete_read(table->load->run))
        table->record.has_images = true;
}

/* Gives each row of the table `created` its id. */
static bool give_ids(const TableLoad *load, const Column *id, const Names *own_key, const char *created, GError **error)
{
    static const char *const NUMBER_TYPES[] = {"smallint", "integer", "bigint", "numeric", NULL};

    g_autofree char *id_name = sql_quote_ident(id->name);
    g_autofree char *id_literal = sql_quote_literal(id->name);
    g_autofree char *own_key_of_row = two_way_object_sql("t", own_key);
    g_autofree char *spare_number =
        sql_template(SQL_SPARE_NUMBER, "id_name", id_name, "table", load->table, "created", created);
    const char *spare = g_strv_contains(NUMBER_TYPES, id->base_type) ? spare_number : "gen_random_uuid()::text";
    if (!table_exec(load, NULL, error, SQL_MAKE_WAY, "created", created, "spare", spare, "id_type", id->base_type,
                    "id_name", id_name, "id_literal", id_literal, "own_key_of_row", own_key_of_row))
        return false;

    return table_exec(load, NULL, error, SQL_GIVE_IDS, "created", created, "id_name", id_name, "own_key_of_row",
                      own_key_of_row);
}

/* Gives each created row its id in the column `id`, which is part of the table's key. `own_key` has the columns by
 * which the partner knows the rows. */
static bool rekey_created_rows(const Rows *rows, const Column *id, const Names *own_key, GError **error)
{
    const TableLoad *load = rows->load;
    const char *created = scratch_table_name(load->session);
    g_autofree char *key = two_way_json_sql(rows->key);
    g_autofree char *id_literal = sql_quote_literal(id->name);
    if (!table_exec(load, NULL, error, SQL_CREATE_CREATED, "created", created, "key", key, "id_literal", id_literal,
                    "id_type", id->base_type))
        return false;

    g_autofree char *key_of_row = two_way_object_sql("t", rows->key);
    if (!table_exec(load, NULL, error, SQL_REMOVE_TWINS, "created", created, "key_of_row", key_of_row))
        return false;

    if (!give_ids(load, id, own_key, created, error))
        return fail_while(
            error,
            "giving new rows the ids that the other side has assigned. Until then, a new row needs a value "
            "of %s that the other side never assigns, such as a negative one",
            id->name);

    g_autofree char *installation = sql_quote_literal(load->session->installation);
    g_autofree char *partner = sql_quote_literal(load->route->two_way->collection);
    return table_exec(load, NULL, error, SQL_MOVE_IMAGES, "created", created, "installation", installation, "partner",
                      partner);
}

bool two_way_ids_adopt(const Rows *rows, GError **error)
{
    const TableLoad *load = rows->load;
    const TwoWayPartner *partner = load->route->two_way;
    if (!partner->id_field)
        return true;

    const Column *id = two_way_ids_find_column(rows, partner->id_field);
    if (!id && rows->count > 0)
        return fail(error, ERROR_CONFIG,
                    "%s writes this table back, and its into.remote_id names the field %s, which no column holds "
                    "unchanged. Load that field too, so that the rows can be updated by it",
                    partner->collection, partner->id_field);
    if (!id)
        return true;

    if (!table_exec(load, NULL, error, SQL_LOCK_PAIR, "images", load->owner))
        return false;
    g_autofree char *list_own_key = sql_template(SQL_LIST_OWN_KEY, "owner", load->owner);
    json_auto_t *own_key = db_get_json(load->db, list_own_key, NULL, error);
    if (!own_key)
        return false;
    if (json_is_null(own_key))
        return true;

    /* Under a key that the user chooses, the load finds the row as it is. */
    if (!json_has_text(rows->key, id->name))
        return table_exec(load, NULL, error, SQL_KEEP_KEYS);
    return rekey_created_rows(rows, id, own_key, error);
}

bool two_way_ids_check_images(const TableLoad *load, GError **error)
{
    const TwoWayPartner *partner = load->collection->two_way;
    if (!partner || !partner->id_field || !load->collection->write_back.creates)
        return true;

    g_autofree char *table = two_way_table_sql(load);
    bool lacks_images;
    if (!db_get_flag(load->db, SQL_LACKS_IMAGES, DB_ARGS(load->session->installation, partner->collection, table),
                     &lacks_images, error))
        return false;
    if (!lacks_images)
        return true;

    return fail(
        error, ERROR_CONFIG,
        "the rows that were loaded into %s cannot be told from new ones yet, and would be created twice. Run %s "
        "first. It must have a key",
        partner->table, partner->collection);
}

bool two_way_ids_drop_adopted(const TableLoad *load, GError **error)
{
    const TwoWayPartner *partner = load->collection->two_way;
    if (!partner || !partner->id_field || json_array_size(load_key(load)) == 0)
        return true;

    g_autofree char *images = two_way_partner_sql(load);
    if (!table_exec(load, NULL, error, SQL_LOCK_PAIR, "images", images))
        return false;

    g_autofree char *source = two_way_table_sql(load);
    g_autofree char *same_key = route_key_join_condition(load_key(load));
    int64_t dropped;
    if (!table_exec(load, &dropped, error, SQL_DROP_ADOPTED, "source", source, "same_key", same_key))
        return false;

    Staging *staging = load->session->stagings->pdata[0];
    staging->rows -= dropped;
    staging->discarded_rows += dropped;
    return true;
}
