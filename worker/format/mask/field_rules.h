/* Excludes and masks the members of JSON records, by the entries of `exclude` and `mask`.
 *
 * An entry is a field's name, or the name of its column, or a path. A path goes through arrays, so `lines.cost` is the
 * member `cost` of every element of `lines`. It also reaches into a field whose text is JSON. */
#pragma once

#include "worker/format/mask/masker.h"
#include "worker/interface/row.h"

typedef struct FieldRules FieldRules;

/* Returns rules that change nothing yet. Borrows `collection`, for its key and for the names of its columns. */
FieldRules *field_rules_new(const Collection *collection);
void field_rules_free(FieldRules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FieldRules, field_rules_free)

/* Each adds an entry. It holds for the whole record, for the row that any `into.row` finds in it, and for the keys in
 * the mark ROW_UNCHANGED. Where entries meet, the later one wins, so exclusions are added last. */
void field_rules_add_mask(FieldRules *rules, const char *entry, MaskMethod method);
void field_rules_add_exclusion(FieldRules *rules, const char *entry);

/* Has the rules leave a value as it is if it looks masked already. */
void field_rules_spare_masked(FieldRules *rules);

/* Returns what is left of a record's JSON text. The caller frees it. */
char *field_rules_apply_to_record(FieldRules *rules, const char *text);

/* Returns what is left of the JSON text of a record's field, for the caller to free. Returns NULL if it is excluded. */
char *field_rules_apply_to_field(FieldRules *rules, const char *field, const char *text);

/* Returns the text that is left of a cell, which is good until the next call, and sets its kind. Returns NULL if it is
 * excluded. */
const char *field_rules_apply_to_cell(FieldRules *rules, Cell *cell, const char *text);

/* Returns how a record's field is masked as a whole. */
MaskMethod field_rules_find_mask(FieldRules *rules, const char *field);

/* Returns a new list of the masks that have met their fields so far, even if the values were null. */
Names *field_rules_list_found(const FieldRules *rules);
