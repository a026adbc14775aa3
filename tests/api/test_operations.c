/* Operations on batches. A new batch must be what the naive collate makes of its ids. */
#include "support/collate.h"
#include "support/trace.h"

#include <math.h>
#include <string.h>

#define SIZE 24

static const char *const layouts[] = {
    "",
    "index-type=int32 index-layout=rows owner=all",
    "markers=node=2,edge=1 marker-value=token=5:6",
    "pad=node pad-value=token=-1",
    "pad=node,edge markers=node=1",
    "one-hot=element columns=y=0.5 cast=float16 as-column=label",
    "fields=edge_index",
};

static loader loader_with(const char *settings) {
  return open_loader(open_source(graphs(SIZE), IN_MEMORY, ""),
                     text("batch-size=%d %s", SIZE, settings));
}

static id_list ids_of(const shardeal_batch *batch) {
  return (id_list){shardeal_batch_size(batch), (int64_t *)shardeal_batch_ids(batch)};
}

static void check_part(loader from, const shardeal_batch *whole, shardeal_batch *part,
                       id_list ids) {
  assert_same_list(ids_of(hold(part)), ids);
  check_batch(from.data, from.options, part);
  assert_equal(shardeal_batch_step(part), shardeal_batch_step(whole));
  assert_equal(shardeal_batch_total_rows(part, "node"), shardeal_batch_total_rows(whole, "node"));
  double share = (double)ids.count / (double)shardeal_batch_size(whole);
  assert_true(fabs(shardeal_batch_weight(part) - share * shardeal_batch_weight(whole)) < 1e-12);
}

static shardeal_batch *join(shardeal_batch *const *batches, int64_t count) {
  shardeal_batch *joined_batch;
  assert_ok(shardeal_batch_join(batches, count, NULL, 0, &joined_batch, &failure));
  return hold(joined_batch);
}

static void samples_can_be_taken_in_any_order_or_sliced(void) {
  for (int k = 0; k < COUNT(layouts); k++) {
    loader from = loader_with(layouts[k]);
    shardeal_batch *batch = next_batch(from), *part;
    const int64_t places[] = {7, 0, 7, 3}, *ids = shardeal_batch_ids(batch);
    assert_ok(shardeal_batch_take(batch, places, 4, &part, &failure));
    check_part(from, batch, part, (id_list){4, (int64_t[]){ids[7], ids[0], ids[7], ids[3]}});
    assert_ok(shardeal_batch_take(batch, NULL, 0, &part, &failure));
    check_part(from, batch, part, (id_list){0});
    assert_ok(shardeal_batch_slice(batch, 2, 5, &part, &failure));
    check_part(from, batch, part, sublist(ids_of(batch), 2, 5));
  }
}

static void a_batch_splits_by_sizes_or_evenly(void) {
  for (int k = 0; k < COUNT(layouts); k++) {
    loader from = loader_with(layouts[k]);
    shardeal_batch *batch = next_batch(from), *parts[30];
    int64_t size = shardeal_batch_size(batch), sizes[] = {3, 0, size - 3};
    assert_ok(shardeal_batch_split(batch, sizes, 3, parts, &failure));
    for (int64_t i = 0, first = 0; i < 3; first += sizes[i++])
      check_part(from, batch, parts[i], sublist(ids_of(batch), first, sizes[i]));
    for (int64_t count = 5; count <= 30; count += 25) {
      assert_ok(shardeal_batch_split(batch, NULL, count, parts, &failure));
      for (int64_t i = 0, first = 0; i < count; first += shardeal_batch_size(parts[i++]))
        check_part(from, batch, parts[i],
                   sublist(ids_of(batch), first, size / count + (i < size % count)));
      assert_same_arrays(join(parts, count), batch);
    }
  }
}

static void check_round_trip(loader from) {
  shardeal_batch *batch = next_batch(from);
  int64_t size = shardeal_batch_size(batch);
  shardeal_batch **samples = scratch(size, sizeof(shardeal_batch *));
  assert_ok(shardeal_batch_unbatch(batch, samples, &failure));
  for (int64_t place = 0; place < size; place++)
    assert_same_list(ids_of(hold(samples[place])), sublist(ids_of(batch), place, 1));
  shardeal_batch *again = join(samples, size);
  assert_same_arrays(again, batch);
  assert_true(fabs(shardeal_batch_weight(again) - shardeal_batch_weight(batch)) < 1e-12);
}

static void joining_the_samples_of_a_batch_gives_the_batch(void) {
  for (int k = 0; k < COUNT(layouts); k++) check_round_trip(loader_with(layouts[k]));
  for (uint64_t seed = 100; seed < 115; seed++)
    check_round_trip(
        open_loader(open_source(random_data(seed, SIZE), IN_MEMORY, ""), "batch-size=7"));
}

static void filler_and_padding_keep_their_marks(void) {
  source from = open_source(graphs(7), IN_MEMORY, "");
  check_round_trip(open_loader(from, "batch-size=9 tail=pad"));
  check_round_trip(open_loader(from, "max-rows=sample=9,node=60,edge=90 static-shapes"));
}

static void a_mark_follows_its_sample_to_any_place(void) {
  shardeal_batch *batch =
      next_batch(open_loader(open_source(graphs(3), IN_MEMORY, ""), "batch-size=5 tail=pad"));
  shardeal_batch *part;
  assert_ok(shardeal_batch_take(batch, (int64_t[]){4, 0, 3, 1}, 4, &part, &failure));
  assert_memory_equal(shardeal_batch_mask(hold(part), "sample"), "\0\1\0\1", 4);
  assert_equal(shardeal_batch_filler(part), 2);
  assert_equal(shardeal_batch_rows(part, "sample"), 2);
}

static void batches_of_different_samplers_join_on_chosen_fields(void) {
  loader all = loader_with(""), some = loader_with("fields=y,edge_index,x seed=4");
  shardeal_batch *batches[] = {next_batch(all), next_batch(some)}, *both;
  assert_ok(
      shardeal_batch_join(batches, 2, (const char *[]){"edge_index", "y"}, 2, &both, &failure));
  assert_same_list(ids_of(hold(both)), joined(ids_of(batches[0]), ids_of(batches[1])));
  check_batch(all.data, options_of("fields=edge_index,y"), both);
  check_batch(all.data, some.options, join((shardeal_batch *[]){batches[1], batches[0]}, 2));
}

static void a_join_takes_the_index_layout_of_its_first_batch(void) {
  loader columns = loader_with(""), rows = loader_with("index-layout=rows");
  shardeal_batch *batches[] = {next_batch(columns), next_batch(rows), NULL};
  batches[2] = batches[0];
  check_batch(columns.data, columns.options, join(batches, 2));
  check_batch(rows.data, rows.options, join(batches + 1, 2));
}

static void batches_that_disagree_do_not_join(void) {
  const char *cases[][2] = {{"fields=x", "element"},
                            {"cast=y=float32", "'y'"},
                            {"as-column=label", "label"},

                            {"pad=node", ""},
                            {"markers=node=1", ""}};
  shardeal_batch *batches[2] = {next_batch(loader_with(""))}, *both;
  for (int k = 0; k < COUNT(cases); k++) {
    batches[1] = next_batch(loader_with(cases[k][0]));
    assert_status(shardeal_batch_join(batches, 2, NULL, 0, &both, &failure),
                  SHARDEAL_ERROR_ARGUMENT, cases[k][1]);
    assert_null(both);
  }
  assert_status(shardeal_batch_join(batches, 1, (const char *[]){"z"}, 1, &both, &failure),
                SHARDEAL_ERROR_ARGUMENT, "'z'");
  assert_status(shardeal_batch_join(batches, 0, NULL, 0, &both, &failure), SHARDEAL_ERROR_ARGUMENT,
                "");
}

static void batches_with_different_drawn_columns_do_not_join(void) {
  loader from = loader_with("columns=y=0.5 epochs=2");
  shardeal_batch *batches[] = {next_batch(from), next_batch(from)}, *both;
  assert_status(shardeal_batch_join(batches, 2, NULL, 0, &both, &failure), SHARDEAL_ERROR_ARGUMENT,
                "columns");
}

static void one_samples_values_can_be_overwritten(void) {
  for (int k = 0; k < COUNT(layouts) - 1; k++) {
    loader from = loader_with(layouts[k]);
    shardeal_batch *batch = next_batch(from);
    int64_t place = 1;
    while (rows_in(from.data, "node", &ids_of(batch).ids[place], 1) < 2) place++;
    int64_t id = ids_of(batch).ids[place], count = 3 * rows_in(from.data, "node", &id, 1);
    int16_t values[18];
    for (int i = 0; i < COUNT(values); i++) values[i] = -77;
    assert_ok(shardeal_batch_overwrite(batch, place, "x", values, SHARDEAL_INT16, count, &failure));
    synthetic changed = *from.data;
    plant(&changed, "x", id, -77);
    check_batch(&changed, from.options, batch);
  }
}

static void an_overwrite_that_fails_changes_nothing(void) {
  loader from = loader_with("");
  shardeal_batch *batch = fetch_batch(from, id_range(0, 9).ids, 9);
  double values[18] = {0};
  int64_t place = 0;
  while (rows_in(from.data, "node", &place, 1) < 3) place++;
  int64_t count = rows_in(from.data, "node", &place, 1);
  values[count - 1] = 256;
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  assert_status(
      shardeal_batch_overwrite(batch, place, "element", values, SHARDEAL_FLOAT64, count, &failure),
      SHARDEAL_ERROR_DATA, "256");
  assert_status(shardeal_batch_overwrite(batch, 0, "y", values, SHARDEAL_FLOAT64, 11, &failure),
                bad, "10&11");
  assert_status(shardeal_batch_overwrite(batch, 0, "root", values, SHARDEAL_FLOAT64, 1, &failure),
                bad, "root");
  assert_status(shardeal_batch_overwrite(batch, 9, "y", values, SHARDEAL_FLOAT64, 10, &failure),
                bad, "9");
  assert_status(shardeal_batch_overwrite(batch, 0, "z", values, SHARDEAL_FLOAT64, 1, &failure), bad,
                "'z'");
  check_batch(from.data, from.options, batch);
}

static void check_row_numbers(const char *settings, int64_t markers, bool padded) {
  loader from = loader_with(settings);
  shardeal_batch *batch = next_batch(from);
  const shardeal_array *token = shardeal_batch_field(batch, "token");
  int64_t slots = shardeal_array_elements(token), real = 0, row, place, local;
  for (place = 0; place < shardeal_batch_size(batch); place++) {
    int64_t rows = rows_in(from.data, "node", &ids_of(batch).ids[place], 1);
    int64_t start = padded ? place * token->shape[1] : shardeal_batch_ptr(batch, "node")[place];
    for (local = -1; local <= rows; local++) {
      shardeal_status status =
          shardeal_batch_row_from_local(batch, "node", place, local, &row, &failure);
      assert_status(status, local >= 0 && local < rows ? SHARDEAL_OK : SHARDEAL_ERROR_ARGUMENT, "");
      if (status == SHARDEAL_OK) assert_equal(row, start + markers + local);
    }
  }
  for (int64_t slot = -1; slot <= slots; slot++) {
    if (shardeal_batch_row_to_local(batch, "node", slot, &place, &local, &failure)) continue;
    assert_ok(shardeal_batch_row_from_local(batch, "node", place, local, &row, &failure));
    assert_equal(row, slot);
    real++;
  }
  assert_equal(real, shardeal_batch_rows(batch, "node"));
  assert_status(shardeal_batch_row_to_local(batch, "face", 0, &place, &local, &failure),
                SHARDEAL_ERROR_ARGUMENT, "face");
}

static void row_numbers_turn_into_the_batchs_and_back(void) {
  check_row_numbers("", 0, false);
  check_row_numbers("markers=node=2", 2, false);
  check_row_numbers("pad=node", 0, true);
  check_row_numbers("pad=node markers=node=1", 1, true);
}

static void an_array_is_copied_with_a_checked_cast(void) {
  loader from = loader_with("");
  const shardeal_array *token = shardeal_batch_field(next_batch(from), "token");
  int64_t count = token->shape[0];
  double *copy = scratch(count, sizeof *copy);
  assert_ok(shardeal_array_copy(token, copy, SHARDEAL_FLOAT64, count, &failure));
  for (int64_t i = 0; i < count; i++) assert_equal(copy[i], ((const int32_t *)token->data)[i]);
  assert_status(shardeal_array_copy(token, copy, SHARDEAL_FLOAT64, count - 1, &failure),
                SHARDEAL_ERROR_ARGUMENT, "token");
  assert_status(shardeal_array_copy(token, copy, SHARDEAL_INT8, count, &failure),
                SHARDEAL_ERROR_DATA, "token&int8");
  const shardeal_array *open = shardeal_spec_array(shardeal_sampler_spec(from.sampler), 0);
  assert_status(shardeal_array_copy(open, copy, SHARDEAL_FLOAT64, count, &failure),
                SHARDEAL_ERROR_ARGUMENT, "");
}

static void places_and_sizes_out_of_range_are_named(void) {
  shardeal_batch *batch = next_batch(loader_with("")), *parts[2];
  const shardeal_status bad = SHARDEAL_ERROR_ARGUMENT;
  assert_status(shardeal_batch_take(batch, (int64_t[]){0, SIZE}, 2, parts, &failure), bad, "24");
  assert_status(shardeal_batch_take(batch, (int64_t[]){-1}, 1, parts, &failure), bad, "-1");
  assert_status(shardeal_batch_take(batch, NULL, -1, parts, &failure), bad, "");
  assert_status(shardeal_batch_slice(batch, 20, 5, parts, &failure), bad, "20");
  assert_status(shardeal_batch_slice(batch, 1, INT64_MAX, parts, &failure), bad, "");
  assert_status(shardeal_batch_split(batch, NULL, 0, parts, &failure), bad, "0");
  assert_status(shardeal_batch_split(batch, (int64_t[]){-1, 25}, 2, parts, &failure), bad, "-1");
  assert_status(shardeal_batch_split(batch, (int64_t[]){20, 3}, 2, parts, &failure), bad, "23&24");
  assert_true(!parts[0] && !parts[1]);
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(samples_can_be_taken_in_any_order_or_sliced, EVERYWHERE),
      TEST(a_batch_splits_by_sizes_or_evenly, EVERYWHERE),
      TEST(joining_the_samples_of_a_batch_gives_the_batch, EVERYWHERE),
      TEST(filler_and_padding_keep_their_marks, EVERYWHERE),
      TEST(a_mark_follows_its_sample_to_any_place, ALONE),
      TEST(batches_of_different_samplers_join_on_chosen_fields, EVERYWHERE),
      TEST(a_join_takes_the_index_layout_of_its_first_batch, ALONE),
      TEST(batches_that_disagree_do_not_join, ALONE),
      TEST(batches_with_different_drawn_columns_do_not_join, ALONE),
      TEST(one_samples_values_can_be_overwritten, EVERYWHERE),
      TEST(an_overwrite_that_fails_changes_nothing, ALONE),
      TEST(row_numbers_turn_into_the_batchs_and_back, EVERYWHERE),
      TEST(an_array_is_copied_with_a_checked_cast, EVERYWHERE),
      TEST(places_and_sizes_out_of_range_are_named, ALONE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
