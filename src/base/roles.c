#include "base/roles.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BAD SHARDEAL_ERROR_ARGUMENT
#define PER_ROW .is_per_row = true

const shd_role_rule shd_role_rules[] = {
    [SHARDEAL_NO_ROLE] = {NULL, "", "", .sizes = {0}},
    [SHARDEAL_ELEMENTS] =
        {"elements", "z Z atomic_numbers atomic_number numbers nuclear_charges", "", PER_ROW, {1}},
    [SHARDEAL_POSITIONS] = {"positions",
                            "pos positions position R coordinates coords coord conformations",
                            "",
                            PER_ROW,
                            {3},
                            SHD_VECTOR,
                            .length = 1},
    [SHARDEAL_CELL] = {"cell", "cell lattice", "cell lattice box", .sizes = {9}, SHD_VECTOR,
                       .length = 1},
    [SHARDEAL_PERIODIC] = {"periodic", "pbc periodic", "pbc periodic", .sizes = {1, 3}},
    [SHARDEAL_FIXED] = {"fixed", "fixed !move_mask", "", PER_ROW, {1, 3}},
    [SHARDEAL_ENERGY] = {"energy", "energy energies REF_energy E", "energ", .sizes = {1},
                         .energy = 1},
    [SHARDEAL_FORCES] =
        {"forces", "forces force REF_forces REF_force F", "force", PER_ROW, {3}, SHD_VECTOR, -1, 1},
    [SHARDEAL_GRADIENT] =
        {"gradient", "gradient gradients", "grad", PER_ROW, {3}, SHD_VECTOR, -1, 1},
    [SHARDEAL_STRESS] = {"stress", "stress REF_stress", "stress", .sizes = {6, 9}, SHD_TENSOR, -3,
                         1},
    [SHARDEAL_VIRIAL] = {"virial", "virial virials REF_virial REF_virials", "virial",
                         .sizes = {6, 9}, SHD_TENSOR, .energy = 1},
    [SHARDEAL_DIPOLE] = {"dipole", "dipole REF_dipole", "", .sizes = {3}, SHD_VECTOR, .length = 1},
    [SHARDEAL_TOTAL_CHARGE] = {"total_charge", "total_charge charge", "charge", .sizes = {1}},
    [SHARDEAL_SPIN] = {"spin", "spin total_spin", "spin multiplicity", .sizes = {1}},
    [SHARDEAL_TIME] = {"time", "time timestamp datetime", "", .sizes = {1}},
    [SHARDEAL_WEIGHT] = {"weight", "config_weight", "", .sizes = {1}},
    [SHARDEAL_ENERGY_WEIGHT] = {"energy_weight", "config_energy_weight", "", .sizes = {1}},
    [SHARDEAL_FORCES_WEIGHT] = {"forces_weight", "config_forces_weight", "", .sizes = {1}},
    [SHARDEAL_STRESS_WEIGHT] = {"stress_weight", "config_stress_weight", "", .sizes = {1}},
    [SHARDEAL_VIRIAL_WEIGHT] = {"virial_weight", "config_virials_weight config_virial_weight", "",
                                .sizes = {1}},
    [SHARDEAL_DIPOLE_WEIGHT] = {"dipole_weight", "config_dipole_weight", "", .sizes = {1}},
};

const char *shardeal_field_role_name(shardeal_field_role role) {
  return (unsigned)role < SHD_ROLE_COUNT ? shd_role_rules[role].name : NULL;
}

shardeal_field_role shd_role_named(const char *name) {
  for (shardeal_field_role role = 1; role < SHD_ROLE_COUNT; role++)
    if (strcmp(name, shd_role_rules[role].name) == 0) return role;
  return SHARDEAL_NO_ROLE;
}

/* The rest of `words` from the first that a name is, or contains; or NULL. Case counts only for a
 * single letter. */
static const char *find_word(const char *words, const char *name, bool may_contain) {
  for (size_t length; *words; words += length + (words[length] == ' ')) {
    length = strcspn(words, " ");
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)length, words);
    const char *plain = word + (*word == '!');
    if (may_contain ? strcasestr(name, plain) != NULL
                    : (plain[1] ? strcasecmp : strcmp)(name, plain) == 0)
      return words;
  }
  return NULL;
}

bool shd_role_fits(shardeal_field_role role, const shardeal_field *field) {
  const shd_role_rule *rule = &shd_role_rules[role];
  bool is_truth = role == SHARDEAL_PERIODIC || role == SHARDEAL_FIXED;
  return rule->is_per_row == (field->level != SHARDEAL_PER_SAMPLE) && !field->index_count &&
         (is_truth || field->type != SHARDEAL_BOOL) && field->row_elements > 0 &&
         (field->row_elements == rule->sizes[0] || field->row_elements == rule->sizes[1]);
}

/* `pack` stores a frame's charge as charge_2 where its atoms have a charge too. */
static shd_name own_name(const shardeal_schema *schema, const shardeal_field *field) {
  shd_name name;
  int length = snprintf(name.text, sizeof name.text, "%s", field->name);
  if (length < 3 || strcmp(name.text + length - 2, "_2") != 0) return name;
  name.text[length - 2] = '\0';
  const shardeal_field *namesake = shd_field_named(schema, name.text);
  if (!namesake || namesake->level == field->level) name.text[length - 2] = '_';
  return name;
}

static shardeal_field_role usual_role(const shardeal_schema *schema, const shardeal_field *field) {
  shd_name name = own_name(schema, field);
  for (shardeal_field_role role = 1; role < SHD_ROLE_COUNT; role++)
    if (shd_role_fits(role, field) && find_word(shd_role_rules[role].usual, name.text, false))
      return role;
  return SHARDEAL_NO_ROLE;
}

static void give_role(shardeal_field *field, shardeal_field_role role) {
  const char *word = find_word(shd_role_rules[role].usual, field->name, false);
  if (field->role != role) field->is_negated = word && *word == '!';
  field->role = role;
  field->is_spare = false;
}

shardeal_status shardeal_schema_add_field(shardeal_schema *schema, const char *name,
                                          shardeal_type type, const char *level, int ndim,
                                          const int64_t *shape, const char *indexes,
                                          shardeal_error *error) {
  int number = schema->field_count;
  shardeal_status status =
      shd_schema_add_plain_field(schema, name, type, level, ndim, shape, indexes, error);
  if (status) return status;
  give_role(&schema->fields[number], usual_role(schema, &schema->fields[number]));
  shd_link_by_name(schema, number);
  return SHARDEAL_OK;
}

/* Most frames have no charge and no spin, and a setting such as CASTEP's mix_charge_amp is neither.
 * So for those roles only a name's last word counts. */
static const char *telling_part(const char *name, shardeal_field_role role) {
  const char *last = strrchr(name, '_');
  return last && (role == SHARDEAL_TOTAL_CHARGE || role == SHARDEAL_SPIN) ? last + 1 : name;
}

shardeal_field_role shd_role_resembled(const shardeal_schema *schema, int number) {
  const shardeal_field *field = &schema->fields[number];
  if (field->role || field->is_spare || field->category_count) return SHARDEAL_NO_ROLE;
  for (shardeal_field_role role = 1; role < SHD_ROLE_COUNT; role++) {
    const shd_role_rule *rule = &shd_role_rules[role];
    /* An atom's own charge or spin is no misshapen total. */
    bool is_misshapen = *rule->stems && role < SHARDEAL_TOTAL_CHARGE && field->name[1] &&
                        find_word(rule->usual, field->name, false);
    if ((is_misshapen || (shd_role_fits(role, field) &&
                          find_word(rule->stems, telling_part(field->name, role), true))) &&
        !shd_is_flag(schema, number))
      return role;
  }
  return SHARDEAL_NO_ROLE;
}

int shd_role_holders(const shardeal_schema *schema, shardeal_field_role role, int *first) {
  int count = 0;
  *first = -1;
  for (int f = 0; f < schema->field_count; f++)
    if (shd_fills(&schema->fields[f], role) && count++ == 0) *first = f;
  return count;
}

/* `field` is -1 to leave the role empty. */
static void fill_role(shardeal_schema *schema, shardeal_field_role role, int field) {
  for (int f = 0; f < schema->field_count; f++)
    schema->fields[f].is_spare |=
        shd_fills(&schema->fields[f], role) ||
        (field < 0 && shd_role_filled(shd_role_resembled(schema, f)) == shd_role_filled(role));
  if (field >= 0) give_role(&schema->fields[field], role);
  schema->left_out &= ~(1u << shd_role_filled(role));
}

void shd_role_by_new_name(shardeal_schema *schema, int number) {
  const shardeal_field *field = &schema->fields[number];
  shardeal_field_role role = usual_role(schema, field);
  bool is_alike = shd_role_filled(field->role) == shd_role_filled(role);
  if (role && (is_alike || !field->role || field->is_spare))
    fill_role(schema, is_alike ? field->role : role, number);
}

void shd_roles_inherit(shardeal_schema *schema, const shardeal_schema *parent) {
  uint32_t misleading = 1u << SHARDEAL_CELL | 1u << SHARDEAL_PERIODIC | 1u << SHARDEAL_TIME;
  for (int f = 0; f < schema->field_count; f++)
    if (schema->fields[f].is_spare) misleading |= 1u << shd_role_filled(schema->fields[f].role);
  int first;
  for (shardeal_field_role role = 1; role < SHD_ROLE_COUNT; role++)
    if ((misleading >> role & 1) && shd_role_holders(parent, role, &first) &&
        !shd_role_holders(schema, role, &first))
      schema->left_out |= 1u << role;
}

static shardeal_status fail_shape(shardeal_field_role role, const shardeal_field *field,
                                  shardeal_status status, shardeal_error *error) {
  const shd_role_rule *rule = &shd_role_rules[role];
  char other[16] = "";
  if (rule->sizes[1]) snprintf(other, sizeof other, " or %d", rule->sizes[1]);
  return shardeal_fail(
      error, status, "field '%s' can't have the role %s, which takes %d%s %s per %s", field->name,
      rule->name, rule->sizes[0], other, *other || rule->sizes[0] > 1 ? "numbers" : "number",
      rule->is_per_row ? "row of a level" : "sample");
}

static shardeal_status refuse_look_alikes(const shardeal_schema *schema, shardeal_field_role role,
                                          shardeal_error *error) {
  int other;
  if ((role == SHARDEAL_STRESS && shd_role_holders(schema, SHARDEAL_VIRIAL, &other)) ||
      (role == SHARDEAL_VIRIAL && shd_role_holders(schema, SHARDEAL_STRESS, &other)))
    return SHARDEAL_OK; /* one follows from the other */
  for (int f = 0; f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    shardeal_field_role like = shd_role_resembled(schema, f);
    if (shd_role_filled(like) != role) continue;
    const char *name = shd_role_rules[like].name;
    if (shd_role_fits(like, field))
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "no field has the role %s, but '%s' looks like it; open the data with "
                           "the option roles %s=%s, or roles %s=none",
                           name, field->name, name, field->name, name);
    fail_shape(like, field, SHARDEAL_ERROR_DATA, error);
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "%s; if it is something else, open the data with the option roles %s=none",
                         error ? error->message : "", name);
  }
  return SHARDEAL_OK;
}

shardeal_status shardeal_schema_find_role(const shardeal_schema *schema, shardeal_field_role role,
                                          int *field, shardeal_error *error) {
  const char *name = shardeal_field_role_name(role = shd_role_filled(role));
  int count = shd_role_holders(schema, role, field);
  if (!name) return shardeal_fail(error, BAD, "%d is no role", role);
  if (schema->left_out >> role & 1)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                         "the chosen fields leave out the one with the role %s; choose it too, or "
                         "open the data with the option roles %s=none",
                         name, name);
  if (count < 2) return count ? SHARDEAL_OK : refuse_look_alikes(schema, role, error);
  const shardeal_field *first = &schema->fields[*field], *second = first + 1;
  while (!shd_fills(second, role)) second++;
  return shardeal_fail(
      error, SHARDEAL_ERROR_DATA,
      "both '%s' and '%s' could have the role %s; open the data with the option roles "
      "%s=%s, or name the other",
      first->name, second->name, name, shd_role_rules[first->role].name, first->name);
}

shardeal_status shd_schema_need_role(const shardeal_schema *schema, shardeal_field_role role,
                                     int *field, shardeal_error *error) {
  shardeal_status status = shardeal_schema_find_role(schema, role, field, error);
  if (status || *field >= 0) return status;
  const shd_role_rule *rule = &shd_role_rules[role];
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "it needs a field with the role %s, such as '%.*s' with %d number%s per %s; "
                       "the option roles %s=FIELD names another",
                       rule->name, (int)strcspn(rule->usual, " "), rule->usual, rule->sizes[0],
                       rule->sizes[0] > 1 ? "s" : "",
                       rule->is_per_row ? "row of a level" : "sample", rule->name);
}

shardeal_status shd_schema_need_field_or_role(const shardeal_schema *schema, const char *name,
                                              int *field, shardeal_error *error) {
  shardeal_field_role role = !name || shd_field_named(schema, name) ? 0 : shd_role_named(name);
  return role ? shd_schema_need_role(schema, role, field, error)
              : shd_schema_need_field(schema, name, field, error);
}

static shardeal_status need_role_named(const char *name, shardeal_field_role *role,
                                       shardeal_error *error) {
  if ((*role = shd_role_named(name))) return SHARDEAL_OK;
  shardeal_fail(error, BAD, "unknown role '%s'; the roles are:", name);
  for (int r = 1; error && r < SHD_ROLE_COUNT; r++)
    shardeal_fail(error, BAD, "%s%s %s", error->message, r > 1 ? "," : "", shd_role_rules[r].name);
  return BAD;
}

const char *shd_declared_field(const shd_list *roles, int item) {
  const char *name = roles->values[item];
  return name && strcmp(name, "none") != 0 ? name : NULL;
}

shardeal_status shd_roles_declare(shardeal_schema *schema, const shd_list *roles,
                                  shardeal_error *error) {
  for (int i = 0; i < roles->count; i++) {
    shardeal_field_role role;
    shardeal_status status = need_role_named(roles->names[i], &role, error);
    if (status) return status;
    const char *name = shd_declared_field(roles, i);
    int field = shardeal_schema_find_field(schema, name);
    if (field >= 0 && !shd_role_fits(role, &schema->fields[field]))
      return fail_shape(role, &schema->fields[field], BAD, error);
    if (field >= 0 || !name) fill_role(schema, role, field);
  }
  return SHARDEAL_OK;
}

shardeal_role_text shardeal_field_role_text(const shardeal_field *field) {
  shardeal_role_text made = {""};
  if (field->role)
    snprintf(made.text, sizeof made.text, "%s%s%s", field->is_spare ? "spare " : "",
             field->is_negated ? "not " : "", shd_role_rules[field->role].name);
  return field->role || !field->is_spare ? made : (shardeal_role_text){"none"};
}

static bool take_word(const char **text, const char *word) {
  bool starts = strncmp(*text, word, strlen(word)) == 0;
  if (starts) *text += strlen(word);
  return starts;
}

shardeal_status shardeal_schema_set_role(shardeal_schema *schema, const char *name,
                                         const char *text, shardeal_error *error) {
  int number;
  shardeal_status status = shd_schema_need_field(schema, name, &number, error);
  if (status) return status;
  shardeal_field *field = &schema->fields[number];
  shardeal_field_role role = SHARDEAL_NO_ROLE;
  if (!text) return shardeal_fail(error, BAD, "the role of field '%s' is NULL", name);
  bool is_none = strcmp(text, "none") == 0, is_spare = take_word(&text, "spare ");
  bool is_negated = take_word(&text, "not ");
  if (*text && !is_none) status = need_role_named(text, &role, error);
  if (status) return shd_in_context(error, status, "field '%s'", name);
  if (role && !is_spare && !shd_role_fits(role, field)) return fail_shape(role, field, BAD, error);
  field->role = role;
  field->is_spare = is_spare || is_none;
  field->is_negated = is_negated;
  return SHARDEAL_OK;
}

shardeal_status shd_element_named(const char *name, int *number, shardeal_error *error) {
  int64_t z = 0;
  if (!shd_parse_integer(name, &z))
    for (z = 0; z < SHARDEAL_ELEMENT_COUNT; z++) {
      const char *symbol = shardeal_element_symbols + 2 * z;
      size_t length = symbol[1] == ' ' ? 1 : 2;
      if (strlen(name) == length && memcmp(name, symbol, length) == 0) break;
    }
  *number = z >= 0 && z < SHARDEAL_ELEMENT_COUNT ? (int)z : -1;
  if (*number >= 0) return SHARDEAL_OK;
  return shardeal_fail(
      error, BAD, "unknown element '%s'; give a symbol, such as Fe, or an atomic number", name);
}
