/* The tables behind a run's rules: weights, strata, lanes, costs and budgets. */
#include "sampler/setup/setup.h"

#include "base/hash.h"
#include "dataset/tables.h"
#include "dataset/views.h"
#include "plan/proportions.h"

#include <math.h>

#define WHAT "to make the run's tables"
#define BAD SHARDEAL_ERROR_ARGUMENT

typedef struct number_range {
  double largest;
  bool are_whole;
} number_range;

/* Reads a field's number for each sample, and checks those of the view. */
static shardeal_status read_amounts(const shd_setup *setup, const char *field, shd_region *table,
                                    number_range *range, shardeal_error *error) {
  *range = (number_range){0, true};
  shardeal_status status = shd_dataset_numbers(setup->view, field, NULL, table, error);
  const double *amounts = (const double *)(void *)table->data;
  for (shd_view_scan scan = {.view = &setup->ordered->view}; !status && shd_view_next(&scan);)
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

static shardeal_status set_weights(shd_setup *setup, shardeal_error *error) {
  const shd_view *view = &setup->ordered->view;
  shd_region weights = {0};
  number_range range;
  shardeal_status status = read_amounts(setup, setup->settings->weights, &weights, &range, error);
  if (!status && range.largest == 0)
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA, "field '%s': all weights are 0",
                           setup->settings->weights);
  status = shd_table_open(setup->cluster, status, view->size + 1, sizeof(int64_t),
                          &setup->weight_sums, shd_dataset_notes(setup->view), error);
  int64_t *sums = (int64_t *)(void *)setup->weight_sums.data;
  if (!status && shd_table_is_mine(setup->cluster, &setup->weight_sums))
    sum_weights(view, (const double *)(void *)weights.data, range.largest, sums);
  status = shd_region_publish(setup->cluster, status, WHAT, error);
  shd_region_free(&weights);
  for (int64_t place = 1; !status && place <= view->size; place++)
    setup->weights_hash = shd_hash(setup->weights_hash, (uint64_t)sums[place]);
  setup->rules.order.weight_sums = sums;
  return shd_in_context(error, status, "option weights");
}

static uint64_t hash_words(const int64_t *words, int64_t count) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < count; i++) hash = shd_hash(hash, (uint64_t)words[i]);
  return hash;
}

static shardeal_status check_strata(const shd_order *order, const shd_source *source,
                                    shardeal_error *error) {
  for (int64_t s = 0; s < order->strata; s++) {
    int64_t first = order->stratum_starts[s], end = order->stratum_starts[s + 1];
    bool is_empty =
        order->weight_sums ? order->weight_sums[first] == order->weight_sums[end] : first == end;
    if (is_empty && order->stratum_sums[s + 1] > order->stratum_sums[s])
      return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "%s has a share, but no sample that can be drawn",
                           source->part_names[s]);
  }
  return SHARDEAL_OK;
}

static shardeal_status count_places(const double *repeats, int count, const int64_t *starts,
                                    int64_t *sums, shardeal_error *error) {
  for (int s = 0; s < count; s++)
    sums[s + 1] = shd_add(sums[s], shd_fraction_of(starts[s + 1] - starts[s], repeats[s]));
  if (sums[count] > 0 && sums[count] <= SHD_LARGEST_COUNT) return SHARDEAL_OK;
  return shardeal_fail(error, BAD, "an epoch would have %s samples",
                       sums[count] ? "more than 2^60" : "no");
}

/* A stratum is the part of the view that lies in one file, or in one part of a concatenation. */
static shardeal_status set_strata(shd_setup *setup, const shd_tables *list, shardeal_error *error) {
  const shd_source *source = shd_dataset_source(setup->view);
  shd_order *order = &setup->rules.order;
  const double *given = list->items->numbers;
  int count = (int)list->items->count;
  if (count != source->part_count)
    return shardeal_fail(error, BAD, "it has %d %s for %d files or parts", count,
                         order->repeats ? "numbers" : "shares", source->part_count);
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts = setup->runs =
      shd_allocate(2 * ((int64_t)count + 1), sizeof *starts, &status, error);
  for (int s = 1; !status && s <= count; s++)
    starts[s] = shd_view_count_below(order->view, source->part_starts[s]);
  if (!status)
    status = order->repeats ? count_places(given, count, starts, starts + count + 1, error)
                            : shd_proportion_sums(given, count, starts + count + 1, error);
  if (status) return status;
  order->strata = count;
  order->stratum_starts = starts;
  order->stratum_sums = starts + count + 1;
  if (order->repeats) order->length = order->stratum_sums[count];
  setup->mix_hash = hash_words(starts, 2 * ((int64_t)count + 1));
  return check_strata(order, source, error);
}

/* A lane is the part of the view in a rank's shard, whether or not this job has that many ranks. */
static shardeal_status set_lanes(shd_setup *setup, shardeal_error *error) {
  const shd_source *source = shd_dataset_source(setup->view);
  shd_team *job = &setup->cluster->job;
  shd_order *order = &setup->rules.order;
  int lanes = setup->rules.ranks;
  shardeal_status status = SHARDEAL_OK;
  int64_t *starts = setup->runs =
      shd_allocate(3 * ((int64_t)lanes + 1), sizeof *starts, &status, error);
  for (int64_t lane = job->rank; !status && lane < lanes; lane += job->size) {
    shd_id id = 0;
    status = source->find_shard(source, shd_dataset_layout(setup->view)->schema, (int)lane, lanes,
                                &id, error);
    starts[lane] = shd_view_count_below(order->view, id);
  }
  status = shd_allreduce(job, status, WHAT, starts, lanes, MPI_BOR, error);
  if (status || !starts) return status;
  starts[lanes] = order->view->size;
  setup->lanes_hash = hash_words(starts, lanes);
  shd_order_set_lanes(order, lanes, starts);
  return SHARDEAL_OK;
}

/* The defaults go by the bytes of all fields, chosen or not. Many blocks a window mix well, and
 * large ones read fast. A fresh run's order rests on these, so they must never change. */
static void set_windows(shd_setup *setup) {
  const shd_source *source = shd_dataset_source(setup->view);
  const shd_settings *settings = setup->settings;
  shd_order *order = &setup->rules.order;
  int64_t samples = source->extent.samples;
  int64_t bytes = shd_weighed_bytes(source->catalog, samples, source->extent.rows);
  int64_t mean = shd_max(1, shd_divide_up(bytes, shd_max(samples, 1)));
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

shardeal_status shd_setup_order(shd_setup *setup, shardeal_error *error) {
  const shd_settings *settings = setup->settings;
  shd_order *order = &setup->rules.order;
  shardeal_status status = SHARDEAL_OK;
  if (settings->shuffle == SHD_SHUFFLE_LOCAL || settings->shuffle == SHD_SHUFFLE_BLOCK ||
      settings->mix.count || settings->repeat.count)
    status = shd_dataset_sorted(setup->view, &setup->ordered, error);
  else
    setup->ordered = shd_dataset_retain(setup->view);
  if (status) return status;
  order->view = &setup->ordered->view;
  order->shuffle = settings->shuffle;
  order->replace = shd_draws_with_replacement(settings);
  order->repeats = settings->repeat.count > 0;
  order->simd = settings->simd;
  order->length = settings->draws == SHD_UNSET ? order->view->size : settings->draws;
  if (!order->replace) order->length = shd_min(order->length, order->view->size);
  set_windows(setup);
  if (settings->shuffle == SHD_SHUFFLE_LOCAL) status = set_lanes(setup, error);
  if (!status && settings->weights) status = set_weights(setup, error);
  if (!status && settings->mix.count)
    status = shd_in_context(error, set_strata(setup, &settings->mix, error), "option mix");
  if (!status && order->repeats)
    status = shd_in_context(error, set_strata(setup, &settings->repeat, error), "option repeat");
  return shd_agree(&setup->cluster->job, status, WHAT, error);
}

/* Costs that are no small whole numbers are scaled so that the largest has 30 bits. */
static shardeal_status set_costs_by_field(shd_setup *setup, shardeal_error *error) {
  shd_region amounts = {0};
  number_range range;
  shardeal_status status = read_amounts(setup, setup->settings->cost, &amounts, &range, error);
  int shift =
      status || (range.are_whole && range.largest <= INT32_MAX) ? 0 : 29 - ilogb(range.largest);
  setup->cost_unit = ldexp(1, -shift);
  status = shd_table_open(setup->cluster, status, shd_dataset_source(setup->view)->extent.samples,
                          sizeof(int32_t), &setup->costs, shd_dataset_notes(setup->view), error);
  int32_t *costs = (int32_t *)(void *)setup->costs.data;
  bool is_mine = !status && shd_table_is_mine(setup->cluster, &setup->costs);
  for (shd_view_scan scan = {.view = &setup->ordered->view}; is_mine && shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++)
      costs[scan.ids[i]] =
          (int32_t)rint(ldexp(((const double *)(void *)amounts.data)[scan.ids[i]], shift));
  status = shd_region_publish(setup->cluster, status, WHAT, error);
  shd_region_free(&amounts);
  setup->rules.costs = costs;
  return status;
}

static shardeal_status set_costs(shd_setup *setup, shardeal_error *error) {
  const shardeal_schema *catalog = shd_dataset_source(setup->view)->catalog;
  const char *name = setup->settings->cost;
  int level;
  setup->cost_unit = 1;
  if (shardeal_schema_find_level(setup->delivered.schema, name) >= 0 ||
      !shd_schema_need_level(catalog, name, &level, error))
    return shd_setup_row_counts(setup, name, &setup->rules.costs, error);
  if (!shd_dataset_find(setup->view, name, &(shd_whereabouts){0}, NULL))
    return set_costs_by_field(setup, error);
  return shardeal_fail(error, BAD, "%s; nor is it a field", error ? error->message : "");
}

static shardeal_status add_limits(shd_setup *setup, const shd_list *items, bool are_padded,
                                  shardeal_error *error) {
  const shd_list *markers = &setup->settings->markers, *pad = &setup->settings->pad;
  shd_budget *budget = &setup->rules.budget;
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < items->count; i++) {
    shd_limit limit = {items->names[i], shd_item_integer(items->values[i]), .extra = 1};
    int marked = shd_list_find(markers, limit.level), padded = shd_list_find(pad, limit.level);
    limit.is_padded = are_padded || padded >= 0;
    limit.follows_pad = limit.is_padded && !are_padded;
    if (padded >= 0 && pad->values[padded])
      limit.fixed_rows = shd_item_integer(pad->values[padded]);
    if (limit.fixed_rows > limit.most)
      return shardeal_fail(error, BAD,
                           "level '%s' is padded to %" PRId64 " rows, so not one sample fits the "
                           "budget of %" PRId64,
                           limit.level, limit.fixed_rows, limit.most);
    if (are_padded || strcmp(limit.level, SHD_SAMPLE_LEVEL) != 0) {
      limit.extra = marked < 0 ? 0 : 2 * shd_item_integer(markers->values[marked]);
      status = shd_setup_row_counts(setup, limit.level, &limit.rows, error);
    }
    if (!status) budget->limits[budget->count++] = limit;
  }
  return status;
}

static shardeal_status set_budget(shd_setup *setup, shardeal_error *error) {
  const shd_settings *settings = setup->settings;
  shardeal_status status = shd_in_context(
      error, add_limits(setup, &settings->max_rows, false, error), "option max-rows");
  if (!status)
    status = shd_in_context(error, add_limits(setup, &settings->max_padded_rows, true, error),
                            "option max-padded-rows");
  if (status) return status;
  /* Going through the tables in order is many times faster than through a shuffled part. */
  const shd_view *view = &setup->ordered->view;
  shd_view whole = shd_view_whole(shd_dataset_source(setup->view)->extent.samples);
  if (!view->ascends && view->size > whole.size / 8 &&
      !shd_budget_survey(&setup->rules.budget, &whole, false, NULL))
    return SHARDEAL_OK;
  return shd_budget_survey(&setup->rules.budget, view, settings->skip_oversized, error);
}

static uint64_t hash_level(const shd_setup *setup, const char *name) {
  int level = shardeal_schema_find_level(setup->delivered.schema, name);
  uint64_t hash = shd_hash_text(0, name);
  if (level < 0) return hash;
  const shd_delivered_level *delivered = &setup->delivered.levels[level];
  return shd_hash(hash, delivered->is_derived ? setup->delivered.rows_key
                                              : (uint64_t)delivered->most_rows);
}

static uint64_t hash_budget(const shd_setup *setup, const shd_budget *budget) {
  uint64_t key = 0;
  for (const shd_limit *limit = budget->limits; limit < budget->limits + budget->count; limit++) {
    const int64_t words[] = {limit->most, limit->extra, limit->is_padded + limit->fixed_rows};
    key += shd_hash(hash_level(setup, limit->level), hash_words(words, 3));
  }
  return key;
}

/* Samples are sorted by the first level of max-padded-rows, or else of pad. */
static shardeal_status set_regrouping(shd_setup *setup, shardeal_error *error) {
  const shd_settings *settings = setup->settings;
  const shd_list *padded =
      settings->max_padded_rows.count ? &settings->max_padded_rows : &settings->pad;
  shd_budget without_pad = shd_budget_without_pad(&setup->rules.budget);
  uint64_t sorted_by = padded->count ? hash_level(setup, padded->names[0]) : 0;
  shd_regrouping *regrouping = &setup->rules.regrouping;
  *regrouping = (shd_regrouping){.run = settings->regroup,
                                 .key = sorted_by + hash_budget(setup, &setup->rules.budget),
                                 .key_without_pad = sorted_by + hash_budget(setup, &without_pad),
                                 .epoch = -1};
  if (!padded->count) return SHARDEAL_OK;
  return shd_setup_row_counts(setup, padded->names[0], &regrouping->lengths, error);
}

shardeal_status shd_setup_work(shd_setup *setup, shardeal_error *error) {
  const shd_settings *settings = setup->settings;
  shardeal_status status = SHARDEAL_OK;
  if (settings->cost) status = shd_in_context(error, set_costs(setup, error), "option cost");
  if (!status && shd_has_budget(settings)) status = set_budget(setup, error);
  if (!status && settings->regroup != SHD_UNSET)
    status = shd_in_context(error, set_regrouping(setup, error), "option regroup");
  return shd_agree(&setup->cluster->job, status, WHAT, error);
}
