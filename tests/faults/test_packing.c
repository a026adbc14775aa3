/* Faults while packing other formats. A pack that succeeds must equal one without faults. */
#include "faults.h"
#include "import/formats/formats.h"
#include "support/collate.h"
#include "support/trace.h"
#include "target.h"

#include <string.h>
#include <sys/stat.h>

typedef struct packing {
  import_request request;
  shardeal_batch *expected;
} packing;

static const char *input(const char *name, const char *content) {
  if (job.rank == 0) write_bytes(scratch_path(name), content, strlen(content));
  rest();
  return scratch_path(name);
}

static shardeal_status pack(import_request request, const char *output) {
  import_result result = {0};
  request.output = output;
  const importer *format = NULL;
  shardeal_status status = import_find_format(job.comm, SHARDEAL_OK, &request, &format, &failure);
  if (!status) status = import_pack(job.comm, &request, format, &result, &failure);
  shardeal_schema_destroy(result.schema);
  import_buffer_free(&request.files);
  return status;
}

static shardeal_batch *all_of(const char *path) {
  shardeal_dataset *dataset;
  shardeal_batch *batch;
  assert_ok(shardeal_dataset_open(MPI_COMM_SELF, &path, 1, NULL, &dataset, &failure));
  loader from =
      open_loader_with(view_of((source){0}, dataset), options_of("global-batch=all prefetch=0"));
  assert_ok(shardeal_sampler_next(from.sampler, &batch, &failure));
  return hold(batch);
}

static shardeal_status pack_with_faults(void *context) {
  const packing *p = context;
  const char *path = old_target();
  begin_faults();
  shardeal_status status = pack(p->request, path);
  end_faults();
  check_target(status);
  if (!status) assert_same_arrays(all_of(path), p->expected);
  return status;
}

static void sweep_pack(const char *name, const char *path, import_request request,
                       int64_t samples) {
  request.inputs = (import_list){&path, 1};
  assert_ok(pack(request, scratch_path(name)));
  packing p = {request, all_of(scratch_path(name))};
  assert_equal(shardeal_batch_size(p.expected), samples);
  sweep(name, pack_with_faults, &p);
}

static void packing_tu_graphs_survives_every_fault(void) {
  if (job.rank == 0) mkdir(scratch_path("G"), 0700);
  input("G/G_A.txt", "1, 2\n2, 1\n4, 5\n");
  input("G/G_graph_indicator.txt", "1\n1\n2\n3\n3\n");
  input("G/G_graph_labels.txt", "0\n1\n1\n");
  sweep_pack("pack TU", scratch_path("G"), (import_request){0}, 3);
}

static void packing_molecules_survives_every_fault(void) {
  const char *path = input("water.xyz", "2\nenergy=-1.5\nO 0 0 0\nH 0 0 1\n1\nenergy=2\nH 0 1 0\n");
  sweep_pack("pack XYZ", path, (import_request){.cutoff = 1.5, .cast = "float32"}, 2);
}

static void packing_a_table_survives_every_fault(void) {
  const char *path = input("table.csv", "size,kind\n1.5,oak\n2.5,elm\n3.5,oak\n");
  sweep_pack("pack CSV", path,
             (import_request){.settings = {&(import_setting){"label", "kind"}, 1}}, 3);
}

static void packing_tokens_survives_every_fault(void) {
  sweep_pack("pack CoNLL", input("text.conll", "Dogs N\nbark V\n\nCats N\n\n"), (import_request){0},
             2);
}

static void packing_hdf5_survives_every_fault(void) {
  synthetic *data = blank_data(22, 5);
  add_field(data, "x", SHARDEAL_FLOAT32, "node", 2, NULL, 0);
  sweep_pack("pack HDF5", files_of(data, 1)[0], (import_request){0}, 5);
}

int main(int argc, char **argv) {
  const job_test tests[] = {
      TEST(packing_tu_graphs_survives_every_fault, SHARED),
      TEST(packing_molecules_survives_every_fault, SHARED),
      TEST(packing_a_table_survives_every_fault, SHARED),
      TEST(packing_tokens_survives_every_fault, SHARED),
      TEST(packing_hdf5_survives_every_fault, SHARED),
  };
  return run_job(argc, argv, tests, COUNT(tests));
}
