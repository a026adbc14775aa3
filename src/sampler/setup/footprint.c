#include "sampler/setup/footprint.h"

#include "batch/batch.h"
#include "batch/collate.h"
#include "dataset/tables.h"
#include "geometry/rule.h"

#include <math.h>

#define RISK 1e-4 /* that random draws pass an estimate, at any time in a run */

/* With many ranks it grows, up to a bound, to keep each message large. */
static int64_t exchange_bytes(const shd_setup *setup, int shards, int64_t least) {
  enum { PER_MESSAGE = 65536 };
  int64_t wish = shd_clamp((int64_t)shards * PER_MESSAGE, least, 32 * SHD_MIB);
  return shd_buffer_size_under_cap(shd_settings_of(shd_dataset_options(setup->view)), wish);
}

/* Small bundles stay in the cache between arriving and being collated, but each one costs six small
 * collectives. */
int64_t shd_bundle_bytes(const shd_setup *setup, int shards) {
  return exchange_bytes(setup, shards, 6 * SHD_MIB);
}

/* A vote waits on the link behind a whole round, and the trainer soon waits for that vote. So
 * rounds are short, unless nothing runs beside the trainer anyway. */
int64_t shd_outbox_bytes(const shd_setup *setup, int ranks) {
  return setup->prefetch > 0 ? exchange_bytes(setup, ranks, SHD_MIB / 2)
                             : shd_bundle_bytes(setup, ranks);
}

int64_t shd_bundle_samples(const shd_setup *setup, int shards) {
  enum { MOST = 65536 };
  int64_t mean = shd_source_mean_bytes(shd_dataset_source(setup->view),
                                       shd_dataset_layout(setup->view)->schema);
  return shd_clamp(shd_bundle_bytes(setup, shards) * 2 / 3 / mean /
                       shd_records_per_sample(setup->delivered.origin.reach),
                   1, MOST);
}

int64_t shd_table_bytes(const shd_setup *setup) {
  return setup->costs.bytes + setup->weight_sums.bytes + shd_dataset_table_bytes(setup->ordered);
}

/* Surveys */

shardeal_status shd_footprint_open(shd_footprint *footprint, shd_setup *setup,
                                   shardeal_error *error) {
  footprint->setup = setup;
  shardeal_status status =
      shd_holding_open(&footprint->holding, setup->view, setup->settings->as_rank.ranks > 1, error);
  footprint->whole = footprint->holding.sample;
  footprint->holding.sample.levels = NULL;
  footprint->is_guess = footprint->whole.levels;
  return status;
}

shardeal_status shd_footprint_survey(shd_footprint *footprint, shardeal_error *error) {
  footprint->is_guess = false;
  return shd_dataset_survey_rows(footprint->setup->view, 1, &footprint->whole, error);
}

static bool has_each_once(const shd_view *view, const shd_source *source) {
  return !view->lists_ids && view->size == source->extent.samples;
}

static bool draws_all_alike(const shd_order *order, const shd_source *source) {
  return has_each_once(order->view, source) && !order->weight_sums && !order->strata;
}

static bool is_refined(const shd_footprint *footprint) {
  return footprint->stored.levels;
}

bool shd_footprint_is_rough(const shd_footprint *footprint) {
  const shd_setup *setup = footprint->setup;
  bool has_guesses = false;
  for (int l = 0; l < setup->delivered.schema->level_count; l++)
    has_guesses |= setup->delivered.levels[l].is_derived || setup->delivered.levels[l].most_rows;
  return !is_refined(footprint) && footprint->whole.level_count > 0 &&
         (has_guesses || !draws_all_alike(&setup->rules.order, shd_dataset_source(setup->view)));
}

/* Of the samples that are drawn, or with a `block` of all that are read, so many at a time. */
static shardeal_status survey_draws(const shd_setup *setup, shardeal_status status,
                                    const int32_t *const *counts, int levels, int64_t block,
                                    shd_row_survey *survey, shardeal_error *error) {
  const shd_order *order = &setup->rules.order;
  shd_team *job = &setup->cluster->job;
  shd_view own = shd_view_portion(order->view, job->rank, job->size);
  if (!status) status = shd_survey_start(survey, levels, shd_max(block, 1), error);
  for (shd_view_scan scan = {.view = &own}; !status && shd_view_next(&scan);)
    for (int64_t i = 0, rows[SHARDEAL_MAX_LEVELS]; i < scan.count; i++) {
      double chance = block ? 1 : shd_order_chance(order, own.first + scan.first + i);
      for (int l = 0; l < levels; l++) rows[l] = counts[l][scan.ids[i]];
      if (block || (chance > 0 && !shd_is_oversized(&setup->rules.budget, scan.ids[i])))
        shd_survey_add(survey, rows, chance);
    }
  return shd_survey_finish(survey, job, status, error);
}

static shardeal_status survey_stored(const shd_setup *setup, shardeal_status status, int64_t block,
                                     shd_row_survey *survey, shardeal_error *error) {
  const shardeal_schema *records = shd_dataset_layout(setup->view)->schema;
  const int32_t *counts[SHARDEAL_MAX_LEVELS];
  for (int l = 0; !status && l < records->level_count; l++)
    status = shardeal_dataset_row_counts(setup->view, records->levels[l], &counts[l], error);
  return survey_draws(setup, status, counts, records->level_count, block, survey, error);
}

shardeal_status shd_footprint_survey_blocks(shd_footprint *footprint, shardeal_error *error) {
  const shd_setup *setup = footprint->setup;
  int64_t block = shd_min(setup->rules.order.block, setup->rules.order.window);
  if (footprint->is_guess) return SHARDEAL_OK;
  return is_refined(footprint)
             ? survey_stored(setup, SHARDEAL_OK, block, &footprint->blocks, error)
             : shd_dataset_survey_rows(setup->view, block, &footprint->blocks, error);
}

shardeal_status shd_footprint_refine(shd_footprint *footprint, shardeal_error *error) {
  shd_setup *setup = footprint->setup;
  shardeal_status status = shd_setup_all_row_counts(setup, error);
  status = survey_stored(setup, status, 0, &footprint->stored, error);
  return survey_draws(setup, status, setup->row_counts, setup->delivered.schema->level_count, 0,
                      &footprint->delivered, error);
}

void shd_footprint_free(shd_footprint *footprint) {
  free(footprint->whole.levels);
  free(footprint->blocks.levels);
  free(footprint->stored.levels);
  free(footprint->delivered.levels);
}

/* Estimates */

/* A sample has `factor` times the rows that the histogram has for it. */
typedef struct level_sizes {
  const char *name;
  const shd_histogram *histogram;
  double factor;
} level_sizes;

static level_sizes stored_sizes(const shd_footprint *footprint, int level) {
  const shd_row_survey *survey = is_refined(footprint) ? &footprint->stored : &footprint->whole;
  return (level_sizes){shd_dataset_layout(footprint->setup->view)->schema->levels[level],
                       &survey->levels[level], 1};
}

static level_sizes delivered_sizes(const shd_footprint *footprint, int level) {
  const shd_delivered *delivered = &footprint->setup->delivered;
  const char *name = delivered->schema->levels[level];
  if (is_refined(footprint)) return (level_sizes){name, &footprint->delivered.levels[level], 1};
  return (level_sizes){name, &footprint->whole.levels[delivered->levels[level].stored],
                       delivered->levels[level].growth};
}

static double largest_rows(level_sizes sizes) {
  return sizes.factor * (double)sizes.histogram->largest;
}

/* What a run's shares are like. */
typedef struct shares {
  const shd_footprint *footprint;
  double samples; /* in one, at most */
  double usual;
  double steps;
} shares;

static double mean_rows(const shd_footprint *footprint, const char *name) {
  const shd_setup *setup = footprint->setup;
  int level = shardeal_schema_find_level(setup->delivered.schema, name);
  if (level >= 0)
    return shd_histogram_mean(delivered_sizes(footprint, level).histogram) *
           delivered_sizes(footprint, level).factor;
  return (double)shardeal_dataset_total_rows(setup->view, name) /
         (double)shd_dataset_source(setup->view)->extent.samples;
}

/* A budget or a cost may give a rank many small samples in place of a few large ones. */
static shares shares_of(const shd_footprint *footprint) {
  const shd_rules *rules = &footprint->setup->rules;
  int64_t size = 0;
  if (rules->sizes.callback && shd_planned_size(&rules->sizes, rules->origin.run_step, &size, NULL))
    size = 0;
  for (int64_t i = 0; i < rules->sizes.count; i++) size = shd_max(size, rules->sizes.list[i]);
  if (rules->sizes.tail != SHD_TAIL_PAD)
    size = shd_min(rules->budget.count ? INT64_MAX : size, rules->order.length);
  double usual = ceil((double)size / rules->ranks),
         most = rules->costs && rules->ranks > 1 ? 2 * usual : usual;
  for (const shd_limit *limit = rules->budget.limits;
       limit < rules->budget.limits + rules->budget.count; limit++) {
    double need = limit->rows ? mean_rows(footprint, limit->level) + (double)limit->extra : 1;
    double fitting = (double)limit->most / (limit->fixed_rows ? (double)limit->fixed_rows : need);
    usual = fmin(usual, fitting);
    most = fmin(most, limit->rows && !limit->fixed_rows ? 2 * fitting + 8 : fitting);
  }
  double steps =
      (double)rules->epochs * ceil((double)rules->order.length / fmax(usual * rules->ranks, 1));
  return (shares){footprint, ceil(most), fmax(usual, 1), fmin(steps, (double)rules->steps)};
}

/* The rows on a level in `count` shares that follow one another. */
static double most_rows(shares of, level_sizes sizes, double count) {
  const shd_setup *setup = of.footprint->setup;
  const shd_rules *rules = &setup->rules;
  const shd_order *order = &rules->order;
  bool is_as_drawn =
      is_refined(of.footprint) || draws_all_alike(order, shd_dataset_source(setup->view));
  bool may_repeat = order->replace || order->repeats || (!is_as_drawn && order->view->lists_ids);
  double samples = of.samples * count, passes = samples * rules->ranks / (double)order->length;
  double epochs = fmin((double)rules->epochs, count > 1 ? ceil(passes) + 1 : 1);
  double repeats =
      may_repeat ? samples : epochs + (rules->sizes.tail == SHD_TAIL_PAD ? ceil(passes) : 0);
  double rows = shd_histogram_most(sizes.histogram, samples, repeats);
  if (is_as_drawn && order->shuffle == SHD_SHUFFLE_GLOBAL)
    rows =
        fmin(rows, shd_histogram_likely_most(sizes.histogram, samples,
                                             RISK / fmin(fmax(of.steps, 1) * rules->ranks, 1e9)));
  rows *= sizes.factor;
  for (const shd_limit *limit = rules->budget.limits;
       limit < rules->budget.limits + rules->budget.count; limit++)
    if (strcmp(limit->level, sizes.name) == 0) rows = fmin(rows, count * (double)limit->most);
  return rows;
}

/* Of `count` batches together; for 0 of a usual one. */
static double batch_bytes(shares of, double count) {
  const shardeal_spec *spec = of.footprint->setup->recipe.spec;
  const shd_budget *budget = &of.footprint->setup->rules.budget;
  double samples = of.samples * fmax(count, 1), extents[SHARDEAL_MAX_LEVELS];
  for (int l = 0; l < spec->schema->level_count; l++) {
    level_sizes sizes = delivered_sizes(of.footprint, l);
    double markers = 2 * (double)spec->levels[l].markers,
           usual = samples * sizes.factor * shd_histogram_mean(sizes.histogram);
    extents[l] = spec->levels[l].is_padded
                     ? fmin(largest_rows(sizes), most_rows(of, sizes, 1)) + markers
                     : (count > 0 ? most_rows(of, sizes, count) : usual) + samples * markers;
    for (int i = 0; spec->levels[l].is_padded && i < budget->count; i++)
      if (budget->limits[i].is_padded && strcmp(budget->limits[i].level, sizes.name) == 0)
        extents[l] = fmin(extents[l], (double)budget->limits[i].most / of.samples);
  }
  return shd_spec_bytes(spec, samples, extents) * (spec->fixed_size ? fmax(count, 1) : 1);
}

/* Each thread that finds edges keeps what its largest sample took. The pass that counts them uses
 * all threads, whatever the batch size, and lists them only to count angles, or thinned triplets.
 */
static double searches_bytes(shares of, int threads, double builders) {
  const shd_setup *setup = of.footprint->setup;
  const shd_settings *settings = setup->settings;
  if (settings->cutoff == 0) return 0;
  shd_edge_rule rule = shd_edge_rule_of(settings);
  bool is_thinned = rule.max_neighbours || settings->pair_cutoffs.count;
  bool lists = (is_thinned && rule.triplets) || settings->angles > 0;
  int level = shardeal_schema_find_level(setup->delivered.schema, settings->edge_level);
  double atoms = largest_rows(stored_sizes(of.footprint, setup->delivered.levels[level].stored)),
         edges = largest_rows(delivered_sizes(of.footprint, level));
  double building = fmin(threads, of.samples) + builders - 1,
         counting = setup->row_counts[level]
                        ? fmin(threads, (double)shd_dataset_source(setup->view)->extent.samples)
                        : 0;
  return fmax(building * shd_edge_search_bytes(&rule, atoms, edges, threads),
              counting * shd_edge_search_bytes(&rule, atoms, lists ? edges : 0, 1));
}

/* Those ahead, the caller's, and the one that it is letting go of. Each thread that derives beside
 * the others takes less than one more, and its search for edges. */
static double all_batches_bytes(shares of) {
  const shd_setup *setup = of.footprint->setup;
  double depth = (double)shd_queue_depth(setup->prefetch), usual = batch_bytes(of, 0);
  int threads = shd_cluster_threads(setup->cluster, setup->settings);
  bool is_small = usual < (double)shd_side_by_side_bytes(&setup->delivered, threads);
  double builders = fmin(is_small || threads == 2 ? threads : 1, fmin(depth, of.steps));
  double count = fmin(depth + 2, of.steps) + (setup->delivered.count ? builders : 0),
         largest = batch_bytes(of, 1);
  double kept = fmin(largest, (double)shd_pool_largest_kept((int64_t)fmin(usual, 1e17)));
  return fmin(count * largest, count * kept + batch_bytes(of, count)) +
         searches_bytes(of, threads, builders);
}

static double record_bytes(const shd_layout *layout, double samples, const double *rows) {
  double bytes = samples * (double)(layout->header_bytes + layout->row_bytes[0]);
  for (int l = 0; l < layout->level_count; l++)
    bytes += rows[l] * (double)layout->row_bytes[shd_tier(l)];
  return bytes;
}

static int64_t whole_bytes(double bytes) {
  return bytes < 0x1p62 ? (int64_t)bytes : INT64_MAX;
}

/* A single step comes whatever its size. From files it may come in parts, and the inbox then grows
 * by copying. The keys that others ask for take up to a bundle's bytes too. */
int64_t shd_buffer_estimate(const shd_footprint *footprint, int shards, bool is_from_files) {
  enum { LISTS = 80 }; /* bytes for each sample of a bundle: its id, pointers, and the like */
  const shd_setup *setup = footprint->setup;
  const shd_layout *layout = shd_dataset_layout(setup->view);
  shares of = shares_of(footprint);
  double records = (double)shd_records_per_sample(setup->delivered.origin.reach);
  double bytes = all_batches_bytes(of) +
                 (of.samples * records + (double)setup->rules.regrouping.run) * LISTS,
         rows[SHARDEAL_MAX_LEVELS];
  if (shards == 0) return whole_bytes(bytes);
  for (int l = 0; l < layout->level_count; l++)
    rows[l] = most_rows(of, stored_sizes(footprint, l), 1);
  double bundle = (double)shd_bundle_bytes(setup, shards),
         share = records * record_bytes(layout, of.samples, rows);
  bytes += fmin(SHD_BUNDLES, of.steps) * fmax(bundle, share) + (is_from_files ? share : 0);
  int64_t listed = shd_bundle_samples(setup, shards) * (is_from_files ? 1 : SHD_BUNDLE_GROWTH);
  return whole_bytes(bytes + bundle + (double)(shd_outbox_bytes(setup, shards) + LISTS * listed));
}

/* Enough to keep a disk busy, as far as a bundle's bytes allow. */
int64_t shd_samples_from_files(const shd_footprint *footprint) {
  enum { ENOUGH = 1024 };
  const shd_setup *setup = footprint->setup;
  const shd_layout *layout = shd_dataset_layout(setup->view);
  shares of = shares_of(footprint);
  double records = (double)shd_records_per_sample(setup->delivered.origin.reach),
         rows[SHARDEAL_MAX_LEVELS];
  int64_t steps = shd_divide_up(ENOUGH, (int64_t)of.usual);
  for (; steps > 1; steps /= 2) {
    for (int l = 0; l < layout->level_count; l++)
      rows[l] = most_rows(of, stored_sizes(footprint, l), (double)steps);
    if (records * record_bytes(layout, of.samples * (double)steps, rows) <=
        (double)shd_bundle_bytes(setup, setup->cluster->fewest_shards))
      break;
  }
  return shd_multiply(steps * (int64_t)of.usual, setup->rules.ranks);
}

/* How many records a block of anchors reaches, for each of them. */
static double records_per_anchor(const shd_setup *setup) {
  shd_offsets reach = setup->delivered.origin.reach;
  const shd_order *order = &setup->rules.order;
  if (!reach.count) return 1;
  double spacing =
      (double)shd_dataset_source(setup->view)->extent.samples / (double)order->view->size;
  return fmin((double)reach.count,
              spacing + (double)(reach.values[reach.count - 1] - reach.values[0]) /
                            (double)shd_min(order->block, order->window));
}

/* A rank's part of a window is some whole blocks and the ends of two more. A view's blocks are not
 * those of the whole data set, so they are known only after refining. */
int64_t shd_window_estimate(const shd_footprint *footprint, int64_t window, int shards) {
  const shd_setup *setup = footprint->setup;
  const shd_order *order = &setup->rules.order;
  const shd_row_survey *blocks = &footprint->blocks;
  double samples = (double)shd_divide_up(shd_min(window, shd_order_slot_count(order)), shards),
         rows[SHARDEAL_MAX_LEVELS] = {0};
  double repeats = order->view->lists_ids || order->repeats ? samples : 1;
  bool knows_blocks =
      !footprint->is_guess &&
      (is_refined(footprint) || has_each_once(order->view, shd_dataset_source(setup->view)));
  for (int l = 0; l < footprint->whole.level_count; l++) {
    rows[l] = shd_histogram_most(&footprint->whole.levels[l], samples, repeats);
    if (!knows_blocks) continue;
    double count = ceil(samples / (double)blocks->run) + 1;
    rows[l] =
        fmin(rows[l], shd_histogram_most(&blocks->levels[l], count, order->repeats ? count : 1));
    if (order->shuffle == SHD_SHUFFLE_BLOCK && !order->repeats)
      rows[l] = fmin(rows[l], shd_histogram_likely_most(&blocks->levels[l], count, RISK * RISK));
  }
  return whole_bytes(
      records_per_anchor(setup) * record_bytes(shd_dataset_layout(setup->view), samples, rows) +
      samples * sizeof(int64_t) * (double)(2 + 3 * setup->delivered.origin.reach.count));
}

/* A slab is read, and as much again is left for samples that turn out larger. */
int64_t shd_bytes_beside_window(const shd_footprint *footprint, int shards) {
  return shd_add(shd_buffer_estimate(footprint, shards, true),
                 shd_multiply(2, shd_slab_estimate(footprint->setup->view, &footprint->whole)));
}
