#include "trace.h"

#include "collate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static id_list new_list(int64_t count) {
  return (id_list){count, scratch(count, sizeof(int64_t))};
}

id_list id_range(int64_t first, int64_t count) {
  id_list list = new_list(count);
  for (int64_t i = 0; i < count; i++) list.ids[i] = first + i;
  return list;
}

id_list sublist(id_list list, int64_t first, int64_t count) {
  assert_in_range(first + count, first, list.count);
  return (id_list){count, list.ids + first};
}

static void append(id_list *list, id_list more) {
  for (int64_t i = 0; i < more.count; i++) list->ids[list->count++] = more.ids[i];
}

id_list joined(id_list first, id_list second) {
  id_list list = {0, new_list(first.count + second.count).ids};
  append(&list, first);
  append(&list, second);
  return list;
}

static int compare_ids(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

id_list sorted(id_list list) {
  id_list copy = joined(list, (id_list){0});
  qsort(copy.ids, (size_t)copy.count, sizeof *copy.ids, compare_ids);
  return copy;
}

bool same_lists(id_list a, id_list b) {
  return a.count == b.count && !(a.count && memcmp(a.ids, b.ids, (size_t)a.count * sizeof *a.ids));
}

void check_lists(const char *file, int line, id_list actual, id_list expected) {
  check_equal(file, line, "the number of ids", actual.count, expected.count);
  for (int64_t i = 0; i < actual.count; i++)
    if (actual.ids[i] != expected.ids[i])
      check_equal(file, line, text("id number %" PRId64, i), actual.ids[i], expected.ids[i]);
}

id_list ids_of_view(source from) {
  id_list list = new_list(shardeal_dataset_size(from.dataset));
  assert_ok(shardeal_dataset_ids(from.dataset, 0, list.count, list.ids, &failure));
  return list;
}

id_list ids_of_epoch(trace steps, int64_t epoch) {
  int64_t room = 0;
  const traced_step *step = steps.first;
  for (int64_t k = 0; k < steps.count; k++, step = step->next)
    for (int rank = 0; rank < MAX_RANKS; rank++) room += step->real[rank].count;
  id_list list = {0, new_list(room).ids};
  step = steps.first;
  for (int64_t k = 0; k < steps.count; k++, step = step->next)
    if (epoch == ALL_EPOCHS || step->epoch == epoch)
      for (int rank = 0; rank < MAX_RANKS; rank++) append(&list, step->real[rank]);
  return list;
}

id_list ids_of_step(const traced_step *step) {
  return ids_of_epoch((trace){.count = 1, .first = (traced_step *)step}, ALL_EPOCHS);
}

const traced_step *step_at(trace steps, int64_t run_step) {
  require(run_step >= 0 && run_step < steps.count, "%" PRId64 " steps hold no step %" PRId64,
          steps.count, run_step);
  const traced_step *step = steps.first;
  while (run_step-- > 0) step = step->next;
  return step;
}

trace steps_between(trace steps, int64_t first, int64_t end) {
  if (first == end) return (trace){.ranks = steps.ranks};
  return (trace){steps.ranks, end - first, (traced_step *)step_at(steps, first),
                 (traced_step *)step_at(steps, end - 1), steps.status};
}

static traced_step *add_step(trace *steps, int64_t epoch, int64_t number_in_epoch, bool ends) {
  traced_step *step = scratch(1, sizeof *step);
  *step = (traced_step){.epoch = epoch, .step = number_in_epoch, .ends_epoch = ends};
  if (steps->last) {
    assert_equal(epoch, steps->last->epoch + steps->last->ends_epoch);
    assert_equal(number_in_epoch, steps->last->ends_epoch ? 0 : steps->last->step + 1);
  }
  *(steps->last ? &steps->last->next : &steps->first) = step;
  steps->last = step;
  steps->count++;
  return step;
}

static void check_weight(double weight, int64_t own, int64_t total, int ranks) {
  double expected = total ? (double)(own * ranks) / (double)total : 0;
  require(fabs(weight - expected) < 1e-12, "the weight is %g, not %g", weight, expected);
}

static void gather_ids(traced_step *step, const shardeal_batch *batch) {
  struct {
    int64_t epoch, step, ends_epoch, real, filler;
  } all[MAX_RANKS], own = {step->epoch, step->step, step->ends_epoch,
                           shardeal_batch_rows(batch, "sample"), shardeal_batch_filler(batch)};
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, job.comm);
  int counts[MAX_RANKS] = {0}, starts[MAX_RANKS + 1] = {0};
  for (int rank = 0; rank < job.size; rank++) {
    assert_equal(all[rank].epoch, own.epoch);
    assert_equal(all[rank].step, own.step);
    assert_equal(all[rank].ends_epoch, own.ends_epoch);
    counts[rank] = (int)(all[rank].real + all[rank].filler);
    starts[rank + 1] = starts[rank] + counts[rank];
  }
  id_list list = new_list(starts[job.size]);
  MPI_Allgatherv(shardeal_batch_ids(batch), counts[job.rank], MPI_INT64_T, list.ids, counts, starts,
                 MPI_INT64_T, job.comm);
  for (int rank = 0; rank < job.size; rank++) {
    step->real[rank] = sublist(list, starts[rank], all[rank].real);
    step->filler[rank] = sublist(list, starts[rank] + all[rank].real, all[rank].filler);
  }
}

void trace_batch(trace *steps, loader from, const shardeal_batch *batch) {
  check_batch(from.data, from.options, batch);
  steps->ranks = job.size;
  traced_step *step = add_step(steps, shardeal_batch_epoch(batch), shardeal_batch_step(batch),
                               shardeal_batch_ends_epoch(batch));
  gather_ids(step, batch);
  id_list all = ids_of_step(step);
  check_weight(shardeal_batch_weight(batch), step->real[job.rank].count, all.count, job.size);
  assert_equal(shardeal_batch_total_rows(batch, "sample"), all.count);
  const shardeal_schema *schema = shardeal_spec_schema(shardeal_batch_spec(batch));
  for (int level = 0; level < shardeal_schema_level_count(schema); level++) {
    const char *name = shardeal_schema_level(schema, level);
    assert_equal(shardeal_batch_total_rows(batch, name),
                 rows_in(from.data, name, all.ids, all.count));
  }
}

trace record(loader from, int64_t limit) {
  trace steps = {.ranks = job.size};
  while (steps.count < limit) {
    shardeal_batch *batch;
    steps.status = shardeal_sampler_next(from.sampler, &batch, &failure);
    if (steps.status != SHARDEAL_OK) break;
    trace_batch(&steps, from, batch);
    shardeal_batch_release(batch);
  }
  return steps;
}

trace run_of(source from, const char *settings) {
  loader opened = open_loader(from, settings);
  trace steps = record(opened, TO_THE_END);
  assert_status(steps.status, SHARDEAL_END, "");
  close_now(opened.sampler);
  return steps;
}

static void trace_shares(trace *steps, shardeal_plan *plan) {
  traced_step *step = NULL;
  int64_t step_samples = 0;
  for (int rank = 0; rank < steps->ranks; rank++) {
    const shardeal_share *share;
    assert_ok(shardeal_plan_share(plan, rank, &share, &failure));
    if (rank == 0) step = add_step(steps, share->epoch, share->step, share->ends_epoch);
    id_list ids = {share->samples + share->filler, (int64_t *)share->ids};
    ids = joined(ids, (id_list){0});
    step->real[rank] = sublist(ids, 0, share->samples);
    step->filler[rank] = sublist(ids, share->samples, share->filler);
    check_weight(share->weight, share->samples, share->step_samples, steps->ranks);
    step_samples = share->step_samples;
  }
  assert_equal(ids_of_step(step).count, step_samples);
}

trace plan_of(source from, int ranks, const char *settings) {
  shardeal_plan *plan = open_plan(from, ranks, settings);
  trace steps = {.ranks = ranks};
  while ((steps.status = shardeal_plan_next(plan, &failure)) == SHARDEAL_OK)
    trace_shares(&steps, plan);
  assert_status(steps.status, SHARDEAL_END, "");
  close_now(plan);
  return steps;
}

void assert_same_steps(trace actual, trace expected) {
  assert_equal(actual.count, expected.count);
  const traced_step *got = actual.first, *wanted = expected.first;
  for (int64_t k = 0; k < actual.count; k++, got = got->next, wanted = wanted->next) {
    assert_equal(got->epoch, wanted->epoch);
    assert_equal(got->step, wanted->step);
    assert_equal(got->ends_epoch, wanted->ends_epoch);
    assert_same_set(ids_of_step(got), ids_of_step(wanted));
  }
}

void assert_same_shares(trace actual, trace expected) {
  assert_same_steps(actual, expected);
  const traced_step *got = actual.first, *wanted = expected.first;
  for (int64_t k = 0; k < actual.count; k++, got = got->next, wanted = wanted->next)
    for (int rank = 0; rank < MAX_RANKS; rank++) {
      assert_same_list(got->real[rank], wanted->real[rank]);
      assert_same_list(got->filler[rank], wanted->filler[rank]);
    }
}
