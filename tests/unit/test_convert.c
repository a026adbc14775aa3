/* Element types, and conversion between them. */
#include "support/checks.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

/* Whether a conversion must succeed, by the contract in type.h. */
static bool is_convertible(number value, shardeal_type to) {
  if (!shardeal_type_is_float(to))
    return value == floorl(value) && value >= type_lowest(to) && value <= type_highest(to);
  uint64_t rounded;
  store_number(&rounded, to, 0, value);
  return !isfinite(value) || isfinite(load_number(&rounded, to, 0));
}

static void check_conversion(const void *element, shardeal_type from, shardeal_type to) {
  number value = load_number(element, from, 0);
  uint64_t actual = 0, expected = 0;
  shardeal_status status = shardeal_convert(element, from, &actual, to, 1, &failure);
  require(status == (is_convertible(value, to) ? SHARDEAL_OK : SHARDEAL_ERROR_DATA),
          "the %s %.21Lg as %s: %s", shardeal_type_name(from), value, shardeal_type_name(to),
          shardeal_status_name(status));
  if (status) return;
  store_number(&expected, to, 0, value);
  require(isnan(value) ? isnan(load_number(&actual, to, 0)) : actual == expected,
          "the %s %.21Lg became the %s %.21Lg, not %.21Lg", shardeal_type_name(from), value,
          shardeal_type_name(to), load_number(&actual, to, 0), load_number(&expected, to, 0));
}

static void check_from_every_type(number value) {
  for (shardeal_type from = FIRST_TYPE; from <= LAST_TYPE; from++) {
    if (!is_convertible(value, from)) continue;
    uint64_t element;
    store_number(&element, from, 0, value);
    for (shardeal_type to = FIRST_TYPE; to <= LAST_TYPE; to++) check_conversion(&element, from, to);
  }
}

static void all_pairs_of_types_agree_at_the_edges_of_every_range(void **state) {
  (void)state;
  const number offsets[] = {-17, -16, -2, -1, -0.5, 0, 0.5, 1, 2, 15, 16};
  for (int power = 0; power <= 130; power++)
    for (int k = 0; k < COUNT(offsets); k++) {
      check_from_every_type(ldexpl(1, power) + offsets[k]);
      check_from_every_type(-ldexpl(1, power) + offsets[k]);
    }
  const number specials[] = {0, 1e-320L, 1e-45L, 0x1p-24L, 0x1p-25L, 65519.999L, INFINITY, NAN};
  for (int k = 0; k < COUNT(specials); k++) {
    check_from_every_type(specials[k]);
    check_from_every_type(-specials[k]);
  }
  for (shardeal_type type = FIRST_TYPE; type <= LAST_TYPE; type++) {
    check_from_every_type(type_highest(type));
    check_from_every_type(type_highest(type) * (1 + 0x1p-26L));
    check_from_every_type(type_highest(type) * (1 + 0x1p-24L));
  }
}

static void all_pairs_of_types_agree_on_random_bits(void **state) {
  (void)state;
  for (shardeal_type from = SHARDEAL_INT8; from <= LAST_TYPE; from++)
    for (shardeal_type to = FIRST_TYPE; to <= LAST_TYPE; to++)
      for (uint64_t k = 0; k < 500; k++) {
        uint64_t bits = scramble(from, k) >> (k % 2 ? k % 64 : 0);
        check_conversion(&bits, from, to);
      }
}

/* These lie just past a tie, and the excess is lost on a way through float64. */
static void wide_integers_round_once(void **state) {
  (void)state;
  check_from_every_type(0x1p60L + 0x1p36L + 1);
  check_from_every_type(-0x1p60L - 0x1p36L - 1);
  check_from_every_type(0x1p63L + 0x1p39L + 1);
}

static void every_float16_converts_to_every_type(void **state) {
  (void)state;
  for (int bits = 0; bits <= UINT16_MAX; bits++)
    for (shardeal_type to = FIRST_TYPE; to <= LAST_TYPE; to++)
      check_conversion(&(uint16_t){(uint16_t)bits}, SHARDEAL_FLOAT16, to);
}

static void floats_round_to_the_nearest_float16_with_ties_to_even(void **state) {
  (void)state;
  for (uint16_t below = 0; below < 0x7BFF; below++) {
    uint16_t pair[] = {below, (uint16_t)(below + 1)}, got[3];
    double tie =
        (double)(load_number(pair, SHARDEAL_FLOAT16, 0) + load_number(pair, SHARDEAL_FLOAT16, 1)) /
        2;
    uint16_t expected[] = {pair[0], pair[below % 2], pair[1]};
    double wide[] = {nextafter(tie, 0), tie, nextafter(tie, INFINITY)};
    assert_ok(shardeal_convert(wide, SHARDEAL_FLOAT64, got, SHARDEAL_FLOAT16, 3, &failure));
    assert_memory_equal(got, expected, sizeof got);
    float narrow[] = {nextafterf((float)tie, 0), (float)tie, nextafterf((float)tie, INFINITY)};
    assert_ok(shardeal_convert(narrow, SHARDEAL_FLOAT32, got, SHARDEAL_FLOAT16, 3, &failure));
    assert_memory_equal(got, expected, sizeof got);
  }
}

static void long_unaligned_runs_convert_and_touch_nothing_else(void **state) {
  (void)state;
  enum { LENGTH = 2051 };
  static char from_bytes[8 * LENGTH + 1], actual[8 * LENGTH + 9], expected[8 * LENGTH + 9];
  for (shardeal_type from = FIRST_TYPE; from <= LAST_TYPE; from++)
    for (shardeal_type to = FIRST_TYPE; to <= LAST_TYPE; to++) {
      memset(actual, 0x55, sizeof actual);
      memset(expected, 0x55, sizeof expected);
      for (int i = 0; i < LENGTH; i++) {
        int value = from == SHARDEAL_BOOL || to == SHARDEAL_BOOL ? i % 3 == 0 : i % 127;
        store_number(from_bytes + 1, from, i, value);
        store_number(expected + 3, to, i, value);
      }
      assert_ok(shardeal_convert(from_bytes + 1, from, actual + 3, to, LENGTH, &failure));
      assert_memory_equal(actual, expected, sizeof actual);
    }
}

static void a_loss_anywhere_in_a_run_is_named_by_its_value(void **state) {
  (void)state;
  enum { LENGTH = 1100 };
  for (int at = 0; at < LENGTH; at += 157) {
    int64_t wide[LENGTH] = {0};
    double real[LENGTH] = {0};
    int32_t narrow[LENGTH];
    wide[at] = -9007199254740993;
    real[at] = 2.5;
    assert_status(shardeal_convert(wide, SHARDEAL_INT64, narrow, SHARDEAL_INT32, LENGTH, &failure),
                  SHARDEAL_ERROR_DATA, "-9007199254740993&int32");
    assert_status(
        shardeal_convert(real, SHARDEAL_FLOAT64, narrow, SHARDEAL_INT32, LENGTH, &failure),
        SHARDEAL_ERROR_DATA, "2.5");
    real[at] = 1e300;
    assert_status(
        shardeal_convert(real, SHARDEAL_FLOAT64, narrow, SHARDEAL_FLOAT32, LENGTH, &failure),
        SHARDEAL_ERROR_DATA, "e+300&float32");
  }
}

static void types_have_numpys_names_and_sizes(void **state) {
  (void)state;
  const char *names[] = {"bool",   "int8",   "int16",  "int32",   "int64",   "uint8",
                         "uint16", "uint32", "uint64", "float16", "float32", "float64"};
  const size_t sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8};
  for (int k = 0; k < COUNT(names); k++) {
    shardeal_type type;
    assert_ok(shardeal_type_parse(names[k], &type, &failure));
    assert_equal(type, k + 1);
    assert_string_equal(shardeal_type_name(type), names[k]);
    assert_equal(shardeal_type_size(type), sizes[k]);
    assert_equal(shardeal_type_is_float(type), names[k][0] == 'f');
    assert_equal(shardeal_type_is_integer(type), strstr(names[k], "int") != NULL);
  }
}

static void what_is_no_type_is_refused(void **state) {
  (void)state;
  shardeal_type type;
  int64_t from = 0, to;
  assert_status(shardeal_type_parse("float8", &type, &failure), SHARDEAL_ERROR_ARGUMENT, "float8");
  for (int value = 0; value <= 13; value += 13) {
    type = (shardeal_type)value;
    assert_null(shardeal_type_name(type));
    assert_equal(shardeal_type_size(type), 0);
    assert_false(shardeal_type_is_float(type) || shardeal_type_is_integer(type));
    assert_equal(shardeal_convert(&from, type, &to, SHARDEAL_INT8, 1, NULL),
                 SHARDEAL_ERROR_ARGUMENT);
    assert_equal(shardeal_convert(&from, SHARDEAL_INT8, &to, type, 1, NULL),
                 SHARDEAL_ERROR_ARGUMENT);
  }
  assert_equal(shardeal_convert(&from, SHARDEAL_INT8, &to, SHARDEAL_INT8, -1, NULL),
               SHARDEAL_ERROR_ARGUMENT);
  assert_ok(shardeal_convert(NULL, SHARDEAL_INT8, NULL, SHARDEAL_INT8, 0, NULL));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(all_pairs_of_types_agree_at_the_edges_of_every_range),
      cmocka_unit_test(all_pairs_of_types_agree_on_random_bits),
      cmocka_unit_test(wide_integers_round_once),
      cmocka_unit_test(every_float16_converts_to_every_type),
      cmocka_unit_test(floats_round_to_the_nearest_float16_with_ties_to_even),
      cmocka_unit_test(long_unaligned_runs_convert_and_touch_nothing_else),
      cmocka_unit_test(a_loss_anywhere_in_a_run_is_named_by_its_value),
      cmocka_unit_test(types_have_numpys_names_and_sizes),
      cmocka_unit_test(what_is_no_type_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
