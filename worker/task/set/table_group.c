#include "worker/task/set/table_group.h"

#include "worker/load/table/foreign_keys.h"

/* A table of the target, in the graph of its foreign keys. */
typedef struct Node Node;
struct Node {
    GPtrArray *parents; /* of Node */
    GArray *indexes;    /* of the staged tables that load it. Tenants may share one */
    Node *leader;       /* following these ends at one node for all tables that are connected. NULL at that node */
    TableGroup *group;  /* of a node with no leader, if one of the set's tables refers to another there */
    bool is_placed;
};

static void node_free(void *data)
{
    Node *node = data;
    g_ptr_array_unref(node->parents);
    g_array_unref(node->indexes);
    g_free(node);
}

/* Returns the node of a table, and adds it to `nodes` if need be. */
static Node *find_node(GHashTable *nodes, int64_t oid)
{
    Node *node = g_hash_table_lookup(nodes, GUINT_TO_POINTER(oid));
    if (!node) {
        node = g_new(Node, 1);
        *node = (Node){.parents = g_ptr_array_new(), .indexes = g_array_new(false, false, sizeof(size_t))};
        g_hash_table_insert(nodes, GUINT_TO_POINTER(oid), node);
    }
    return node;
}

static Node *find_leader(Node *node)
{
    while (node->leader) {
        /* Shortening the path keeps later searches quick. */
        if (node->leader->leader)
            node->leader = node->leader->leader;
        node = node->leader;
    }
    return node;
}

static void table_group_free(void *data)
{
    TableGroup *group = data;
    g_array_unref(group->indexes);
    json_decref(group->keys);
    json_decref(group->exposed);
    g_free(group);
}

static TableGroup *add_group(GPtrArray *groups)
{
    TableGroup *group = g_new(TableGroup, 1);
    *group = (TableGroup){
        .indexes = g_array_new(false, false, sizeof(size_t)),
        .keys = json_array(),
        .exposed = json_array(),
    };
    g_ptr_array_add(groups, group);
    return group;
}

static void connect_nodes(GHashTable *nodes, const GPtrArray *keys)
{
    list_each (const ForeignKey, key, keys) {
        Node *child = find_node(nodes, key->child);
        Node *parent = find_node(nodes, key->parent);
        g_ptr_array_add(child->parents, parent);

        Node *leader = find_leader(parent);
        if (find_leader(child) != leader)
            find_leader(child)->leader = leader;
    }
}

/* Adds the linked groups, with their keys and with no tables yet. */
static void add_linked_groups(GHashTable *nodes, const GPtrArray *keys, GPtrArray *groups)
{
    /* A key from a table to itself makes no group, since the table's own publish deals with it. */
    list_each (const ForeignKey, key, keys) {
        if (!key->is_own || key->child == key->parent)
            continue;

        Node *leader = find_leader(find_node(nodes, key->child));
        if (!leader->group)
            leader->group = add_group(groups);
        if (key->acts)
            json_array_append_new(leader->group->exposed, json_integer(key->child));
    }

    list_each (const ForeignKey, key, keys) {
        TableGroup *group = find_leader(find_node(nodes, key->child))->group;
        if (key->is_own && group)
            json_array_append_new(group->keys, json_integer(key->id));
    }
}

/* Adds a node's staged tables to `group`, after those of its parents. */
static void place_node(Node *node, TableGroup *group)
{
    if (node->is_placed)
        return;
    node->is_placed = true;

    list_each (Node, parent, node->parents)
        place_node(parent, group);
    g_array_append_vals(group->indexes, node->indexes->data, node->indexes->len);
}

static void fill_groups(const ForeignKeys *found, TableGroup *unlinked, GPtrArray *groups)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(NULL, NULL, NULL, node_free);
    connect_nodes(nodes, found->keys);
    add_linked_groups(nodes, found->keys, groups);

    json_each (oid, found->tables) {
        size_t index = oid_index;
        g_array_append_val(find_node(nodes, json_integer_value(oid))->indexes, index);
    }
    json_each (oid, found->tables) {
        Node *node = find_node(nodes, json_integer_value(oid));
        place_node(node, find_leader(node)->group ?: unlinked);
    }
}

GPtrArray *table_groups_find(const StagedTables *tables, GError **error)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(table_group_free);
    TableGroup *unlinked = add_group(groups);
    size_t table_count = json_array_size(tables->positions);

    bool has_keys = false;
    if (table_count > 0 && !foreign_keys_exist(tables->session, &has_keys, error))
        return NULL;
    if (!has_keys) {
        for (size_t index = 0; index < table_count; index++)
            g_array_append_val(unlinked->indexes, index);
        return g_steal_pointer(&groups);
    }

    json_auto_t *names = staged_tables_name_targets(tables, error);
    if (!names)
        return NULL;
    g_autoptr(ForeignKeys) found = foreign_keys_find(tables->session, names, error);
    if (!found)
        return NULL;
    fill_groups(found, unlinked, groups);
    return g_steal_pointer(&groups);
}
