/* A seeded property test: random schemas, under options drawn from the manual's table of what
 * combines. SHARDEAL_TEST_CASES=FIRST-LAST runs other cases than the usual ones. */
#include "support/atoms.h"
#include "support/collate.h"
#include "support/dealing.h"
#include "support/internal/change_over.h"

#include <stdlib.h>
#include <string.h>

typedef struct trial {
  uint64_t random;
  const synthetic *data; /* as it is delivered */
  int files;
  bool has_atoms, is_local, has_budget, is_static;
} trial;

static bool one_in(trial *t, int64_t chances) {
  return pick(&t->random, 1, chances) == 1;
}

#define ONE_OF(t, ...)                                                                             \
  ((const char *[]){__VA_ARGS__})[pick(&(t)->random, 0, COUNT(((const char *[]){__VA_ARGS__})) - 1)]

static const char *with_number(trial *t, const char *before, int64_t low, int64_t high) {
  return text("%s%" PRId64, before, pick(&t->random, low, high));
}

static const char *choice_of_samples(trial *t) {
  const char *choice = ONE_OF(t, "shuffle=global", "shuffle=none", "replace", "weights=weight",
                              "shuffle=block", "shuffle=block", "shuffle=local", "shuffle=local");
  t->is_local = strcmp(choice, "shuffle=local") == 0;
  if (t->files == 2 && one_in(t, 3) && !t->is_local)
    choice = ONE_OF(t, "mix=2,1", "mix=1,3 weights=weight");
  if (strcmp(choice, "shuffle=block") == 0) {
    choice = with_number(t, "shuffle=block block=", 1, 9);
    choice = with_number(t, text("%s window=", choice), 9, 60);
  }
  if (one_in(t, 3)) choice = with_number(t, text("%s split=3,2 part=", choice), 0, 1);
  if (one_in(t, 4)) choice = with_number(t, text("%s draws=", choice), 20, 150);
  return with_number(t, text("%s epochs=2 seed=", choice), 0, INT32_MAX);
}

static const char *budget(trial *t) {
  const char *rows = with_number(t, "max-rows=sample=", 1, 12);
  t->is_static = one_in(t, 2);
  for (int level = 0; level < shardeal_schema_level_count(t->data->schema); level++)
    if (t->is_static || one_in(t, 2)) {
      rows = text("%s,%s=", rows, shardeal_schema_level(t->data->schema, level));
      rows = with_number(t, rows, t->data->longest[level] * 3 / 4 + 4,
                         t->has_atoms ? 2 * t->data->longest[level] + 9 : 70);
    }
  return text("%s skip-oversized tail=%s %s", rows, ONE_OF(t, "balance", "keep"),
              t->is_static ? "static-shapes" : "");
}

static const char *step_sizes(trial *t) {
  const char *sizes = ONE_OF(t, "batch-size=", "global-batch=", "schedule=5,1,13,");
  sizes = with_number(t, sizes, 1, *sizes == 'b' ? 4 : 16);
  return text("%s tail=%s", sizes, ONE_OF(t, "balance", "keep", "drop", "pad"));
}

static const char *dealing(trial *t) {
  t->has_budget = !t->is_local && one_in(t, 3);
  const char *steps = t->has_budget ? budget(t) : step_sizes(t);
  const char *level = shardeal_schema_level(
      t->data->schema, t->has_atoms ? shardeal_schema_level_count(t->data->schema) - 1 : 0);
  if (t->is_local || !one_in(t, 3)) return steps;
  return text("%s cost=%s", steps, level && one_in(t, 2) ? level : "weight");
}

static const char *graph_options(trial *t) {
  const char *turns = ONE_OF(t, "", "rotate=forces=vector,axes=vector");
  if (one_in(t, 6)) return text("edge-level=bond triplets %s", turns);
  const char *edges = with_number(t, "cutoff=2.", 0, 9);
  edges = text("%s %s", edges, ONE_OF(t, "", "", "edge-level=near"));
  if (one_in(t, 2)) {
    edges = with_number(t, text("%s max-neighbours=", edges), 1, 5);
    edges = text("%s %s", edges, ONE_OF(t, "", "keep-ties"));
  }
  edges =
      text("%s %s", edges, ONE_OF(t, "", "edge-fields=vector", "edge-fields=length,offset,vector"));
  return text("%s %s %s", edges, turns, ONE_OF(t, "", "triplets", "angles=1.9"));
}

/* Transforms the last field that is made, and the atoms. `axes` has to stay as it is. */
static const char *graph_output(trial *t) {
  const shardeal_field *last =
      shardeal_schema_field(t->data->schema, shardeal_schema_field_count(t->data->schema) - 1);
  const char *output = ONE_OF(t, "", "one-hot=z", "remap=z");
  if (!last->index_count && one_in(t, 2)) {
    output = text(last->ndim ? "%s columns=%s=0.7" : "%s as-column=%s", output, last->name);
    if (one_in(t, 2)) return text("%s cast=%s=float32", output, last->name);
  }
  return text("%s %s", output,
              ONE_OF(t, "", "cast=pos=float32", "cast=pos=float64", "cast=axes=float64,float16"));
}

/* Transforms one field, if it suits. */
static const char *field_output(trial *t) {
  int chosen = (int)pick(&t->random, 0, shardeal_schema_field_count(t->data->schema) - 3);
  const shardeal_field *field = shardeal_schema_field(t->data->schema, chosen);
  const char *output = "";
  if (field->index_count) return ONE_OF(t, "", "cast=float32");
  bool is_label = t->data->classes[chosen] && shardeal_type_is_integer(field->type);
  if (field->ndim == 1 && one_in(t, 2)) output = text("columns=%s=0.6", field->name);
  if (is_label && one_in(t, 2)) output = text("%s remap=%s", output, field->name);
  if (is_label && one_in(t, 2))
    output = text("%s one-hot=%s", output, field->name);
  else if (field->ndim == 0 && one_in(t, 2))
    output = text("%s as-column=%s", output, field->name);
  return one_in(t, 2) ? output : text("%s cast=%s=float64,float16", output, field->name);
}

static const char *level_output(trial *t) {
  const char *output = ONE_OF(t, "", "owner=all", "index-type=int32", "index-layout=rows");
  int levels = shardeal_schema_level_count(t->data->schema);
  for (int k = 0; levels > 0 && k < 2; k++) {
    const char *level =
        shardeal_schema_level(t->data->schema, (int)pick(&t->random, 0, levels - 1));
    if (k == 0 && one_in(t, 3))
      output = with_number(t, text("%s markers=%s=", output, level), 1, 2);
    if (k == 1 && !t->is_static && one_in(t, 3)) output = text("%s pad=%s", output, level);
  }
  return output;
}

/* With replacement anything of the view may come; without, nothing comes twice. */
static void check_once(trace run, source from, const shardeal_options *options) {
  const char *part = shardeal_options_get(options, "part");
  id_list view = ids_of_epoch(orders_of(from, part ? text("split=3,2 part=%s", part) : ""), 0);
  for (int64_t epoch = 0; epoch < 2; epoch++) {
    int64_t *allowed = scratch(from.data->size, sizeof *allowed);
    for (int64_t i = 0; i < view.count; i++)
      allowed[view.ids[i]] = shardeal_options_get(options, "shuffle") ? 1 : INT64_MAX;
    id_list ids = ids_of_epoch(run, epoch);
    for (int64_t i = 0; i < ids.count; i++)
      require(allowed[ids.ids[i]]-- > 0, "sample %" PRId64 " must not come here", ids.ids[i]);
  }
}

static void check_resume(trial *t, source from, const char *settings, trace run) {
  int64_t stop = pick(&t->random, 0, run.count - 1);
  loader first = open_loader(from, settings), second = open_loader(from, settings);
  assert_ok(shardeal_sampler_seek(first.sampler, step_at(run, stop)->epoch,
                                  step_at(run, stop)->step, &failure));
  assert_same_shares(record(first, 1), steps_between(run, stop, stop + 1));
  char state[SHARDEAL_MAX_STATE_SIZE];
  size_t size;
  assert_ok(shardeal_sampler_get_state(first.sampler, state, &size, &failure));
  assert_ok(shardeal_sampler_set_state(second.sampler, state, size, &failure));
  assert_same_shares(record(second, TO_THE_END), steps_between(run, stop + 1, run.count));
}

static int64_t changes_over; /* runs that took samples both from the files and from the store */

/* Data that counts as large, under any hold. The store gets to fill only after a random step. */
static void check_holds(trial *t, const synthetic *stored, const char *settings, trace planned) {
  source from = {t->data, open_source(stored, t->files, "").dataset};
  read_in_small_slabs(from.dataset);
  loader files = open_loader(from, text("%s hold=files", settings));
  assert_same_shares(record(files, TO_THE_END), planned);
  if (one_in(t, 3)) /* another view is there first */
    run_of((source){stored, from.dataset}, "global-batch=16 split=1,2 part=0 hold=memory");
  close_now(open_loader(from, text("%s prefetch=0", settings)).sampler); /* makes the store */
  claim_store(from.dataset, true);
  loader filling = open_loader(from, settings);
  int64_t step = pick(&t->random, 1, 1 + planned.count / 3);
  assert_same_shares(record(filling, step), steps_between(planned, 0, step));
  claim_store(from.dataset, false);
  bool has_filled = await_filling(filling.sampler);
  assert_same_shares(record(filling, TO_THE_END), steps_between(planned, step, planned.count));
  double read = shardeal_sampler_statistic(filling.sampler, SHARDEAL_STATISTIC_BYTES_READ);
  changes_over += has_filled && read > 0 &&
                  read < shardeal_sampler_statistic(files.sampler, SHARDEAL_STATISTIC_BYTES_READ);
  if (!t->is_static) fetch_batch(filling, (int64_t[]){0, stored->size - 1 - job.rank}, 2);
  check_resume(t, from, text("%s hold=%s", settings, ONE_OF(t, "auto", "memory")), planned);
}

static void check_trial(uint64_t seed, bool has_atoms) {
  trial t = {.random = scramble(seed, 0), .has_atoms = has_atoms};
  int64_t size = pick(&t.random, 60, 100);
  const synthetic *stored =
      has_atoms ? atoms(seed, size, one_in(&t, 2) ? SHARDEAL_FLOAT32 : SHARDEAL_FLOAT64)
                : random_data(seed, size);
  const char *made = has_atoms ? graph_options(&t) : "";
  t.data = has_atoms ? derived_from(stored, options_of(made)) : stored;
  t.files = (int)pick(&t.random, 0, 3);
  const char *choice = choice_of_samples(&t);
  const char *settings = text("%s %s %s", choice, made, dealing(&t));
  settings = text("%s %s", settings, has_atoms ? graph_output(&t) : field_output(&t));
  settings = text("%s %s", settings, level_output(&t));
  settings =
      text("%s %s", settings, ONE_OF(&t, "", "prefetch=0", "threads=3", "simd=off prefetch=1"));

  source plain = open_source(stored, t.files, ""), from = {t.data, plain.dataset};
  const shardeal_options *options = options_of(settings);
  trace orders = orders_of(plain, choice), planned = plan_of(from, job.size, settings);
  trace run = run_of(from, settings);
  assert_same_shares(run, planned);
  if (t.has_budget)
    check_budgets(run, orders, t.data, options);
  else
    check_steps(run, orders, options);
  if (t.files && run.count > 0 && one_in(&t, 2))
    check_holds(&t, stored, settings, run);
  else
    check_resume(&t, from, settings, run);
  check_once(run, plain, options);
}

static void check_trials(const char *usual, bool has_atoms) {
  const char *range = getenv("SHARDEAL_TEST_CASES");
  char *end;
  uint64_t first = strtoull(range ? range : usual, &end, 10), last = strtoull(end + 1, NULL, 10);
  for (uint64_t seed = first + job.exchanges; seed <= last; seed += 2) {
    if (enter_ranks(1 + (int)(seed / 2 % (uint64_t)job.size))) check_trial(seed, has_atoms);
    leave_ranks();
  }
  assert_true(range || has_atoms || sum_over_ranks(changes_over) > 0);
  changes_over = 0;
}

static void drawn_combinations_keep_every_promise(void) {
  check_trials("1000-1119", false);
}

static void graphs_made_in_the_batch_keep_them_too(void) {
  check_trials("2000-2047", true);
}

int main(int argc, char **argv) {
  const job_test tests[] = {TEST(drawn_combinations_keep_every_promise, TOGETHER),
                            TEST(graphs_made_in_the_batch_keep_them_too, TOGETHER)};
  return run_job(argc, argv, tests, COUNT(tests));
}
