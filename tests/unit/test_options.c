/* The names and the syntax of options. */
#include "support/checks.h"

#include <shardeal/options.h>
#include <string.h>

/* Every option of the manual, with values that it takes and values that it refuses. */
static const struct {
  const char *name, *good[5], *bad[8];
} syntax[] = {
    {"fields", {"x", "a,b/c,/d"}, {"", "a,,b", "a,"}},
    {"sample-axis", {"y"}, {""}},
    {"roles", {"energy=dft_energy", "energy=e,stress=none"}, {"", "energy=a,energy=b"}},
    {"units", {"pos=bohr", "pos=nm,energy=kcal/mol"}, {"", "=bohr"}},
    {"decode", {"on", "off"}, {"2"}},
    {"unwritten", {"refuse", "fill"}, {"zero"}},
    {"missing", {"refuse", "fill"}, {"drop"}},
    {"shared-memory", {"auto", "off"}, {"sometimes"}},
    {"copies", {"1", "64"}, {"0", "-2", "two"}},
    {"memory", {"1000", "512M", "4G", "64K"}, {"-1G", "4X", "G", "99999999999999G"}},
    {"hold", {"auto", "memory", "files"}, {"disk"}},
    {"spill", {"/scratch"}, {""}},
    {"timeout", {"0.5", "1800", "never"}, {"-1", "nan", "soon"}},
    {"batch-size", {"1", "4096"}, {"0", "-4", "4x", "1.5", "", "99999999999999999999"}},
    {"global-batch", {"7", "all"}, {"0", "-1", "most"}},
    {"schedule", {"8", "8,16,32"}, {"8,0,32", "8,-1", "8,,16", "8,x", ""}},
    {"tail", {"balance", "keep", "drop", "pad"}, {"wrap", "bal", "keep,drop"}},
    {"fill-empty", {"on", "off"}, {"2"}},
    {"epochs", {"1", "forever"}, {"-1", "always"}},
    {"steps", {"1", "5000000000"}, {"-1", "x"}},
    {"seed", {"0", "18446744073709551615", "random"}, {"-1", "18446744073709551616", "0.5"}},
    {"shuffle", {"global", "local", "block", "none"}, {"yes"}},
    {"split", {"8,1,1", "0.8,0.2", "1,0"}, {"8,-1", "1,nan", "1,inf", "a,b"}},
    {"part", {"0", "2"}, {"-1", "test"}},
    {"split-seed", {"0", "18446744073709551615"}, {"-1"}},
    {"overlap", {"on", "off"}, {"2"}},
    {"replace", {"on", "off"}, {"maybe"}},
    {"weights", {"w"}, {""}},
    {"mix", {"3,1", "0.5,0,0.5"}, {"3,-1", "nan,1", "x"}},
    {"repeat", {"1,4", "0.5,0"}, {"1,-4", "nan", "x"}},
    {"draws", {"1", "5000000000"}, {"-5", "all of them"}},
    {"block", {"1", "4096"}, {"0"}},
    {"window", {"1", "1000000"}, {"0"}},
    {"cost", {"edge"}, {""}},
    {"max-rows", {"node=100", "node=1,sample=8"}, {"node", "node=", "=4", "node=-1", "node=x"}},
    {"max-padded-rows", {"token=4096"}, {"token", "token=0"}},
    {"regroup", {"4096"}, {"0", "16777217"}},
    {"skip-oversized", {"on", "off"}, {"2"}},
    {"static-shapes", {"on", "off"}, {"2"}},
    {"cutoff", {"6", "4.5", "1e-3"}, {"0", "-1", "nan", "inf", "1e200", "6A", ""}},
    {"pair-cutoffs", {"H:H=3", "H:O=4,1:6=2.5"}, {"H:H", "H:H=far", ""}},
    {"edge-level", {"near"}, {""}},
    {"max-neighbours", {"1", "300"}, {"0", "-1", "2.5"}},
    {"keep-ties", {"on", "off"}, {"2"}},
    {"edge-fields", {"length", "offset,vector,length"}, {"angle", "vector,", ""}},
    {"triplets", {"on", "off"}, {"2"}},
    {"angles", {"3", "2.5"}, {"0", "-1", "nan"}},
    {"count-only", {"on", "off"}, {"2"}},
    {"rotate", {"forces=vector,stress=tensor,rgb=scalar", "on"}, {"forces=matrix", "forces=", ""}},
    {"windows", {"x=t:-1/0,y=t:1"}, {"x"}},
    {"windows-by", {"run"}, {""}},
    {"across-files", {"on", "off"}, {"2"}},
    {"crop", {"token=512"}, {"token", "token=0"}},
    {"crop-at", {"random", "start"}, {"end"}},
    {"positions", {"token"}, {""}},
    {"channels", {"x=0/3/7", "x=2,y=1/0@1"}, {"x", "x="}},
    {"references", {"energy=1:-13.6/8:-2042"}, {"energy", "energy="}},
    {"references-by", {"numbers"}, {""}},
    {"normalize", {"x=0:1", "x=1/2:3/4,y=0:2"}, {"x"}},
    {"lookup", {"z=1/6/8"}, {"z"}},
    {"cast", {"float32", "x=int8,y=float16", "float16,y=float64"}, {"x=float8", "x="}},
    {"index-type", {"int64", "int32"}, {"int16"}},
    {"index-layout", {"columns", "rows"}, {"diagonal"}},
    {"owner", {"node,edge", "all", "none"}, {""}},
    {"columns", {"x=1", "x=0.25,y=0.5"}, {"x=0", "x=1.5", "x=-0.5", "x=nan", "x"}},
    {"remap", {"a,b"}, {""}},
    {"one-hot", {"y", "y=10,z"}, {"y=0", "y=-1", "y=x"}},
    {"as-column", {"y"}, {""}},
    {"markers", {"token=2"}, {"token=-1", "token"}},
    {"marker-value", {"t=1", "t=1:2,u=-0.5"}, {"t="}},
    {"pad", {"token", "token=128"}, {"", "token=0"}},
    {"pad-value", {"t=-100", "x=0.5"}, {"t"}},
    {"state", {"a folder/state,1=2"}, {""}},
    {"save-every", {"0.5", "600", "never"}, {"0", "-1", "often"}},
    {"threads", {"1", "64"}, {"0", "-1"}},
    {"prefetch", {"0", "16"}, {"-1"}},
    {"simd", {"auto", "off"}, {"avx512"}},
    {"replicas", {"1", "8"}, {"0", "two"}},
    {"as-rank", {"0/1", "7/8"}, {"8/8", "-1/2", "0/0", "3", "1/", "1/2/3"}},
};

static int create(void **state) {
  return shardeal_options_create((shardeal_options **)state, &failure);
}

static int destroy(void **state) {
  shardeal_options_destroy(*state);
  return 0;
}

static void every_option_takes_its_values_and_null_resets_it(void **state) {
  for (int k = 0; k < COUNT(syntax); k++) {
    assert_null(shardeal_options_get(*state, syntax[k].name));
    for (const char *const *value = syntax[k].good; *value; value++) {
      assert_ok(shardeal_options_set(*state, syntax[k].name, *value, &failure));
      assert_string_equal(shardeal_options_get(*state, syntax[k].name), *value);
    }
    assert_ok(shardeal_options_set(*state, syntax[k].name, NULL, &failure));
    assert_null(shardeal_options_get(*state, syntax[k].name));
  }
}

static void a_bad_value_is_refused_by_name_and_keeps_the_old_one(void **state) {
  for (int k = 0; k < COUNT(syntax); k++) {
    assert_ok(shardeal_options_set(*state, syntax[k].name, syntax[k].good[0], &failure));
    for (const char *const *value = syntax[k].bad; *value; value++) {
      shardeal_status status = shardeal_options_set(*state, syntax[k].name, *value, &failure);
      require(status, "%s takes '%s'", syntax[k].name, *value);
      assert_status(status, SHARDEAL_ERROR_ARGUMENT, syntax[k].name);
      assert_string_equal(shardeal_options_get(*state, syntax[k].name), syntax[k].good[0]);
    }
  }
}

static void a_refusal_names_the_value(void **state) {
  assert_status(shardeal_options_set(*state, "columns", "x=1.25", &failure),
                SHARDEAL_ERROR_ARGUMENT, "1.25");
  assert_status(shardeal_options_set(*state, "schedule", "8,0,32", &failure),
                SHARDEAL_ERROR_ARGUMENT, "0");
  assert_status(shardeal_options_set(*state, "mix", "3,-7", &failure), SHARDEAL_ERROR_ARGUMENT,
                "-7");
  assert_status(shardeal_options_set(*state, "tail", "wrap", &failure), SHARDEAL_ERROR_ARGUMENT,
                "wrap&balance");
  assert_status(shardeal_options_set(*state, "one-hot", "y,/y", &failure), SHARDEAL_ERROR_ARGUMENT,
                "/y&twice");
}

static void arrays_get_the_checks_of_their_texts(void **state) {
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  const double numbers[] = {1, 0.5, -7};
  shardeal_table table = {"x", numbers, .count = 2};
  assert_ok(shardeal_options_set_numbers(*state, "mix", numbers, 2, &failure));
  assert_string_equal(shardeal_options_get(*state, "mix"), "");
  assert_status(shardeal_options_set_numbers(*state, "mix", numbers, 3, &failure), bad, "mix&-7");
  assert_status(shardeal_options_set_numbers(*state, "lookup", numbers, 1, &failure), bad,
                "no list");
  assert_ok(shardeal_options_add_table(*state, "normalize", &table, &failure));
  assert_status(shardeal_options_add_table(*state, "normalize", &table, &failure), bad, "twice");
  assert_status(shardeal_options_add_table(*state, "lookup", &table, &failure), bad, "'x'&0.5");
  assert_status(shardeal_options_add_table(*state, "windows", &table, &failure), bad, "FIELD:");
  assert_status(shardeal_options_add_table(*state, "mix", &table, &failure), bad, "no tables");
  assert_ok(shardeal_options_set(*state, "normalize", NULL, &failure));
  assert_null(shardeal_options_get(*state, "normalize"));
}

static void a_dash_and_an_underscore_are_the_same(void **state) {
  assert_ok(shardeal_options_set_int(*state, "global_batch", INT64_C(5000000000), &failure));
  assert_string_equal(shardeal_options_get(*state, "global-batch"), "5000000000");
  assert_string_equal(shardeal_options_get(*state, "global_batch"), "5000000000");
}

static void an_unknown_option_is_refused(void **state) {
  assert_status(shardeal_options_set(*state, "batch", "4", &failure), SHARDEAL_ERROR_ARGUMENT,
                "batch");
  assert_null(shardeal_options_get(*state, "batch"));
  assert_null(shardeal_options_get(NULL, "seed"));
  shardeal_options_destroy(NULL);
}

static void the_descriptions_cover_the_manual_topic_by_topic(void **state) {
  (void)state;
  assert_null(shardeal_option_at(-1));
  assert_null(shardeal_option_at(COUNT(syntax)));
  int topics = 0;
  for (int k = 0; k < COUNT(syntax); k++) {
    const shardeal_option_info *option = shardeal_option_at(k);
    assert_string_equal(option->name, syntax[k].name);
    assert_true(strlen(option->help) > 0);
    assert_equal(option->value == NULL, strcmp(syntax[k].good[0], "on") == 0);
    assert_equal(option->opens_dataset, strcmp(option->topic, "data") == 0);
    topics += k == 0 || strcmp(option->topic, shardeal_option_at(k - 1)->topic) != 0;
  }
  assert_equal(topics, 8);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(every_option_takes_its_values_and_null_resets_it),
      TEST(a_bad_value_is_refused_by_name_and_keeps_the_old_one),
      TEST(a_refusal_names_the_value),
      TEST(arrays_get_the_checks_of_their_texts),
      TEST(a_dash_and_an_underscore_are_the_same),
      TEST(an_unknown_option_is_refused),
      TEST(the_descriptions_cover_the_manual_topic_by_topic),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
