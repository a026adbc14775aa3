/* A seeded property test: random schemas, under options drawn from the manual's table of what
 * combines. SHARDEAL_TEST_CASES=FIRST-LAST runs other cases than the usual ones. */
#include "support/collate.h"
#include "support/dealing.h"

#include <stdlib.h>
#include <string.h>

typedef struct trial {
  uint64_t random;
  const synthetic *data;
  int files;
  bool is_local, has_budget, is_static;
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
      rows = with_number(t, rows, t->data->longest[level] * 3 / 4 + 4, 70);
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
  const char *level = shardeal_schema_level(t->data->schema, 0);
  if (t->is_local || !one_in(t, 3)) return steps;
  return text("%s cost=%s", steps, level && one_in(t, 2) ? level : "weight");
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

static void check_trial(uint64_t seed) {
  trial t = {.random = scramble(seed, 0)};
  t.data = random_data(seed, pick(&t.random, 60, 100));
  t.files = (int)pick(&t.random, 0, 3);
  const char *choice = choice_of_samples(&t);
  const char *settings = text("%s %s", choice, dealing(&t));
  settings = text("%s %s", settings, field_output(&t));
  settings = text("%s %s", settings, level_output(&t));
  settings =
      text("%s %s", settings, ONE_OF(&t, "", "prefetch=0", "threads=3", "simd=off prefetch=1"));

  source from = open_source(t.data, t.files, "");
  const shardeal_options *options = options_of(settings);
  trace orders = orders_of(from, choice), planned = plan_of(from, job.size, settings);
  trace run = run_of(from, settings);
  assert_same_shares(run, planned);
  if (t.has_budget)
    check_budgets(run, orders, t.data, options);
  else
    check_steps(run, orders, options);
  check_resume(&t, from, settings, run);
  check_once(run, from, options);
}

static void drawn_combinations_keep_every_promise(void) {
  const char *range = getenv("SHARDEAL_TEST_CASES");
  char *end;
  uint64_t first = strtoull(range ? range : "1000-1119", &end, 10),
           last = strtoull(end + 1, NULL, 10);
  for (uint64_t seed = first + job.exchanges; seed <= last; seed += 2) {
    if (enter_ranks(1 + (int)(seed / 2 % (uint64_t)job.size))) check_trial(seed);
    leave_ranks();
  }
}

int main(int argc, char **argv) {
  const job_test tests[] = {TEST(drawn_combinations_keep_every_promise, TOGETHER)};
  return run_job(argc, argv, tests, COUNT(tests));
}
