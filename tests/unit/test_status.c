/* Statuses and messages. */
#include "support/checks.h"

#include <shardeal/shardeal.h>
#include <stdio.h>
#include <string.h>

static void a_message_can_be_wrapped_in_its_context(void **state) {
  (void)state;
  assert_equal(shardeal_fail(&failure, SHARDEAL_ERROR_IO, "no %s", "disk"), SHARDEAL_ERROR_IO);
  shardeal_fail(&failure, SHARDEAL_ERROR_IO, "file %d: %s", 7, failure.message);
  assert_string_equal(failure.message, "file 7: no disk");
  assert_equal(shardeal_fail(NULL, SHARDEAL_ERROR_DATA, "unheard"), SHARDEAL_ERROR_DATA);
}

static void a_message_is_one_line_of_plain_text(void **state) {
  (void)state;
  shardeal_fail(&failure, SHARDEAL_ERROR_DATA, "%s", "caf\xC3\xA9\n\x1B[2J\t\x7F end");
  assert_null(strpbrk(failure.message, "\n\x1B\t\x7F"));
  assert_status(SHARDEAL_ERROR_DATA, SHARDEAL_ERROR_DATA, "caf\xC3\xA9&end");
  shardeal_fail(&failure, SHARDEAL_ERROR_DATA, "%*s", 3 * SHARDEAL_MESSAGE_SIZE, "long");
  assert_non_null(memchr(failure.message, '\0', sizeof failure.message));
}

static void each_status_has_a_name_of_its_own(void **state) {
  (void)state;
  for (int a = SHARDEAL_ERROR_TIMEOUT; a <= SHARDEAL_NEED_SAMPLES; a++)
    for (int b = a + 1; b <= SHARDEAL_NEED_SAMPLES + 1; b++)
      assert_string_not_equal(shardeal_status_name((shardeal_status)a),
                              shardeal_status_name((shardeal_status)b));
}

static void the_library_has_the_version_of_its_headers(void **state) {
  (void)state;
  char version[32];
  snprintf(version, sizeof version, "%d.%d.%d", SHARDEAL_VERSION_MAJOR, SHARDEAL_VERSION_MINOR,
           SHARDEAL_VERSION_PATCH);
  assert_string_equal(shardeal_version(), version);
}

static void a_collective_call_before_mpi_init_is_an_error(void **state) {
  (void)state;
  shardeal_dataset *dataset;
  const char *path = "data.h5";
  assert_status(shardeal_agree(MPI_COMM_WORLD, SHARDEAL_OK, NULL, &failure), SHARDEAL_ERROR_MPI,
                "MPI_Init");
  assert_status(shardeal_dataset_open(MPI_COMM_WORLD, &path, 1, NULL, &dataset, &failure),
                SHARDEAL_ERROR_MPI, "MPI_Init");
  assert_null(dataset);
  shardeal_dataset_close(dataset);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_message_can_be_wrapped_in_its_context),
      cmocka_unit_test(a_message_is_one_line_of_plain_text),
      cmocka_unit_test(each_status_has_a_name_of_its_own),
      cmocka_unit_test(the_library_has_the_version_of_its_headers),
      cmocka_unit_test(a_collective_call_before_mpi_init_is_an_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
