/* Data sets: what they say about themselves, and what they refuse. */
#include "support/collate.h"
#include "support/dealing.h"

#include <unistd.h>

static void a_data_set_knows_its_totals(void) {
  const synthetic *data = graphs(40);
  const int64_t *ids = id_range(0, 40).ids;
  for (int files = 0; files <= 3; files += 3) {
    shardeal_dataset *dataset = open_source(data, files, "").dataset;
    assert_equal(shardeal_dataset_size(dataset), 40);
    assert_equal(shardeal_dataset_total_rows(dataset, "sample"), 40);
    assert_equal(shardeal_dataset_total_rows(dataset, "node"), rows_in(data, "node", ids, 40));
    assert_equal(shardeal_dataset_total_rows(dataset, "edge"), rows_in(data, "edge", ids, 40));
    assert_equal(shardeal_dataset_total_rows(dataset, "face"), -1);
    assert_equal(shardeal_schema_field_count(shardeal_dataset_schema(dataset)), 10);
  }
  int64_t values = 12 * rows_in(data, "node", ids, 40), offsets = 8 * 40;
  assert_in_range(shardeal_dataset_total_bytes(open_source(data, 1, "fields=x").dataset),
                  values + offsets, values + offsets + 8);
}

static void row_counts_are_there_for_every_sample(void) {
  const synthetic *data = graphs(40);
  for (int files = 0; files <= 3; files += 3) {
    shardeal_dataset *dataset = open_source(data, files, "").dataset;
    const int32_t *counts;
    assert_ok(shardeal_dataset_row_counts(dataset, "edge", &counts, &failure));
    for (int64_t id = 0; id < 40; id++) assert_equal(counts[id], rows_in(data, "edge", &id, 1));
    assert_agreed(shardeal_dataset_row_counts(dataset, "face", &counts, &failure),
                  SHARDEAL_ERROR_ARGUMENT, "face");
  }
}

static void only_the_chosen_fields_come(void) {
  const char *choices[] = {"fields=y", "fields=edge_index", "fields=root", "fields=edge_attr,x"};
  for (int k = 0; k < COUNT(choices); k++)
    for (int files = 0; files <= 1; files++) {
      const char *settings = text("%s batch-size=8", choices[k]);
      run_of(open_source(graphs(30), files, choices[k]), settings);
      run_of(open_source(graphs(30), files, ""), settings);
    }
  const shardeal_schema *schema =
      shardeal_dataset_schema(open_source(graphs(30), 1, "fields=/x").dataset);
  assert_equal(shardeal_schema_field_count(schema), 1);
}

static void the_fingerprint_follows_the_data_and_not_the_choice_of_fields(void) {
  uint64_t whole = shardeal_dataset_fingerprint(open_source(graphs(30), 1, "").dataset);
  assert_equal(shardeal_dataset_fingerprint(open_source(graphs(30), 3, "fields=y").dataset), whole);
  assert_true(shardeal_dataset_fingerprint(open_source(graphs(31), 1, "").dataset) != whole);
  synthetic *other = graphs(30);
  other->classes[shardeal_schema_find_field(other->schema, "token")] = 999;
  assert_true(shardeal_dataset_fingerprint(open_source(other, 1, "").dataset) != whole);
}

static void a_loaded_data_set_no_longer_needs_its_file(void) {
  const synthetic *data = graphs(33);
  source from = open_source(data, 1, "");
  assert_ok(shardeal_dataset_load(from.dataset, &failure));
  assert_ok(shardeal_dataset_load(from.dataset, &failure));
  const char *path = files_of(data, 1)[0];
  if (job.rank == 0) assert_equal(unlink(path), 0);
  rest();
  assert_same_set(ids_of_epoch(run_of(from, "batch-size=4"), 0), id_range(0, 33));
}

static void handles_close_in_any_order(void) {
  source whole = open_source(graphs(30), 1, "");
  shardeal_dataset *slice;
  assert_ok(shardeal_dataset_slice(whole.dataset, 5, 20, 1, &slice, &failure));
  source view = view_of(whole, slice);
  close_now(whole.dataset);
  loader from = open_loader(view, "batch-size=3");
  shardeal_plan *plan = open_plan(view, 2, "batch-size=3");
  close_now(view.dataset);
  assert_same_set(ids_of_epoch(record(from, TO_THE_END), 0), id_range(5, 20));
  close_now(from.sampler);
  assert_ok(shardeal_plan_next(plan, &failure));
  assert_ok(shardeal_sampler_close(NULL, &failure));
  shardeal_plan_close(NULL);
  shardeal_batch_release(NULL);
}

static void indices_of_a_narrow_type_do_not_wrap_in_a_batch(void) {
  synthetic *data = blank_data(3, 200);
  add_field(data, "pairs", SHARDEAL_INT8, "edge", 2, "node", 0);
  add_field(data, "angles", SHARDEAL_INT8, "triplet", 3, "edge,node,edge", 0);
  add_field(data, "image_index", SHARDEAL_UINT8, "node", 0, NULL, 5);
  shardeal_batch *batch = next_batch(open_loader(open_source(data, 1, ""), "global-batch=all"));
  assert_true(shardeal_batch_rows(batch, "node") > 256 / job.size);
}

static void a_data_set_without_samples_opens_and_cannot_be_sampled(void) {
  for (int files = 0; files <= 1; files++) {
    source from = open_source(graphs(0), files, "");
    assert_equal(shardeal_dataset_size(from.dataset), 0);
    assert_agreed(try_run(from, "batch-size=2"), SHARDEAL_ERROR_DATA, "no samples");
  }
}

static void an_index_out_of_range_is_named(void) {
  const number values[] = {7, -2};
  for (int k = 0; k < COUNT(values); k++) {
    synthetic *data = graphs(30);
    plant(data, "root", 28, values[k]);
    source from;
    assert_agreed(try_source(data, IN_MEMORY, "", &from), SHARDEAL_ERROR_DATA,
                  text("root&sample %" PRId64 "&%.0Lf",
                       28 - part_start(data, job.size, job.size - 1), values[k]));
  }
}

static void bad_arrays_on_one_rank_fail_all(void) {
  synthetic *data = blank_data(4, 0);
  add_field(data, "x", SHARDEAL_INT8, "node", 0, NULL, 0);
  const int64_t good[] = {1}, negative[] = {-4}, huge[] = {SHARDEAL_MAX_ROWS + INT64_C(1)};
  const void *values[] = {"x"}, *missing[] = {NULL};
  const struct {
    shardeal_samples samples;
    shardeal_status status;
    const char *words;
  } cases[] = {{{1, (const int64_t *[]){negative}, values}, SHARDEAL_ERROR_DATA, "node&-4"},
               {{1, (const int64_t *[]){huge}, values}, SHARDEAL_ERROR_DATA, "node&2147483648"},
               {{1, (const int64_t *[]){good}, missing}, SHARDEAL_ERROR_ARGUMENT, "'x'"},
               {{1, NULL, values}, SHARDEAL_ERROR_ARGUMENT, "node"},
               {{-1, NULL, NULL}, SHARDEAL_ERROR_ARGUMENT, "count"}};
  for (int k = 0; k < COUNT(cases); k++) {
    shardeal_dataset *dataset;
    const shardeal_samples *own =
        job.rank == job.size - 1 ? &cases[k].samples : &(shardeal_samples){0};
    assert_agreed(
        shardeal_dataset_from_arrays(job.comm, data->schema, own, NULL, &dataset, &failure),
        cases[k].status, cases[k].words);
    assert_null(dataset);
  }
}

static shardeal_status try_paths(const char *first, const char *second) {
  shardeal_dataset *dataset;
  const char *paths[] = {first, second};
  shardeal_status status =
      shardeal_dataset_open(job.comm, paths, !!first + !!second, NULL, &dataset, &failure);
  assert_null(dataset);
  return status;
}

static void files_that_are_no_data_set_are_named(void) {
  const char *good = files_of(graphs(30), 1)[0], *words = scratch_path("words.txt");
  if (job.rank == 0) write_bytes(words, "not HDF5", 8);
  rest();
  assert_agreed(try_paths(good, scratch_path("absent.h5")), SHARDEAL_ERROR_IO, "absent.h5");
  assert_agreed(try_paths(words, NULL), SHARDEAL_ERROR_DATA, "words.txt");
  assert_agreed(try_paths(NULL, NULL), SHARDEAL_ERROR_ARGUMENT, "file");
  const char *other = files_of(bytes(30), 1)[0];
  assert_agreed(try_paths(good, other), SHARDEAL_ERROR_DATA, other);
}

static void an_unknown_field_is_named(void) {
  source from;
  for (int files = 0; files <= 1; files++)
    assert_agreed(try_source(graphs(30), files, "fields=x,energy", &from), SHARDEAL_ERROR_ARGUMENT,
                  "energy");
  assert_agreed(try_run(open_source(graphs(30), 1, "fields=x"), "batch-size=1 fields=y"),
                SHARDEAL_ERROR_ARGUMENT, "'y'");
}

static void a_null_communicator_is_refused(void) {
  shardeal_dataset *dataset;
  assert_status(
      shardeal_dataset_open(MPI_COMM_NULL, files_of(graphs(30), 1), 1, NULL, &dataset, &failure),
      SHARDEAL_ERROR_ARGUMENT, "communicator");
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(a_data_set_knows_its_totals, EVERYWHERE),
      TEST(row_counts_are_there_for_every_sample, EVERYWHERE),
      TEST(only_the_chosen_fields_come, EVERYWHERE),
      TEST(the_fingerprint_follows_the_data_and_not_the_choice_of_fields, ANY_STORE),
      TEST(a_loaded_data_set_no_longer_needs_its_file, EVERYWHERE),
      TEST(handles_close_in_any_order, EVERYWHERE),
      TEST(indices_of_a_narrow_type_do_not_wrap_in_a_batch, EVERYWHERE),
      TEST(a_data_set_without_samples_opens_and_cannot_be_sampled, EVERYWHERE),
      TEST(an_index_out_of_range_is_named, EVERYWHERE),
      TEST(bad_arrays_on_one_rank_fail_all, ANY_STORE),
      TEST(files_that_are_no_data_set_are_named, ANY_STORE),
      TEST(an_unknown_field_is_named, ANY_STORE),
      TEST(a_null_communicator_is_refused, ALONE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
