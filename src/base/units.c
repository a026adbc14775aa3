#include "base/units.h"

#include "base/roles.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BAD SHARDEAL_ERROR_ARGUMENT
#define KNOWN "angstrom, nm, bohr, eV, meV, hartree, Ry, kcal/mol, kJ/mol, GPa, kbar and debye"

/* From CODATA 2014, which ASE goes by. */
#define BOHR 0.5291772105638411
#define HARTREE 27.211386024367243
#define JOULE (1 / 1.6021766208e-19)
#define MOLE 6.022140857e23
#define PASCAL (JOULE * 1e-30)

/* So many angstrom to the power `length`, times eV to the power `energy`. */
typedef struct unit {
  double size;
  int length, energy;
} unit;

static const struct {
  const char *names; /* between spaces. Case doesn't count, and neither does a plural's s */
  unit is;
} known[] = {
    {" angstrom ang a \xc3\x85 \xe2\x84\xab \xc3\x85ngstr\xc3\xb6m \xc3\xa5ngstr\xc3\xb6m ",
     {1, 1, 0}},
    {" nm nanometer nanometre ", {10, 1, 0}},
    {" bohr a0 ", {BOHR, 1, 0}},
    {" ev electronvolt ", {1, 0, 1}},
    {" mev ", {1e-3, 0, 1}},
    {" hartree ha eh ", {HARTREE, 0, 1}},
    {" ry rydberg ", {HARTREE / 2, 0, 1}},
    {" kcal kilocalorie ", {4184 * JOULE, 0, 1}},
    {" kj kilojoule ", {1000 * JOULE, 0, 1}},
    {" mol mole ", {MOLE, 0, 0}},
    {" gpa ", {1e9 * PASCAL, -3, 1}},
    {" kbar ", {1e8 * PASCAL, -3, 1}},
    {" bar ", {1e5 * PASCAL, -3, 1}},
    {" debye ", {JOULE / 1e11 / 299792458, 1, 0}},
    {" e elementary_charge ", {1, 0, 0}},
};

static bool find_unit(const char *name, size_t length, unit *found) {
  char word[64];
  for (int plural = 0; plural <= (length > 3 && name[length - 1] == 's'); plural++) {
    snprintf(word, sizeof word, " %.*s ", (int)length - plural, name);
    for (size_t i = 0; strncmp(name, "MeV", 3) != 0 && i < sizeof known / sizeof *known; i++)
      if (length && strcasestr(known[i].names, word)) return *found = known[i].is, true;
  }
  return false;
}

/* Reads a product such as "kcal/mol/angstrom", "eV/A^3", "kJ mol-1" or "kilojoule_per_mole". */
static bool parse_units(const char *text, unit *all) {
  *all = (unit){1, 0, 0};
  for (int sign = 1, outer = 1; *text;) {
    const char *per = strstr(text, "_per_");
    size_t length = strncmp(text, "a0", 2) ? strcspn(text, " */^()-0123456789") : 2;
    if (per && per < text + length) length = (size_t)(per - text);
    unit one;
    if (!find_unit(text, length, &one)) return false;
    text += length;
    text += *text == '^' ? 1 : strncmp(text, "**", 2) == 0 ? 2 : 0;
    char *end;
    long power = *text == ' ' ? 0 : strtol(text, &end, 10);
    if (power) text = end;
    if (power < -9 || power > 9) return false;
    int times = outer * sign * (power ? (int)power : 1);
    *all = (unit){times < 0 ? all->size / pow(one.size, -times) : all->size * pow(one.size, times),
                  all->length + times * one.length, all->energy + times * one.energy};
    bool is_per = per && text == per;
    length = is_per ? strlen("_per_") : strspn(text, " */()");
    sign = is_per || memchr(text, '/', length) ? -1 : 1;
    if (memchr(text, ')', length)) outer = 1;
    if (memchr(text, '(', length)) outer = sign, sign = 1;
    text += length;
  }
  return true;
}

static bool has_units(shardeal_field_role role) {
  return shd_role_rules[role].length || shd_role_rules[role].energy;
}

/* NaN unless the text names units of the role. */
static double scale_of(const char *text, shardeal_field_role role) {
  const shd_role_rule *rule = &shd_role_rules[role];
  unit parsed;
  if (!*text || !has_units(role)) return 1;
  if (!strcasecmp(text, "a.u.") || !strcasecmp(text, "au") || !strcasecmp(text, "atomic units"))
    return pow(BOHR, rule->length) * pow(HARTREE, rule->energy);
  return parse_units(text, &parsed) && parsed.length == rule->length &&
                 parsed.energy == rule->energy
             ? parsed.size
             : NAN;
}

double shardeal_field_scale(const shardeal_field *field) {
  return scale_of(field->units, field->role);
}

static bool is_same_size(double a, double b) {
  return fabs(a / b - 1) < 1e-12;
}

/* The units of length and energy that a set of fields has. */
typedef struct system_of_units {
  const char *length, *energy;
} system_of_units;

static shd_name units_in(system_of_units in, shardeal_field_role role) {
  const shd_role_rule *rule = &shd_role_rules[role];
  shd_name name = {""};
  if (has_units(role))
    snprintf(name.text, SHARDEAL_MAX_NAME, "%.100s%s%.100s%s", rule->energy ? in.energy : "",
             rule->length < 0          ? "/"
             : role == SHARDEAL_DIPOLE ? "e*"
                                       : "",
             rule->length ? in.length : "", rule->length == -3 ? "^3" : "");
  return name;
}

static const system_of_units standard = {"angstrom", "eV"};

shd_name shd_units_of(const shardeal_field *field) {
  shd_name name = units_in(standard, field->role);
  if (*field->units) memcpy(name.text, field->units, sizeof field->units);
  return name;
}

bool shd_units_agree(const shardeal_field *a, const shardeal_field *b) {
  shardeal_field_role role = a->role ? a->role : b->role;
  unit one, other;
  if (strcmp(a->units, b->units) == 0) return true;
  if (has_units(role)) return is_same_size(scale_of(a->units, role), scale_of(b->units, role));
  bool has_both = *a->units && *b->units;
  if (!parse_units(a->units, &one) || !parse_units(b->units, &other)) return !has_both;
  return is_same_size(one.size, other.size) &&
         (!has_both || (one.length == other.length && one.energy == other.energy));
}

/* What the field that fills a role is in, or else its look-alike. `atomic` stands in for "a.u.",
 * which has no powers. */
static const char *unit_of_role(const shardeal_schema *schema, shardeal_field_role role,
                                const char *usual, const char *atomic) {
  int first;
  shd_role_holders(schema, role, &first);
  for (int f = 0; first < 0 && f < schema->field_count; f++) {
    const char *units = schema->fields[f].units;
    if (*units && shd_role_resembled(schema, f) == role && !isnan(scale_of(units, role))) first = f;
  }
  if (first < 0) return usual;
  const shardeal_field *field = &schema->fields[first];
  double scale = scale_of(field->units, role);
  return scale == 1 ? usual : scale == scale_of(atomic, role) ? atomic : field->units;
}

static system_of_units system_of(const shardeal_schema *schema) {
  return (system_of_units){unit_of_role(schema, SHARDEAL_POSITIONS, standard.length, "bohr"),
                           unit_of_role(schema, SHARDEAL_ENERGY, standard.energy, "hartree")};
}

static void name_units(shardeal_field *field, shd_name units) {
  snprintf(field->units, sizeof field->units, "%.*s", SHARDEAL_MAX_NAME, units.text);
}

/* A look-alike gets them too, since a later view may give it the role. */
static void name_the_unnamed(shardeal_schema *schema, system_of_units in) {
  for (int f = 0; f < schema->field_count; f++) {
    shardeal_field *field = &schema->fields[f];
    if (!*field->units)
      name_units(field, units_in(in, field->role ? field->role : shd_role_resembled(schema, f)));
  }
}

/* Whether any choice of its fields could follow other units than the standard ones. */
static bool has_other_units(const shardeal_schema *schema) {
  for (int f = 0; f < schema->field_count; f++) {
    const shardeal_field *field = &schema->fields[f];
    shardeal_field_role role = field->role ? field->role : shd_role_resembled(schema, f);
    if (role != SHARDEAL_POSITIONS && role != SHARDEAL_ENERGY) continue;
    double scale = scale_of(field->units, role);
    if (scale != 1 && (field->role || !isnan(scale))) return true;
  }
  return false;
}

void shd_units_settle(shardeal_schema *schema, const shardeal_schema *model) {
  if (has_other_units(model)) name_the_unnamed(schema, system_of(model));
}

void shd_units_keep(shardeal_schema *schema) {
  if (has_other_units(schema)) name_the_unnamed(schema, standard);
}

shardeal_status shardeal_schema_set_units(shardeal_schema *schema, const char *field,
                                          const char *units, shardeal_error *error) {
  int number;
  shardeal_status status = shd_schema_need_field(schema, field, &number, error);
  if (status) return status;
  if (units && strlen(units) > SHARDEAL_MAX_NAME)
    return shardeal_fail(error, BAD, "the units of field '%s' are longer than %d bytes", field,
                         SHARDEAL_MAX_NAME);
  snprintf(schema->fields[number].units, sizeof schema->fields->units, "%s", units ? units : "");
  return SHARDEAL_OK;
}

static shardeal_status fail_unknown(const char *units, shardeal_field_role role,
                                    shardeal_status status, shardeal_error *error) {
  return shardeal_fail(error, status, "'%s' is no known unit of %s; the units are made of " KNOWN,
                       units, role == SHARDEAL_POSITIONS ? "length" : shd_role_rules[role].name);
}

shardeal_status shd_schema_declare(shardeal_schema *schema, const shd_list *roles,
                                   const shd_list *units, shardeal_error *error) {
  shardeal_status status = shd_roles_declare(schema, roles, error);
  if (status) return shd_in_context(error, status, "option roles");
  for (int i = 0, f; !status && i < units->count; i++) {
    if (shd_schema_need_field_or_role(schema, units->names[i], &f, NULL)) continue;
    const shardeal_field *field = &schema->fields[f];
    status = shardeal_schema_set_units(schema, field->name, units->values[i], error);
    if (!status && isnan(shardeal_field_scale(field)))
      status = fail_unknown(field->units, field->role, BAD, error);
  }
  shd_units_settle(schema, schema);
  return shd_in_context(error, status, "option units");
}

shardeal_status shd_check_declared(shardeal_schema *const *schemas, int count,
                                   const shd_list *roles, const shd_list *units,
                                   shardeal_error *error) {
  for (int i = 0, field; i < roles->count + units->count; i++) {
    bool is_role = i < roles->count;
    const char *name = is_role ? shd_declared_field(roles, i) : units->names[i - roles->count];
    shardeal_status status = name ? BAD : SHARDEAL_OK;
    for (int s = count - 1; status && s >= 0; s--)
      status = (is_role ? shd_schema_need_field : shd_schema_need_field_or_role)(schemas[s], name,
                                                                                 &field, error);
    if (status) return shd_in_context(error, BAD, "option %s", is_role ? "roles" : "units");
  }
  return SHARDEAL_OK;
}

static shardeal_status parse_pairs(const char *text, shd_list *list, shardeal_error *error) {
  *list = (shd_list){0};
  return text && *text ? shd_list_parse(text, true, list, error) : SHARDEAL_OK;
}

shardeal_status shardeal_schema_declare(shardeal_schema *schema, const char *roles,
                                        const char *units, shardeal_error *error) {
  shd_list role_list, unit_list = {0};
  shardeal_status status = parse_pairs(roles, &role_list, error);
  if (!status) status = parse_pairs(units, &unit_list, error);
  if (!status) status = shd_schema_declare(schema, &role_list, &unit_list, error);
  if (!status) status = shd_check_declared(&schema, 1, &role_list, &unit_list, error);
  shd_list_free(&role_list);
  shd_list_free(&unit_list);
  return status;
}

static shardeal_status choose_system(const shd_list *asked, system_of_units *to,
                                     shardeal_error *error) {
  for (int i = 0; i < asked->count; i++) {
    bool is_length = strcmp(asked->names[i], "length") == 0;
    const char *name = asked->values[i];
    if (!name || !*name || (!is_length && strcmp(asked->names[i], "energy") != 0))
      return shardeal_fail(error, BAD, "expected length=UNIT or energy=UNIT, not '%s'",
                           asked->names[i]);
    shardeal_field_role role = is_length ? SHARDEAL_POSITIONS : SHARDEAL_ENERGY;
    const char *atomic = is_length ? "bohr" : "hartree";
    if (isnan(scale_of(name, role))) return fail_unknown(name, role, BAD, error);
    *(is_length ? &to->length : &to->energy) =
        scale_of(name, role) == scale_of(atomic, role) ? atomic : name;
  }
  return SHARDEAL_OK;
}

static shardeal_status convert_field(shardeal_field *field, system_of_units to, double *factor,
                                     shardeal_error *error) {
  *factor = 1;
  if (!has_units(field->role)) return SHARDEAL_OK;
  shd_name units = units_in(to, field->role);
  double from = shardeal_field_scale(field), size = scale_of(units.text, field->role);
  if (isnan(from) || isnan(size)) {
    fail_unknown(isnan(from) ? field->units : units.text, field->role, BAD, error);
    return shd_in_context(error, SHARDEAL_ERROR_DATA, "field '%s'", field->name);
  }
  if (!is_same_size(from, size)) *factor = from / size;
  if (*factor != 1 && !shardeal_type_is_float(field->type))
    return shardeal_fail(
        error, SHARDEAL_ERROR_DATA,
        "field '%s' holds %s, and only floats can be converted; convert it with shardeal pack "
        "--cast %s=float64",
        field->name, shardeal_type_name(field->type), field->name);
  name_units(field, units);
  return SHARDEAL_OK;
}

shardeal_status shardeal_schema_convert(shardeal_schema *schema, const char *units, double *factors,
                                        shardeal_error *error) {
  system_of_units to = system_of(schema);
  name_the_unnamed(schema, to);
  shd_name length = units_in(to, SHARDEAL_POSITIONS), energy = units_in(to, SHARDEAL_ENERGY);
  to = (system_of_units){length.text, energy.text}; /* the fields' own texts are about to change */
  shd_list asked;
  shardeal_status status = parse_pairs(units, &asked, error);
  if (!status) status = choose_system(&asked, &to, error);
  for (int f = 0; !status && f < schema->field_count; f++)
    status = convert_field(&schema->fields[f], to, &factors[f], error);
  int positions;
  if (!status && shd_role_holders(schema, SHARDEAL_POSITIONS, &positions))
    schema->cutoff *= factors[positions];
  shd_list_free(&asked);
  return status;
}

shardeal_status shardeal_scale(const void *from, void *to, shardeal_type type, int64_t count,
                               double factor, shardeal_error *error) {
  enum { RUN = 512 };
  shardeal_status status = SHARDEAL_OK;
  for (int64_t done = 0; !status && done < count; done += RUN) {
    double values[RUN];
    int64_t length = shd_min(RUN, count - done), at = done * (int64_t)shardeal_type_size(type);
    status =
        shardeal_convert((const char *)from + at, type, values, SHARDEAL_FLOAT64, length, error);
    for (int64_t i = 0; !status && i < length; i++) values[i] *= factor;
    if (!status)
      status = shardeal_convert(values, SHARDEAL_FLOAT64, (char *)to + at, type, length, error);
  }
  return status;
}
