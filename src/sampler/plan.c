/* The public planner: a sampler's setup without a pipeline. */
#include "sampler/setup/supply.h"

#include <shardeal/plan.h>

#define WHAT "to open the plan"

struct shardeal_plan {
  shd_setup setup;
  shd_footprint footprint;
  int64_t table_bytes;
  shd_planner planner;  /* holds the current step */
  shd_planner explorer; /* for questions, which leave that alone */
  bool has_step;
  shd_cursor next;
  shardeal_share share;
};

static int ranks_of(const shardeal_plan *plan) {
  return (int)(plan->setup.rules.ranks * plan->setup.settings->replicas);
}

void shardeal_plan_close(shardeal_plan *plan) {
  if (!plan) return;
  shd_planner_free(&plan->planner);
  shd_planner_free(&plan->explorer);
  shd_footprint_free(&plan->footprint);
  shd_setup_free(&plan->setup);
  free(plan);
}

static shardeal_status complete(shardeal_plan *plan, shardeal_error *error) {
  shd_setup *setup = &plan->setup;
  shd_footprint *footprint = &plan->footprint;
  plan->planner.rules = plan->explorer.rules = &setup->rules;
  plan->next = setup->rules.origin;
  shardeal_status status = shd_plan_step(&plan->explorer, plan->next, error);
  status = shd_agree(&setup->cluster->job, status, WHAT, error);
  if (!status) status = shd_footprint_open(footprint, setup, error);
  if (!status) status = shd_footprint_survey(footprint, error);
  footprint->holding.is_held = footprint->holding.is_shared = false; /* in the planned job */
  if (!status && shd_way_if_it_fits(footprint) == SHD_FROM_WINDOWS)
    status = shd_footprint_survey_blocks(footprint, error);
  if (!status && shd_footprint_is_rough(footprint)) status = shd_footprint_refine(footprint, error);
  plan->table_bytes = shd_table_bytes(setup);
  return status;
}

static shardeal_status open_plan(shardeal_dataset *dataset, const shardeal_options *options,
                                 int ranks, shardeal_plan **plan, shardeal_error *error) {
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  shardeal_status status = SHARDEAL_OK;
  if (ranks < 1)
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a plan needs 1 or more ranks, not %d",
                           ranks);
  shardeal_plan *made = shd_allocate(1, sizeof *made, &status, error);
  status = shd_match(job, status, "the plan's rank count", (uint64_t)ranks, error);
  if (!status) status = shd_setup_begin(&made->setup, job, status, options, false, error);
  if (!status) status = shd_setup_bind(&made->setup, dataset, ranks, error);
  if (!status) status = complete(made, error);
  if (status) shardeal_plan_close(made);
  *plan = status ? NULL : made;
  return status;
}

shardeal_status shardeal_plan_open(shardeal_dataset *dataset, const shardeal_options *options,
                                   int ranks, shardeal_plan **plan, shardeal_error *error) {
  *plan = NULL;
  shardeal_status status = shd_dataset_enter(dataset, options, WHAT, error);
  return shd_dataset_leave(dataset,
                           status ? status : open_plan(dataset, options, ranks, plan, error));
}

shardeal_status shardeal_plan_next(shardeal_plan *plan, shardeal_error *error) {
  shardeal_status status =
      shd_run_is_over(&plan->setup.rules, plan->next)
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
  int ranks = ranks_of(plan);
  *share = NULL;
  if (!plan->has_step)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the plan is at no step: call shardeal_plan_next first");
  if (rank < 0 || rank >= ranks)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "there is no rank %d: the plan has %d",
                         rank, ranks);
  shd_share dealt;
  shardeal_status status =
      shd_plan_share(&plan->planner, (int)(rank / plan->setup.settings->replicas), &dealt, error);
  if (status) return status;
  const shd_step *step = &plan->planner.step;
  plan->share = (shardeal_share){
      .epoch = step->at.epoch,
      .step = step->at.step,
      .run_step = step->at.run_step,
      .ends_epoch = shd_step_ends_epoch(step),
      .step_samples = step->samples,
      .samples = dealt.count - dealt.filler,
      .filler = dealt.filler,
      .ids = dealt.ids,
      .weight = shd_weight(dealt.count - dealt.filler, plan->setup.rules.ranks, step->samples),
      .cost = (double)dealt.cost * plan->setup.cost_unit};
  *share = &plan->share;
  return SHARDEAL_OK;
}

shardeal_status shardeal_plan_steps_in_epoch(shardeal_plan *plan, int64_t epoch, int64_t *steps,
                                             shardeal_error *error) {
  return shd_count_steps(&plan->explorer, epoch, steps, error);
}

uint64_t shardeal_plan_seed(const shardeal_plan *plan) {
  return plan->setup.rules.order.seed;
}

const shardeal_schema *shardeal_plan_schema(const shardeal_plan *plan) {
  return plan->setup.delivered.schema;
}

int64_t shardeal_plan_budget(const shardeal_plan *plan, const char *level) {
  const shd_budget *budget = &plan->setup.rules.budget;
  for (int i = 0; level && i < budget->count; i++)
    if (strcmp(budget->limits[i].level, level) == 0) return budget->limits[i].most;
  return -1;
}

int64_t shardeal_plan_oversized(const shardeal_plan *plan) {
  return plan->setup.rules.budget.oversized;
}

shardeal_status shardeal_plan_row_counts(shardeal_plan *plan, const char *level,
                                         const int32_t **counts, shardeal_error *error) {
  *counts = NULL;
  shardeal_status status =
      shd_dataset_enter(plan->setup.view, NULL, "to count a plan's rows", error);
  shd_view whole = shd_view_whole(shd_dataset_source(plan->setup.view)->extent.samples);
  if (!status) status = shd_setup_count(&plan->setup, &whole, level, counts, error);
  return shd_dataset_leave(plan->setup.view, status);
}

void shardeal_plan_memory(const shardeal_plan *plan, int ranks_per_host, int64_t *rank_bytes,
                          int64_t *host_bytes) {
  const shd_setup *setup = &plan->setup;
  const shd_footprint *footprint = &plan->footprint;
  const shd_settings *opened = shd_settings_of(shd_dataset_options(setup->view));
  int ranks = ranks_of(plan), on_host = (int)shd_clamp(ranks_per_host, 1, ranks);
  int shards = (int)shd_max(ranks / opened->copies, 1),
      sharers = opened->shared_memory ? on_host : 1;
  int64_t bytes = shd_way_estimate(footprint, shd_way_if_it_fits(footprint), shards,
                                   shards <= sharers && !opened->spill);
  *rank_bytes = shd_add(bytes, SHD_PROCESS_BYTES + plan->table_bytes / sharers);
  *host_bytes = shd_multiply(*rank_bytes, on_host);
}
