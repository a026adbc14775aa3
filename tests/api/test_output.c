/* What comes out: casts, one-hot, dense ids, columns, markers, padding, and the spec. The naive
 * collate checks every batch of every run here. */
#include "support/collate.h"
#include "support/dealing.h"

#include <math.h>
#include <string.h>

#define SIZE 37

static const char *const outputs[] = {
    "",
    "cast=float16",
    "cast=float32,edge_attr=float64,token=uint16,label=float32,train=int64",
    "index-type=int32 index-layout=rows",
    "index-type=int32 owner=all",
    "owner=none",
    "owner=edge",
    "one-hot=label,element=9",
    "one-hot=element cast=element=uint8",
    "remap=token,label",
    "remap=element one-hot=element",
    "remap=token cast=token=int16 as-column=token,label,edge_attr",
    "columns=y=0.35,x=0.1",
    "columns=y=1,x=0.7 cast=float16",
    "markers=node=2 marker-value=token=-5:1001,x=0.5",
    "markers=node=1,edge=3 index-layout=rows owner=all",
    "pad=node pad-value=token=-100,x=-1.5",
    "pad=edge",
    "pad=node,edge index-type=int32 one-hot=element columns=x=0.7 as-column=token",
    "pad=node markers=node=1 marker-value=token=7:8 pad-value=token=9 remap=token",
    "tail=pad pad=node",
    "tail=pad owner=all markers=edge=1",
    "fields=token markers=node=1",
};

static source some_graphs(void) {
  return open_source(graphs(SIZE), IN_MEMORY, "");
}

static void every_output_option_matches_the_naive_collate(void) {
  source from = some_graphs();
  for (int k = 0; k < COUNT(outputs); k++) {
    /* The second step has a single sample, so the other ranks get empty batches. */
    const char *settings = text("schedule=20,1,9 simd=%s %s", k % 2 ? "off" : "auto", outputs[k]);
    assert_same_set(ids_of_epoch(run_of(from, settings), 0), id_range(0, SIZE));
  }
}

static source large_graphs(void) {
  synthetic *data = graphs(300);
  data->longest[0] = 120;
  data->longest[1] = 200;
  return open_source(data, IN_MEMORY, "");
}

static void middling_batches_match_when_threads_build_them_side_by_side(void) {
  source from = large_graphs();
  for (int prefetch = 0; prefetch <= 7; prefetch += 7) {
    trace run = run_of(from, text("batch-size=20 epochs=3 threads=3 prefetch=%d", prefetch));
    assert_same_shares(run, plan_of(from, job.size, "batch-size=20 epochs=3"));
  }
}

static void large_batches_match_with_threads_and_with_either_code(void) {
  source from = large_graphs();
  const char *ways[] = {"", "simd=off", "index-type=int32 owner=all cast=float16 markers=node=1",
                        "pad=edge index-layout=rows one-hot=element=6"};
  for (int k = 0; k < COUNT(ways); k++) {
    loader threaded = open_loader(from, text("global-batch=all threads=3 %s", ways[k]));
    next_batch(threaded);
    assert_equal(shardeal_sampler_statistic(threaded.sampler, SHARDEAL_STATISTIC_THREADS), 3);
  }
}

static void index_fields_of_every_type_and_width_are_offset(void) {
  for (shardeal_type type = SHARDEAL_INT8; type <= SHARDEAL_UINT64; type++) {
    synthetic *data = blank_data(7, 30);
    data->longest[0] = 40;
    data->shortest = type >= SHARDEAL_UINT8;
    for (int columns = 0; columns <= 3; columns++)
      add_field(data, text("i%d", columns), type, "edge", columns, "node", 0);
    add_field(data, "both", type, "edge", 2, "node,edge", 0);
    source from = open_source(data, IN_MEMORY, "");
    for (int way = 0; way < 8; way++)
      run_of(from,
             text("batch-size=30 simd=%s index-type=%s index-layout=%s", way & 1 ? "off" : "auto",
                  way & 2 ? "int32" : "int64", way & 4 ? "rows" : "columns"));
  }
}

static void the_spec_describes_every_batch_before_the_first(void) {
  source data = some_graphs();
  for (int k = 0; k < COUNT(outputs); k++) {
    loader from = open_loader(data, text("batch-size=5 %s", outputs[k]));
    const shardeal_spec *spec = shardeal_sampler_spec(from.sampler);
    int count = shardeal_spec_array_count(spec);
    assert_true(!shardeal_spec_array(spec, -1) && !shardeal_spec_array(spec, count));
    assert_equal(shardeal_spec_find(spec, SHARDEAL_ROLE_PTR, "face"), -1);
    shardeal_batch *batch = next_batch(from);
    assert_equal(shardeal_spec_array_count(shardeal_batch_spec(batch)), count);
    for (int i = 0; i < count; i++) {
      const shardeal_array *told = shardeal_spec_array(spec, i),
                           *got = shardeal_batch_array(batch, i);
      assert_equal(shardeal_spec_find(spec, got->role, got->name), i);
      assert_true(!told->data && told->type == got->type && told->ndim == got->ndim);
      assert_equal(told->row_axis, got->row_axis);
      assert_equal(shardeal_array_elements(told) == -1, told->role != SHARDEAL_ROLE_COLUMNS);
      for (int axis = 0; axis < told->ndim; axis++)
        if (axis > told->row_axis || told->shape[axis] != SHARDEAL_OPEN_AXIS)
          assert_equal(told->shape[axis], got->shape[axis]);
    }
    close_now(from.sampler);
  }
}

static void the_spec_has_the_schema_as_delivered(void) {
  loader from =
      open_loader(some_graphs(), "fields=element,y one-hot=element columns=y=0.5 cast=y=float16");
  const shardeal_schema *schema = shardeal_spec_schema(shardeal_sampler_spec(from.sampler));
  const shardeal_field *element =
      shardeal_schema_field(schema, shardeal_schema_find_field(schema, "element"));
  const shardeal_field *y = shardeal_schema_field(schema, shardeal_schema_find_field(schema, "y"));
  assert_true(element->type == SHARDEAL_FLOAT32 && element->ndim == 1 && element->shape[0] == 6);
  assert_true(y->type == SHARDEAL_FLOAT16 && y->row_elements == 5);
  assert_equal(shardeal_schema_level_count(schema), 1);

  shardeal_batch *batch = fetch_batch(from, (int64_t[]){3}, 1);
  assert_true(!shardeal_batch_ptr(batch, "edge") && !shardeal_batch_counts(batch, "edge"));
  assert_true(!shardeal_batch_owner(batch, "node") && !shardeal_batch_mask(batch, "node"));
  assert_true(shardeal_batch_rows(batch, "edge") == -1 &&
              shardeal_batch_total_rows(batch, "edge") == -1);
}

static void classes_are_counted_over_the_whole_data_set(void) {
  synthetic *data = blank_data(8, SIZE);
  add_field(data, "label", SHARDEAL_INT64, NULL, 1, NULL, 3);
  add_field(data, "pair", SHARDEAL_UINT8, "node", 2, NULL, 4);
  plant(data, "label", SIZE - 1, 11);
  for (int files = 0; files <= 3; files += 3) {
    source whole = open_source(data, files, "");
    shardeal_dataset *head;
    assert_ok(shardeal_dataset_slice(whole.dataset, 0, 9, 1, &head, &failure));
    shardeal_batch *batch =
        next_batch(open_loader(view_of(whole, head), "batch-size=2 one-hot=label,pair"));
    assert_equal(shardeal_batch_field(batch, "label")->shape[1], 12);
  }
}

static void the_table_of_dense_ids_can_be_read_back(void) {
  synthetic *data = blank_data(9, 150);
  add_field(data, "word", SHARDEAL_INT64, "token", 2, NULL, 0);
  add_field(data, "tag", SHARDEAL_INT8, NULL, 0, NULL, 0);
  plant(data, "word", 20, 0);
  for (int files = 0; files <= 3; files += 3) {
    loader from =
        open_loader(open_source(data, files, ""), "batch-size=50 remap=word,tag split=1,1 part=1");
    const int64_t *table;
    int64_t count, expected_count;
    for (int field = 0; field < 2; field++) {
      const number *expected = dense_ids(data, field, &expected_count);
      assert_ok(shardeal_sampler_remap_table(from.sampler, field ? "tag" : "word", &table, &count,
                                             &failure));
      assert_equal(count, expected_count);
      for (int64_t k = 0; k < count; k++) assert_equal(table[k], expected[k]);
    }
    next_batch(from);
    assert_status(shardeal_sampler_remap_table(from.sampler, "other", &table, &count, &failure),
                  SHARDEAL_ERROR_ARGUMENT, "other");
  }
}

static id_list drawn_columns(const shardeal_batch *batch, const char *field) {
  const shardeal_array *columns = find_array(batch, SHARDEAL_ROLE_COLUMNS, field);
  return (id_list){columns->shape[0], columns->data};
}

static void the_number_of_columns_is_exact(void) {
  synthetic *data = blank_data(10, 4);
  add_field(data, "wide", SHARDEAL_INT8, NULL, 100, NULL, 0);
  source from = open_source(data, IN_MEMORY, "");
  for (int percent = 1; percent <= 100; percent++) {
    loader some =
        open_loader(from, text("batch-size=4 prefetch=0 columns=wide=%.2f", percent / 100.0));
    assert_equal(drawn_columns(next_batch(some), "wide").count, percent);
  }
}

static void every_set_of_columns_is_equally_likely(void) {
  synthetic *data = blank_data(10, 4);
  add_field(data, "y", SHARDEAL_INT8, NULL, 6, NULL, 0);
  loader from = open_loader(open_source(data, IN_MEMORY, ""),
                            "batch-size=1 epochs=forever prefetch=0 columns=y=0.5");
  int64_t counts[64] = {0};
  double shares[64];
  for (unsigned set = 0; set < 64; set++) shares[set] = __builtin_popcount(set) == 3;
  for (int step = 0; step < 2000; step++) {
    shardeal_batch *batch = next_batch(from);
    const int64_t *columns = drawn_columns(batch, "y").ids;
    counts[1 << columns[0] | 1 << columns[1] | 1 << columns[2]]++;
    close_now(batch);
  }
  assert_true(fabs(chi_squared_score(counts, shares, 64)) < SCORE_LIMIT);
}

static void columns_are_the_same_on_all_ranks_and_any_rank_count(void) {
  const char *settings = "global-batch=9 columns=y=0.4 seed=3";
  int64_t alone[4][4];
  if (enter_ranks(1)) {
    loader from = open_loader(some_graphs(), settings);
    for (int step = 0; step < 4; step++)
      memcpy(alone[step], drawn_columns(next_batch(from), "y").ids, sizeof *alone);
  }
  leave_ranks();
  MPI_Bcast(alone[0], 16, MPI_INT64_T, 0, job.comm);
  loader from = open_loader(some_graphs(), settings);
  for (int step = 0; step < 4; step++)
    assert_same_list(drawn_columns(next_batch(from), "y"), ((id_list){4, alone[step]}));
}

static void jobs_with_different_columns_of_the_same_rows_stay_aligned(void) {
  assert_same_shares(run_of(some_graphs(), "batch-size=4 seed=6 fields=y columns=y=0.5"),
                     run_of(open_source(bytes(SIZE), 1, ""), "batch-size=4 seed=6"));
}

static void a_value_that_does_not_fit_is_named(void) {
  const struct {
    const char *field;
    number value;
    const char *settings, *words;
  } cases[] = {{"label", 300, "cast=label=uint8", "label&300&35"},
               {"weight", 0.5, "cast=weight=int32", "weight&0.5&35"},
               {"y", 1e10, "cast=float16", "'y'&float16&35"},
               {"label", 4, "one-hot=label=4", "label&4&35"},
               {"label", -1, "one-hot=label=4", "label&-1&35"},
               {"label", -7, "one-hot=label", "label&-7"}};
  for (int k = 0; k < COUNT(cases); k++) {
    synthetic *data = graphs(SIZE);
    plant(data, cases[k].field, 35, cases[k].value);
    assert_agreed(
        try_run(open_source(data, IN_MEMORY, ""), text("batch-size=3 %s", cases[k].settings)),
        SHARDEAL_ERROR_DATA, cases[k].words);
  }
}

/* Rows without any field cost no memory, so a batch can pass 2^31 of them. */
static void indices_past_32_bits_are_exact_or_refused(void) {
  synthetic *data = blank_data(11, 3);
  add_field(data, "last", SHARDEAL_INT32, NULL, 0, "node", 0);
  const int64_t rows[] = {INT32_MAX, INT32_MAX, 5};
  const int32_t last[] = {INT32_MAX - 1, INT32_MAX - 1, 4};
  shardeal_samples samples = {job.rank ? 0 : 3, (const int64_t *[]){rows}, (const void *[]){last}};
  shardeal_dataset *dataset;
  assert_ok(shardeal_dataset_from_arrays(job.comm, data->schema, &samples, options_of(""), &dataset,
                                         &failure));
  source from = view_of((source){.data = data}, dataset);
  const char *settings = "owner=none";
  shardeal_batch *batch;
  assert_ok(shardeal_sampler_fetch(open_loader(from, settings).sampler, id_range(0, 3).ids, 3,
                                   &batch, &failure));
  assert_equal(load_number(shardeal_batch_field(hold(batch), "last")->data, SHARDEAL_INT64, 2),
               INT64_C(2) * INT32_MAX + 4);
  assert_equal(shardeal_batch_total_rows(batch, "node"), (INT64_C(2) * INT32_MAX + 5) * job.size);
  loader narrow = open_loader(from, "owner=none index-type=int32");
  assert_agreed(shardeal_sampler_fetch(narrow.sampler, id_range(0, 3).ids, 3, &batch, &failure),
                SHARDEAL_ERROR_DATA, "int32");
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(every_output_option_matches_the_naive_collate, EVERYWHERE),
      TEST(middling_batches_match_when_threads_build_them_side_by_side, ALONE | SHARED),
      TEST(large_batches_match_with_threads_and_with_either_code, ALONE | EXCHANGED),
      TEST(index_fields_of_every_type_and_width_are_offset, ALONE),
      TEST(the_spec_describes_every_batch_before_the_first, ANY_STORE),
      TEST(the_spec_has_the_schema_as_delivered, ANY_STORE),
      TEST(classes_are_counted_over_the_whole_data_set, EVERYWHERE),
      TEST(the_table_of_dense_ids_can_be_read_back, EVERYWHERE),
      TEST(the_number_of_columns_is_exact, ALONE),
      TEST(every_set_of_columns_is_equally_likely, ALONE),
      TEST(columns_are_the_same_on_all_ranks_and_any_rank_count, TOGETHER),
      TEST(jobs_with_different_columns_of_the_same_rows_stay_aligned, EVERYWHERE),
      TEST(a_value_that_does_not_fit_is_named, EVERYWHERE),
      TEST(indices_past_32_bits_are_exact_or_refused, EVERYWHERE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
