/* The public planner: a sampler's scheme without a pipeline. */
#include "batch/recipe.h"
#include "sampler/footprint.h"

#include <shardeal/plan.h>

struct shardeal_plan {
  shd_scheme scheme;
  shd_planner planner;  /* holds the current step */
  shd_planner explorer; /* for questions, which leave that alone */
  bool has_step;
  shd_cursor next;
  shardeal_share share;
};

void shardeal_plan_close(shardeal_plan *plan) {
  if (!plan) return;
  shd_planner_free(&plan->planner);
  shd_planner_free(&plan->explorer);
  shd_scheme_free(&plan->scheme);
  free(plan);
}

/* Output options don't change a plan, but one that a run would refuse is refused here too. */
static shardeal_status check_output(const shd_scheme *scheme, shardeal_error *error) {
  const shardeal_dataset *view = scheme->view;
  shd_recipe recipe;
  shardeal_status status = shd_recipe_start(&recipe, &view->root->layout, view->schema,
                                            view->stored, scheme->settings, error);
  if (!status) status = shd_recipe_finish(&recipe, scheme->settings, error);
  shd_recipe_free(&recipe);
  return status;
}

shardeal_status shardeal_plan_open(shardeal_dataset *dataset, const shardeal_options *options,
                                   int ranks, shardeal_plan **plan, shardeal_error *error) {
  shd_team *job = &dataset->root->cluster.job;
  shardeal_status status = SHARDEAL_OK;
  if (ranks < 1)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a plan needs 1 or more ranks, not %d",
                           ranks);
  shardeal_plan *made = shd_allocate(1, sizeof *made, &status, error);
  status = shd_match(job, status, "the plan's rank count", (uint64_t)ranks, error);
  if (!status) status = shd_scheme_begin(&made->scheme, job, status, options, false, error);
  if (!status) status = shd_scheme_bind(&made->scheme, dataset, ranks, error);
  if (!status) {
    made->planner.rules = made->explorer.rules = &made->scheme.rules;
    made->next = made->scheme.rules.origin;
    status = shd_plan_step(&made->explorer, made->next, error);
  }
  if (!status) status = check_output(&made->scheme, error);
  status = shd_agree(job, status, "to open the plan", error);
  if (status) shardeal_plan_close(made);
  *plan = status ? NULL : made;
  return status;
}

shardeal_status shardeal_plan_next(shardeal_plan *plan, shardeal_error *error) {
  shardeal_status status =
      shd_run_is_over(&plan->scheme.rules, plan->next)
          ? shardeal_fail(error, SHARDEAL_END, "%s", shardeal_status_name(SHARDEAL_END))
          : shd_plan_step(&plan->planner, plan->next, error);
  plan->has_step = !status;
  if (!status) plan->next = plan->planner.step.next;
  return status;
}

shardeal_status shardeal_plan_seek(shardeal_plan *plan, int64_t epoch, int64_t step,
                                   shardeal_error *error) {
  shd_cursor cursor;
  shardeal_status status = shd_locate(&plan->explorer, &plan->next, epoch, step, &cursor, error);
  if (!status) plan->next = cursor;
  return status;
}

shardeal_status shardeal_plan_share(shardeal_plan *plan, int rank, const shardeal_share **share,
                                    shardeal_error *error) {
  int ranks = plan->scheme.rules.ranks;
  *share = NULL;
  if (!plan->has_step)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the plan is at no step: call shardeal_plan_next first");
  if (rank < 0 || rank >= ranks)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "there is no rank %d: the plan has %d",
                         rank, ranks);
  shd_hand hand;
  shardeal_status status = shd_plan_hand(&plan->planner, rank, &hand, error);
  if (status) return status;
  const shd_step *step = &plan->planner.step;
  plan->share =
      (shardeal_share){.epoch = step->at.epoch,
                       .step = step->at.step,
                       .run_step = step->at.run_step,
                       .ends_epoch = shd_step_ends_epoch(step),
                       .step_samples = step->samples,
                       .samples = hand.count - hand.filler,
                       .filler = hand.filler,
                       .ids = hand.ids,
                       .weight = shd_weight(hand.count - hand.filler, ranks, step->samples),
                       .cost = (double)hand.cost * plan->scheme.cost_unit};
  *share = &plan->share;
  return SHARDEAL_OK;
}

shardeal_status shardeal_plan_steps_in_epoch(shardeal_plan *plan, int64_t epoch, int64_t *steps,
                                             shardeal_error *error) {
  return shd_count_steps(&plan->explorer, epoch, steps, error);
}

uint64_t shardeal_plan_seed(const shardeal_plan *plan) {
  return plan->scheme.rules.order.seed;
}

const shardeal_schema *shardeal_plan_schema(const shardeal_plan *plan) {
  return plan->scheme.view->schema;
}

int64_t shardeal_plan_budget(const shardeal_plan *plan, const char *level) {
  const shd_list *budget = &plan->scheme.settings->max_rows;
  int item = level ? shd_list_find(budget, level) : -1;
  return item < 0 ? -1 : shd_item_integer(budget->values[item]);
}

int64_t shardeal_plan_oversized(const shardeal_plan *plan) {
  return plan->scheme.rules.budget.oversized;
}

void shardeal_plan_memory(const shardeal_plan *plan, int ranks_per_host, int64_t *rank_bytes,
                          int64_t *host_bytes) {
  const shd_scheme *scheme = &plan->scheme;
  const shd_root *root = scheme->view->root;
  int ranks = scheme->rules.ranks, on_host = (int)shd_clamp(ranks_per_host, 1, ranks);
  int shards = (int)shd_max(ranks / root->settings->copies, 1),
      sharers = root->settings->shared_memory ? on_host : 1;
  int64_t data = scheme->rules.order.shuffle == SHD_SHUFFLE_BLOCK
                     ? shd_block_window_estimate(scheme, scheme->rules.order.window, shards)
                     : shd_shard_estimate(root, shards);
  int64_t buffers = shd_buffer_estimate(scheme, shards <= sharers ? 1 : shards);
  *rank_bytes =
      shd_add(shd_add(data, buffers), SHD_PROCESS_BYTES + shd_table_bytes(scheme) / sharers);
  *host_bytes = shd_multiply(*rank_bytes, on_host);
}
