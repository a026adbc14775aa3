/* The tables behind a scheme's rules: weights, strata, lanes, costs and budgets. */
#include "sampler/scheme.h"

#include "base/hash.h"
#include "plan/shares.h"
#include "sampler/combination.h"

#include <math.h>

#define WHAT "to make the run's tables"
#define BAD SHARDEAL_ERROR_ARGUMENT

typedef struct number_range {
  double largest;
  bool are_whole;
} number_range;

/* Reads a field's number for each sample, and checks those of the view. */
static shardeal_status read_amounts(const shd_scheme *scheme, const char *field, shd_region *table,
                                    number_range *range, shardeal_error *error) {
  *range = (number_range){0, true};
  shardeal_status status = shd_root_numbers(
      scheme->view->root, shd_dataset_stored_name(scheme->view, field), table, error);
  const double *amounts = (const double *)(void *)table->data;
  for (shd_view_scan scan = {.view = &scheme->ordered->view}; !status && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++) {
      double amount = amounts[scan.ids[i]];
      if (!(amount >= 0 && isfinite(amount)))
        return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                             "field '%s', sample %" PRId64 ": the value is %g; it must be finite, "
                             "and 0 or more",
                             field, scan.ids[i], amount);
      range->largest = amount > range->largest ? amount : range->largest;
      range->are_whole &= amount == floor(amount);
    }
  return status;
}

/* Weights become whole numbers whose sum has 62 bits at most. A positive one never becomes 0. */
static void sum_weights(const shd_view *view, const double *weights, double largest,
                        int64_t *sums) {
  int shift = 60 - ilogb((double)view->size) - ilogb(largest);
  for (shd_view_scan scan = {.view = view}; shd_view_next(&scan);)
    for (int64_t i = 0, place = scan.first; i < scan.count; i++, place++) {
      double weight = weights[scan.ids[i]];
      sums[place + 1] = sums[place] + shd_max((int64_t)ldexp(weight, shift), weight > 0);
    }
}

static shardeal_status set_weights(shd_scheme *scheme, shardeal_error *error) {
  shd_root *root = scheme->view->root;
  const shd_view *view = &scheme->ordered->view;
  shd_region weights = {0};
  number_range range;
  shardeal_status status = read_amounts(scheme, scheme->settings->weights, &weights, &range, error);
  if (!status && range.largest == 0)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "field '%s': all weights are 0",
                           scheme->settings->weights);
  status = shd_table_open(&root->cluster, status, view->size + 1, sizeof(int64_t),
                          &scheme->weight_sums, &root->notes, error);
  int64_t *sums = (int64_t *)(void *)scheme->weight_sums.data;
  if (!status && shd_table_is_mine(&root->cluster, &scheme->weight_sums))
    sum_weights(view, (const double *)(void *)weights.data, range.largest, sums);
  status = shd_region_publish(&root->cluster, status, WHAT, error);
  shd_region_free(&weights);
  for (int64_t place = 1; !status && place <= view->size; place++)
    scheme->weights_hash = shd_hash(scheme->weights_hash, (uint64_t)sums[place]);
  scheme->rules.order.weight_sums = sums;
  return shd_in_context(error, status, "option weights");
}

static uint64_t hash_words(const int64_t *words, int64_t count) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < count; i++) hash = shd_hash(hash, (uint64_t)words[i]);
  return hash;
}

static shardeal_status check_strata(const shd_order *order, const shd_files *files,
                                    shardeal_error *error) {
  for (int64_t s = 0; files && s < order->strata; s++) {
    int64_t first = order->stratum_starts[s], end = order->stratum_starts[s + 1];
    bool is_empty =
        order->weight_sums ? order->weight_sums[first] == order->weight_sums[end] : first == end;
    if (is_empty && order->share_sums[s + 1] > order->share_sums[s])
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "%s has a share, but no sample that can be drawn", files->paths[s]);
  }
  return SHARDEAL_OK;
}

static shardeal_status set_strata(shd_scheme *scheme, shardeal_error *error) {
  const shd_files *files = scheme->view->root->files;
  shd_order *order = &scheme->rules.order;
  int count = scheme->settings->mix.count;
  shardeal_status status = SHARDEAL_OK;
  if (count != (files ? files->count : 1))
    status =
        shardeal_fail(error, BAD, "it has %d shares for %d files", count, files ? files->count : 1);
  double *shares = shd_list_reals(&scheme->settings->mix, &status, error);
  int64_t *starts = scheme->runs =
      shd_allocate(2 * ((int64_t)count + 1), sizeof *starts, &status, error);
  if (!status) status = shd_share_sums(shares, count, starts + count + 1, error);
  free(shares);
  if (!status) {
    for (int s = 1; s <= count; s++)
      starts[s] = files ? shd_view_count_below(order->view, files->starts[s]) : order->view->size;
    order->strata = count;
    order->stratum_starts = starts;
    order->share_sums = starts + count + 1;
    scheme->mix_hash = hash_words(starts, 2 * ((int64_t)count + 1));
    status = check_strata(order, files, error);
  }
  return shd_in_context(error, status, "option mix");
}

/* A lane is the part of the view in a rank's shard, whether or not this job has that many ranks. */
static shardeal_status set_lanes(shd_scheme *scheme, shardeal_error *error) {
  shd_root *root = scheme->view->root;
  shd_team *job = &root->cluster.job;
  shd_order *order = &scheme->rules.order;
  int lanes = scheme->rules.ranks;
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts = scheme->runs =
      shd_allocate(3 * ((int64_t)lanes + 1), sizeof *starts, &status, error);
  for (int64_t lane = job->rank; !status && lane < lanes; lane += job->size) {
    int64_t id = shd_run_start(root->source->extent.samples, lanes, lane);
    if (root->files)
      status = shd_files_shard_start(root->files, root->schema, (int)lane, lanes, &id, error);
    else if (lanes == root->store.count)
      id = root->store.bounds[lane];
    starts[lane] = shd_view_count_below(order->view, id);
  }
  status = shd_allreduce(job, status, WHAT, starts, lanes, MPI_BOR, error);
  if (status || !starts) return status;
  starts[lanes] = order->view->size;
  scheme->lanes_hash = hash_words(starts, lanes);
  shd_order_set_lanes(order, lanes, starts);
  return SHARDEAL_OK;
}

/* The defaults go by the bytes of all fields, chosen or not. Many blocks a window mix well, and
 * large ones read fast. A fresh run's order rests on these, so they must never change. */
static void set_windows(shd_scheme *scheme) {
  const shd_source *source = scheme->view->root->source;
  const shd_settings *settings = scheme->settings;
  shd_order *order = &scheme->rules.order;
  int64_t samples = source->extent.samples, mean = shd_source_mean_bytes(source, source->catalog);
  order->window = settings->window != SHD_UNSET
                      ? settings->window
                      : shd_clamp(samples / 32, shd_divide_up(SHD_MIB, mean),
                                  shd_divide_up(4096 * SHD_MIB, mean));
  int64_t held = shd_min(order->window, samples);
  int64_t smallest = shd_clamp(held / 64, 1, shd_divide_up(SHD_MIB / 2, mean));
  order->block = settings->block != SHD_UNSET
                     ? settings->block
                     : shd_clamp(held / 256, smallest, shd_divide_up(4 * SHD_MIB, mean));
}

shardeal_status shd_scheme_set_order(shd_scheme *scheme, shardeal_error *error) {
  const shd_settings *settings = scheme->settings;
  shd_order *order = &scheme->rules.order;
  shardeal_status status = SHARDEAL_OK;
  if (settings->shuffle == SHD_SHUFFLE_LOCAL || settings->shuffle == SHD_SHUFFLE_BLOCK ||
      settings->mix.count)
    status = shd_dataset_sorted(scheme->view, &scheme->ordered, error);
  else
    scheme->ordered = shd_dataset_retain(scheme->view);
  if (status) return status;
  order->view = &scheme->ordered->view;
  order->shuffle = settings->shuffle;
  order->replace = shd_draws_with_replacement(settings);
  order->simd = settings->simd;
  order->length = settings->draws == SHD_UNSET ? order->view->size : settings->draws;
  if (!order->replace) order->length = shd_min(order->length, order->view->size);
  set_windows(scheme);
  if (settings->shuffle == SHD_SHUFFLE_LOCAL) status = set_lanes(scheme, error);
  if (!status && settings->weights) status = set_weights(scheme, error);
  if (!status && settings->mix.count) status = set_strata(scheme, error);
  return shd_agree(&scheme->view->root->cluster.job, status, WHAT, error);
}

/* Costs that are no small whole numbers are scaled so that the largest has 30 bits. */
static shardeal_status set_costs_by_field(shd_scheme *scheme, shardeal_error *error) {
  shd_root *root = scheme->view->root;
  shd_region amounts = {0};
  number_range range;
  shardeal_status status = read_amounts(scheme, scheme->settings->cost, &amounts, &range, error);
  int shift =
      status || (range.are_whole && range.largest <= INT32_MAX) ? 0 : 29 - ilogb(range.largest);
  scheme->cost_unit = ldexp(1, -shift);
  status = shd_table_open(&root->cluster, status, root->source->extent.samples, sizeof(int32_t),
                          &scheme->costs, &root->notes, error);
  int32_t *costs = (int32_t *)(void *)scheme->costs.data;
  bool is_mine = !status && shd_table_is_mine(&root->cluster, &scheme->costs);
  for (shd_view_scan scan = {.view = &scheme->ordered->view}; is_mine && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++)
      costs[scan.ids[i]] =
          (int32_t)rint(ldexp(((const double *)(void *)amounts.data)[scan.ids[i]], shift));
  status = shd_region_publish(&root->cluster, status, WHAT, error);
  shd_region_free(&amounts);
  scheme->rules.costs = costs;
  return status;
}

static shardeal_status set_costs(shd_scheme *scheme, shardeal_error *error) {
  const shardeal_schema *catalog = scheme->view->root->source->catalog;
  const char *name = scheme->settings->cost;
  int level;
  scheme->cost_unit = 1;
  if (!shd_schema_need_level(catalog, name, &level, error))
    return shardeal_dataset_row_counts(scheme->view, name, &scheme->rules.costs, error);
  if (shardeal_schema_find_field(catalog, shd_dataset_stored_name(scheme->view, name)) >= 0)
    return set_costs_by_field(scheme, error);
  return shardeal_fail(error, BAD, "%s; nor is it a field", error ? error->message : "");
}

static shardeal_status set_budget(shd_scheme *scheme, shardeal_error *error) {
  const shd_list *items = &scheme->settings->max_rows, *markers = &scheme->settings->markers;
  shd_budget *budget = &scheme->rules.budget;
  for (int i = 0; i < items->count; i++) {
    shd_limit limit = {items->names[i], shd_item_integer(items->values[i]), NULL, 1};
    if (strcmp(limit.level, SHD_SAMPLE_LEVEL) != 0) {
      int marked = shd_list_find(markers, limit.level);
      limit.extra = marked < 0 ? 0 : 2 * shd_item_integer(markers->values[marked]);
      shardeal_status status =
          shardeal_dataset_row_counts(scheme->view, limit.level, &limit.rows, error);
      if (status) return shd_in_context(error, status, "option max-rows");
    }
    budget->limits[budget->count++] = limit;
  }
  return shd_budget_survey(budget, &scheme->ordered->view, scheme->settings->skip_oversized, error);
}

shardeal_status shd_scheme_set_work(shd_scheme *scheme, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (scheme->settings->cost)
    status = shd_in_context(error, set_costs(scheme, error), "option cost");
  if (!status && scheme->settings->max_rows.count) status = set_budget(scheme, error);
  return shd_agree(&scheme->view->root->cluster.job, status, WHAT, error);
}
