/* The calls of meaning.h. */
#include "support/checks.h"

#include <math.h>
#include <shardeal/meaning.h>

#define BAD_USE SHARDEAL_ERROR_ARGUMENT
#define BAD_DATA SHARDEAL_ERROR_DATA
#define BOHR 0.52917721
#define HARTREE 27.211386

enum { POS, ENERGY, FLAG, GRADIENT, KIND, FIELDS };

static void add(shardeal_schema *schema, const char *name, shardeal_type type, const char *level) {
  assert_ok(shardeal_schema_add_field(schema, name, type, level, level != NULL, (int64_t[]){3},
                                      NULL, &failure));
}

static int create(void **state) {
  assert_ok(shardeal_schema_create((shardeal_schema **)state, &failure));
  add(*state, "pos", SHARDEAL_FLOAT64, "node");
  add(*state, "REF_energy", SHARDEAL_FLOAT64, NULL);
  add(*state, "has_REF_energy", SHARDEAL_BOOL, NULL);
  add(*state, "gradient", SHARDEAL_FLOAT32, "node");
  add(*state, "kind", SHARDEAL_INT8, NULL);
  return 0;
}

static int destroy(void **state) {
  shardeal_schema_destroy(*state);
  return 0;
}

static int holder(const shardeal_schema *schema, shardeal_field_role role) {
  int field;
  assert_ok(shardeal_schema_find_role(schema, role, &field, &failure));
  return field;
}

static bool is_near(double value, double expected) {
  return fabs(value / expected - 1) < 1e-7;
}

static void names_give_roles_and_flags(void **state) {
  assert_equal(holder(*state, SHARDEAL_ENERGY), ENERGY);
  assert_equal(holder(*state, SHARDEAL_FORCES), GRADIENT);
  assert_equal(holder(*state, SHARDEAL_STRESS), -1);
  assert_equal(shardeal_schema_field(*state, ENERGY)->presence, FLAG);
  assert_string_equal(shardeal_field_role_name(SHARDEAL_TOTAL_CHARGE), "total_charge");
  assert_null(shardeal_field_role_name(SHARDEAL_NO_ROLE));
  assert_null(shardeal_field_role_name(SHARDEAL_DIPOLE_WEIGHT + 1));
}

static void a_declaration_settles_a_doubt(void **state) {
  int field;
  add(*state, "energy", SHARDEAL_FLOAT32, NULL);
  assert_status(shardeal_schema_find_role(*state, SHARDEAL_ENERGY, &field, &failure), BAD_DATA,
                "'REF_energy' and 'energy'");
  assert_ok(shardeal_schema_declare(*state, "energy=energy,forces=none", NULL, &failure));
  assert_equal(holder(*state, SHARDEAL_ENERGY), FIELDS);
  assert_equal(holder(*state, SHARDEAL_FORCES), -1);
  assert_status(shardeal_schema_declare(*state, "energy=e", NULL, &failure), BAD_USE, "'e'");
  assert_status(shardeal_schema_declare(*state, NULL, "pos=eV", &failure), BAD_USE, "length");
}

static void a_roles_text_reads_back(void **state) {
  const char *texts[] = {"spin", "spare energy", "none", ""};
  for (int k = 0; k < COUNT(texts); k++) {
    assert_ok(shardeal_schema_set_role(*state, "kind", texts[k], &failure));
    shardeal_role_text found = shardeal_field_role_text(shardeal_schema_field(*state, KIND));
    assert_string_equal(found.text, texts[k]);
  }
  assert_status(shardeal_schema_set_role(*state, "kind", "cell", &failure), BAD_USE, "9 numbers");
  assert_status(shardeal_schema_set_role(*state, "kind", "sort", &failure), BAD_USE, "'sort'");
  assert_status(shardeal_schema_set_role(*state, "kind", NULL, &failure), BAD_USE, "NULL");
}

static void a_selection_keeps_the_meaning_and_outlives_its_source(void **state) {
  const char *names[] = {"bulk", "slab"};
  assert_ok(shardeal_schema_set_categories(*state, "kind", names, 2, &failure));
  assert_ok(shardeal_schema_set_grid(*state, "kind", "0123", &failure));
  shardeal_schema *chosen;
  assert_ok(shardeal_schema_select(*state, (const char *[]){"kind", "REF_energy"},
                                   (const char *[]){NULL, "y"}, 2, &chosen, &failure));
  shardeal_schema_destroy(*state);
  *state = chosen;
  assert_equal(holder(chosen, SHARDEAL_ENERGY), 1);
  assert_equal(shardeal_schema_field(chosen, 1)->presence, 2);
  assert_string_equal(shardeal_schema_field(chosen, 2)->name, "has_y");
  assert_string_equal(shardeal_schema_field(chosen, 0)->categories[1], "slab");
  assert_string_equal(shardeal_schema_field(chosen, 0)->grid, "0123");
}

static void flags_and_categories_are_checked_and_can_be_taken_away(void **state) {
  assert_status(shardeal_schema_set_presence(*state, "kind", "pos", &failure), BAD_USE, "'pos'");
  assert_status(shardeal_schema_set_presence(*state, "kind", "kind", &failure), BAD_USE, "another");
  assert_ok(shardeal_schema_set_presence(*state, "REF_energy", NULL, &failure));
  assert_equal(shardeal_schema_field(*state, ENERGY)->presence, -1);
  const char *names[] = {"bulk", NULL};
  assert_status(shardeal_schema_set_categories(*state, "kind", names, 2, &failure), BAD_USE,
                "name");
  assert_ok(shardeal_schema_set_categories(*state, "kind", names, 1, &failure));
  assert_ok(shardeal_schema_set_categories(*state, "kind", NULL, 0, &failure));
  assert_null(shardeal_schema_field(*state, KIND)->categories);
}

static void units_are_read_in_their_usual_spellings(void **state) {
  const double kcal = 0.043364104, kj = 0.010364270;
  const struct {
    const char *text;
    double scale;
  } cases[] = {{"eV/\xc3\x85", 1},
               {"Hartree/Bohr", HARTREE / BOHR},
               {"a.u.", HARTREE / BOHR},
               {"kcal/mol/angstrom", kcal},
               {"kcal/(mol*Ang)", kcal},
               {"kJ mol-1 nm-1", kj / 10},
               {"kilojoule_per_mole / nanometer", kj / 10},
               {"meV A^-1", 1e-3},
               {"MeV/A", NAN},
               {"eV", NAN},
               {"eV/furlong", NAN}};
  for (int k = 0; k < COUNT(cases); k++) {
    assert_ok(shardeal_schema_set_units(*state, "gradient", cases[k].text, &failure));
    double scale = shardeal_field_scale(shardeal_schema_field(*state, GRADIENT));
    require(isnan(cases[k].scale) ? isnan(scale) : is_near(scale, cases[k].scale), "%s gives %.9g",
            cases[k].text, scale);
  }
}

static void a_conversion_gives_each_fields_factor(void **state) {
  double factors[FIELDS];
  assert_ok(shardeal_schema_declare(*state, NULL, "pos=bohr,energy=hartree", &failure));
  assert_ok(shardeal_schema_convert(*state, "length=angstrom", factors, &failure));
  assert_true(is_near(factors[POS], BOHR) && is_near(factors[GRADIENT], 1 / BOHR));
  assert_true(factors[ENERGY] == 1 && factors[KIND] == 1);
  assert_string_equal(shardeal_schema_field(*state, GRADIENT)->units, "hartree/angstrom");
  assert_status(shardeal_schema_convert(*state, "mass=kg", factors, &failure), BAD_USE, "'mass'");
}

static void floats_are_scaled_in_place(void **state) {
  (void)state;
  float values[1000];
  for (int i = 0; i < COUNT(values); i++) values[i] = (float)i;
  assert_ok(shardeal_scale(values, values, SHARDEAL_FLOAT32, COUNT(values), 3, &failure));
  for (int i = 0; i < COUNT(values); i++) assert_equal(values[i], 3 * i);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(names_give_roles_and_flags),
      TEST(a_declaration_settles_a_doubt),
      TEST(a_roles_text_reads_back),
      TEST(a_selection_keeps_the_meaning_and_outlives_its_source),
      TEST(flags_and_categories_are_checked_and_can_be_taken_away),
      TEST(units_are_read_in_their_usual_spellings),
      TEST(a_conversion_gives_each_fields_factor),
      TEST(floats_are_scaled_in_place),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
