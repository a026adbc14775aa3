/* Known answers. Users' runs and saved states rest on these orders, so they must never change.
 * Their quality is tested elsewhere; these values only pin them. */
#include "support/collate.h"
#include "support/trace.h"

#include <hdf5.h>

#define HUGE_SIZE INT64_C(5000000000)
#define PINNED 6

typedef struct answer {
  const char *settings;
  int64_t epoch, step, ids[PINNED]; /* of rank 2 of 3 */
} answer;

static void check_answers(source from, const answer *answers, int count) {
  for (int k = 0; k < count; k++) {
    shardeal_plan *plan =
        open_plan(from, 3, text("batch-size=%d epochs=forever %s", PINNED, answers[k].settings));
    const shardeal_share *share;
    assert_ok(shardeal_plan_seek(plan, answers[k].epoch, answers[k].step, &failure));
    assert_ok(shardeal_plan_next(plan, &failure));
    assert_ok(shardeal_plan_share(plan, 2, &share, &failure));
    assert_same_list(((id_list){share->samples, (int64_t *)share->ids}),
                     ((id_list){PINNED, (int64_t *)answers[k].ids}));
  }
}

static void small_orders_are_as_they_were(void) {
  const answer answers[] = {
      {"seed=0", 0, 0, {482, 358, 766, 600, 382, 251}},
      {"seed=18446744073709551615", 7, 40, {442, 119, 947, 210, 991, 426}},
      {"split=8,1,1 part=1 shuffle=none", 0, 1, {220, 152, 921, 2, 577, 378}},
      {"split=8,1,1 part=0 split-seed=5 seed=1", 1, 3, {822, 134, 566, 990, 610, 88}},
      {"draws=100 seed=2", 2, 1, {444, 832, 428, 730, 439, 102}},
      {"replace seed=3", 1, 2, {152, 384, 934, 238, 220, 672}},
      {"weights=weight seed=4", 1, 2, {298, 945, 464, 784, 51, 736}},
      {"mix=3,1 seed=5", 1, 2, {55, 222, 367, 145, 776, 135}},
      {"mix=1,2 weights=weight seed=6", 1, 2, {147, 597, 110, 280, 201, 242}},
      {"shuffle=local seed=7", 1, 2, {717, 864, 851, 798, 885, 938}},
      {"shuffle=block block=16 window=128 seed=8", 1, 20, {990, 104, 993, 287, 822, 601}},
      {"shuffle=block seed=9", 1, 20, {839, 211, 611, 384, 314, 346}},
  };
  check_answers(open_source(graphs(1000), 2, ""), answers, COUNT(answers));
}

/* One byte per sample in a sparse file. Only the last PINNED bytes are written: 1, 2, 3, ... */
static void write_huge_file(const char *path) {
  const uint8_t last[PINNED] = {1, 2, 3, 4, 5, 6};
  const hsize_t size = HUGE_SIZE, count = PINNED, first = size - count;
  hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  hid_t in_file = H5Screate_simple(1, &size, NULL), in_memory = H5Screate_simple(1, &count, NULL);
  hid_t array =
      H5Dcreate2(file, "value", H5T_NATIVE_UINT8, in_file, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &first, NULL, &count, NULL);
  assert_true(H5Dwrite(array, H5T_NATIVE_UINT8, in_memory, in_file, H5P_DEFAULT, last) >= 0);
  H5Dclose(array);
  H5Sclose(in_memory);
  H5Sclose(in_file);
  assert_true(H5Fclose(file) >= 0);
}

static source huge_source(void) {
  const char *path = scratch_path("huge.h5");
  if (job.rank == 0) write_huge_file(path);
  rest();
  shardeal_dataset *dataset;
  assert_ok(
      shardeal_dataset_open(job.comm, &path, 1, options_of("memory=64M"), &dataset, &failure));
  return view_of((source){.data = bytes(HUGE_SIZE)}, dataset);
}

static void orders_past_32_bits_are_as_they_were(void) {
  const answer answers[] = {
      {"seed=11", 0, 0, {3786277798, 2104169851, 3616595164, 2958365853, 857683082, 4923928074}},
      {"seed=12",
       3,
       270000000,
       {3140876118, 1342540354, 4275987843, 3680447019, 3751809179, 2159298466}},
      {"split=9,1 part=0 seed=13",
       1,
       240000000,
       {1966538958, 1154001829, 2232666696, 2027876569, 4579828523, 4086513615}},
      {"replace seed=14",
       1,
       270000000,
       {2624458854, 667095719, 3175540537, 3346851887, 1154004927, 748480106}},
      {"shuffle=local seed=15",
       1,
       270000000,
       {4561998452, 3556222603, 4632611534, 4651931188, 4475761794, 3551133648}},
      {"shuffle=block block=1024 window=65536 seed=16",
       1,
       270000000,
       {3541248151, 3541248417, 1115409760, 328588663, 1898967729, 3221438300}},
      {"shuffle=block seed=18",
       1,
       270000000,
       {3787267765, 229236716, 29091661, 2629260855, 3760816004, 1040662781}},
  };
  check_answers(huge_source(), answers, COUNT(answers));
}

static void samples_with_ids_past_32_bits_are_delivered(void) {
  loader from = open_loader(huge_source(), "batch-size=4 shuffle=none tail=pad");
  int64_t steps;
  assert_ok(shardeal_sampler_steps_in_epoch(from.sampler, 0, &steps, &failure));
  assert_equal(steps, (HUGE_SIZE - 1) / (4 * (int64_t)job.size) + 1);
  assert_ok(shardeal_sampler_seek(from.sampler, 0, steps - 1, &failure));
  shardeal_batch *batch;
  assert_ok(shardeal_sampler_next(from.sampler, &batch, &failure));
  const uint8_t *values = shardeal_batch_field(hold(batch), "value")->data;
  for (int64_t i = 0; i < shardeal_batch_rows(batch, "sample"); i++) {
    int64_t id = 4 * ((steps - 1) * job.size + job.rank) + i,
            written = id - (HUGE_SIZE - PINNED) + 1;
    assert_equal(shardeal_batch_ids(batch)[i], id);
    assert_equal(values[i], written > 0 ? written : 0);
  }
}

static void drawn_columns_are_as_they_were(void) {
  synthetic *data = blank_data(14, 4);
  add_field(data, "wide", SHARDEAL_INT8, NULL, 600, NULL, 0);
  loader from =
      open_loader(open_source(data, 1, ""), "batch-size=2 epochs=2 seed=17 columns=wide=0.01");
  record(from, 3);
  const shardeal_array *columns = find_array(next_batch(from), SHARDEAL_ROLE_COLUMNS, "wide");
  int64_t expected[PINNED] = {31, 86, 107, 156, 194, 534};
  assert_same_list(((id_list){columns->shape[0], columns->data}), ((id_list){PINNED, expected}));
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(small_orders_are_as_they_were, ALONE),
      TEST(orders_past_32_bits_are_as_they_were, ALONE),
      TEST(samples_with_ids_past_32_bits_are_delivered, ANY_STORE),
      TEST(drawn_columns_are_as_they_were, ALONE),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
