#include "worker/format/mask/field_rules.h"

#include "common/config/path.h"
#include "worker/format/json/raw_json.h"

/* One entry of `exclude` or `mask`. */
typedef struct {
    char *entry;
    MaskMethod method; /* MASK_NONE for an exclusion */
    bool is_found;
} Action;

/* What is done to a JSON value: an action on all of it, or else whatever the rules for its members say. */
typedef struct {
    Action *action;
    GHashTable *members; /* from a member's name to its Rule */
} Rule;

/* The rules for one member. Either may be NULL, and `by_column` is if it would be the same rule. */
typedef struct {
    const Rule *by_field;
    const Rule *by_column;
} MemberRules;

/* The rules for the field that last had some Cell.number. */
typedef struct {
    char *name;
    MemberRules rules;
} CellRules;

struct FieldRules {
    const Collection *collection;
    Masker *masker;
    GPtrArray *actions;
    Rule *record_rule;
    bool spares_masked;

    json_t *column_names; /* {field: column} of the fields so far, since making a name takes long */
    GArray *cell_rules;   /* of CellRules, by Cell.number */
    char *cell_text;      /* the last result of field_rules_apply_to_cell(), if it had to be allocated */
};

static void action_free(void *data)
{
    Action *action = data;
    g_free(action->entry);
    g_free(action);
}

static void rule_free(void *data)
{
    Rule *rule = data;
    g_hash_table_unref(rule->members);
    g_free(rule);
}

static Rule *rule_new(void)
{
    Rule *rule = g_new0(Rule, 1);
    rule->members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, rule_free);
    return rule;
}

static void cell_rules_clear(void *data)
{
    CellRules *cell_rules = data;
    g_free(cell_rules->name);
}

FieldRules *field_rules_new(const Collection *collection)
{
    FieldRules *rules = g_new(FieldRules, 1);
    *rules = (FieldRules){
        .collection = collection,
        .masker = masker_new(collection->mask_key),
        .actions = g_ptr_array_new_with_free_func(action_free),
        .record_rule = rule_new(),
        .column_names = json_object(),
        .cell_rules = g_array_new(false, true, sizeof(CellRules)),
    };
    g_array_set_clear_func(rules->cell_rules, cell_rules_clear);
    return rules;
}

void field_rules_free(FieldRules *rules)
{
    masker_free(rules->masker);
    g_ptr_array_unref(rules->actions);
    rule_free(rules->record_rule);
    json_decref(rules->column_names);
    g_array_unref(rules->cell_rules);
    g_free(rules->cell_text);
    g_free(rules);
}

/* Returns the rule for a member of a value, which is made if need be. */
static Rule *step_into(Rule *rule, const char *name)
{
    Rule *inner = g_hash_table_lookup(rule->members, name);
    if (!inner) {
        inner = rule_new();
        g_hash_table_insert(rule->members, g_strdup(name), inner);
    }
    return inner;
}

/* Returns the rule for the value that `path_text` leads to, or NULL if that is no path. A position in an array is no
 * step of its own, because the rule for an array holds for all of its elements. */
static Rule *descend(Rule *rule, const char *path_text)
{
    g_autoptr(Path) path = path_parse(path_text, PATH_BARE, "mask", NULL);
    if (!path)
        return NULL;

    for (char **step = path->steps; *step; step++)
        rule = step_into(rule, *step);
    return rule;
}

/* Adds an entry both as a name and as a path, since a field's name may have a dot in it. */
static void attach_action(Rule *rule, Action *action)
{
    step_into(rule, action->entry)->action = action;

    Rule *by_path = descend(rule, action->entry);
    if (by_path)
        by_path->action = action;
}

static void add_entry(FieldRules *rules, const char *entry, MaskMethod method)
{
    Action *action = g_new(Action, 1);
    *action = (Action){.entry = g_strdup(entry), .method = method};
    g_ptr_array_add(rules->actions, action);
    attach_action(rules->record_rule, action);

    /* The path of `into.row` was checked with the settings, so it can be followed. */
    list_each (const Route, route, rules->collection->routes)
        if (route->row_path)
            attach_action(descend(rules->record_rule, route->row_path), action);

    Rule *mark = step_into(rules->record_rule, ROW_UNCHANGED);
    attach_action(step_into(mark, "old_key"), action);
    attach_action(step_into(mark, "new_key"), action);
}

void field_rules_add_mask(FieldRules *rules, const char *entry, MaskMethod method)
{
    add_entry(rules, entry, method);
}

void field_rules_add_exclusion(FieldRules *rules, const char *entry)
{
    add_entry(rules, entry, MASK_NONE);
}

void field_rules_spare_masked(FieldRules *rules)
{
    rules->spares_masked = true;
}

static MemberRules find_member_rules(FieldRules *rules, const Rule *rule, const char *name)
{
    if (!json_get(rules->column_names, name)) {
        g_autofree char *column = collection_column_name(rules->collection, name);
        json_object_set_new(rules->column_names, name, json_string(column));
    }

    const Rule *by_field = g_hash_table_lookup(rule->members, name);
    const Rule *by_column = g_hash_table_lookup(rule->members, json_text(rules->column_names, name) ?: name);
    return (MemberRules){by_field, by_column == by_field ? NULL : by_column};
}

/* Returns the action on a member as a whole, or NULL. An exclusion comes before a mask. */
static Action *choose_action(MemberRules member)
{
    Action *by_field = member.by_field ? member.by_field->action : NULL;
    Action *by_column = member.by_column ? member.by_column->action : NULL;
    if (!by_field || (by_column && by_column->method == MASK_NONE))
        return by_column;
    return by_field;
}

/* Returns the JSON text that stands for the JSON value `text`, for the caller to free. */
static char *mask_value(FieldRules *rules, MaskMethod method, const char *text)
{
    g_autofree char *content = raw_json_unquote(text);
    if (!content || (rules->spares_masked && masker_could_have_made(content)))
        return g_strdup(text);

    bool is_number = text[0] == '-' || g_ascii_isdigit(text[0]);
    if (is_number)
        return json_quote(masker_apply_to_number(rules->masker, method, content));
    return json_quote(masker_apply(rules->masker, method, content, strlen(content)));
}

static char *filter_value(FieldRules *rules, const Rule *rule, const char *text);

/* Returns what is left of a member's JSON `text`, for the caller to free; or NULL if the member goes. */
static char *filter_member(FieldRules *rules, MemberRules member, const char *text)
{
    Action *action = choose_action(member);
    if (!action) {
        g_autofree char *half_filtered = filter_value(rules, member.by_field, text);
        return filter_value(rules, member.by_column, half_filtered);
    }

    action->is_found = true;
    if (action->method == MASK_NONE)
        return NULL;
    return mask_value(rules, action->method, text);
}

/* Returns what the rules for its members leave of any JSON value. `rule` may be NULL. The caller frees the result. */
static char *filter_value(FieldRules *rules, const Rule *rule, const char *text)
{
    json_auto_t *parts = rule ? raw_json_split(text) : NULL;
    if (!parts)
        return g_strdup(text);

    if (json_is_array(parts)) {
        json_each (element, parts) {
            g_autofree char *position = g_strdup_printf("%zu", element_index);
            g_autofree char *by_all = filter_value(rules, rule, json_string_value(element));
            g_autofree char *by_position = filter_member(rules, find_member_rules(rules, rule, position), by_all);
            json_string_set(element, by_position ?: "null");
        }
        return raw_json_join(parts);
    }

    json_auto_t *kept = json_object();
    json_each_member (name, value, parts) {
        g_autofree char *rest = filter_member(rules, find_member_rules(rules, rule, name), json_string_value(value));
        raw_json_put(kept, name, rest);
    }
    return raw_json_join(kept);
}

char *field_rules_apply_to_record(FieldRules *rules, const char *text)
{
    return filter_value(rules, rules->record_rule, text);
}

char *field_rules_apply_to_field(FieldRules *rules, const char *field, const char *text)
{
    return filter_member(rules, find_member_rules(rules, rules->record_rule, field), text);
}

/* A cell's number stands for one field only within a batch, and a live query reads many. So the name is compared. */
static MemberRules find_cell_rules(FieldRules *rules, const Cell *cell)
{
    if (cell->number >= rules->cell_rules->len)
        g_array_set_size(rules->cell_rules, cell->number + 1);

    CellRules *known = &g_array_index(rules->cell_rules, CellRules, cell->number);
    if (!known->name || strcmp(known->name, cell->name) != 0) {
        g_free(known->name);
        known->name = g_strdup(cell->name);
        known->rules = find_member_rules(rules, rules->record_rule, cell->name);
    }
    return known->rules;
}

const char *field_rules_apply_to_cell(FieldRules *rules, Cell *cell, const char *text)
{
    MemberRules member = find_cell_rules(rules, cell);
    if (!member.by_field && !member.by_column)
        return text;

    Action *action = choose_action(member);
    if (!action) {
        g_free(rules->cell_text);
        rules->cell_text = filter_member(rules, member, text);
        return rules->cell_text;
    }

    action->is_found = true;
    if (action->method == MASK_NONE)
        return NULL;
    if (cell->kind == KIND_NULL)
        return text;

    /* A cell of a file may be a text that only looks like a decimal, as the version 1.10 does. It keeps its zeros. */
    bool is_decimal = cell->kind == KIND_DECIMAL;
    cell->kind = KIND_STRING | (cell->kind & KIND_SPELLED);
    if (is_decimal)
        return masker_apply_to_number(rules->masker, action->method, text);
    return masker_apply(rules->masker, action->method, text, strlen(text));
}

MaskMethod field_rules_find_mask(FieldRules *rules, const char *field)
{
    const Action *action = choose_action(find_member_rules(rules, rules->record_rule, field));
    return action ? action->method : MASK_NONE;
}

Names *field_rules_list_found(const FieldRules *rules)
{
    Names *entries = json_array();
    list_each (const Action, action, rules->actions)
        if (action->is_found && action->method != MASK_NONE)
            json_add_text(entries, action->entry);
    return entries;
}
