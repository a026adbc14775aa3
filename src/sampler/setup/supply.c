#include "sampler/setup/supply.h"

#define WHAT "to choose where the samples come from"

static int shards_of(const shd_supply *supply) {
  return supply->footprint.setup->cluster->fewest_shards;
}

static int64_t bytes_beside_window(const shd_supply *supply) {
  return shd_bytes_beside_window(&supply->footprint, shards_of(supply));
}

/* One slab of what is beside the window is left for it. */
int64_t shd_room_for_window(const shd_supply *supply) {
  return shd_add(shd_max(supply->room.bytes - bytes_beside_window(supply), 0),
                 shd_slab_estimate(supply->footprint.setup->view, &supply->footprint.whole));
}

/* The largest up to `most` that fits; 0 if none does. */
static int64_t largest_window(const shd_supply *supply, int64_t most) {
  int64_t left = supply->room.bytes - bytes_beside_window(supply), low = 0, high = most;
  while (low < high) {
    int64_t middle = high - (high - low) / 2;
    if (shd_window_estimate(&supply->footprint, middle, shards_of(supply)) <= left)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}

static shardeal_status fail_buffers(const shd_supply *supply, const char *what, int64_t bytes,
                                    shardeal_error *error) {
  return shardeal_fail(
      error, SHARDEAL_ERROR_MEMORY,
      "%s in memory: with the largest samples, batches and buffers alone take %s, and %s leaves a "
      "rank %s; raise it, lower the batch size or the option prefetch, or set a budget with the "
      "option max-rows",
      what, shd_format_size(bytes).text, supply->room.source,
      shd_format_size(supply->room.bytes).text);
}

shardeal_status shd_check_window_fits(const shd_supply *supply, int64_t window,
                                      shardeal_error *error) {
  window = shd_min(window, shd_order_slot_count(&supply->footprint.setup->rules.order));
  int64_t largest = largest_window(supply, window);
  if (largest == window) return SHARDEAL_OK;
  if (largest == 0)
    return fail_buffers(supply, "no window fits, so the run doesn't fit",
                        bytes_beside_window(supply), error);
  return shardeal_fail(
      error, SHARDEAL_ERROR_MEMORY,
      "a window of %" PRId64
      " samples doesn't fit in the %s that %s leaves a rank; the option window=%" PRId64 " would",
      window, shd_format_size(supply->room.bytes).text, supply->room.source, largest);
}

static int64_t hold_of(const shd_setup *setup) {
  return shardeal_options_get(setup->options, "hold")
             ? setup->settings->hold
             : shd_settings_of(shd_dataset_options(setup->view))->hold;
}

static bool must_load(const shd_setup *setup) {
  return hold_of(setup) == SHD_HOLD_MEMORY || shd_dataset_spills(setup->view) ||
         !shd_dataset_source(setup->view)->start_reading;
}

/* The windows of an unshuffled pass go by the memory, so regrouped samples could cross them. */
static shd_way way_without_store(const shd_setup *setup) {
  int64_t shuffle = setup->rules.order.shuffle;
  return !shd_only_fetches(setup->settings) &&
                 (shuffle == SHD_SHUFFLE_BLOCK ||
                  (shuffle == SHD_SHUFFLE_NONE && !setup->rules.regrouping.run))
             ? SHD_FROM_WINDOWS
             : SHD_FROM_FILES;
}

shd_way shd_way_if_it_fits(const shd_footprint *footprint) {
  const shd_setup *setup = footprint->setup;
  const shd_holding *holding = &footprint->holding;
  if (must_load(setup)) return SHD_FROM_STORE;
  if (hold_of(setup) == SHD_HOLD_FILES) return way_without_store(setup);
  if (holding->is_held) return SHD_FROM_STORE;
  if (setup->rules.order.shuffle == SHD_SHUFFLE_BLOCK ||
      (shd_only_fetches(setup->settings) && !holding->is_small))
    return way_without_store(setup);
  return holding->is_small || holding->access != SHD_DIRECT ? SHD_FROM_STORE : SHD_WHILE_FILLING;
}

int64_t shd_way_estimate(const shd_footprint *footprint, shd_way way, int shards, bool is_at_hand) {
  if (way == SHD_FROM_STORE)
    return shd_holding_estimate(&footprint->holding, &footprint->whole, shards,
                                shd_buffer_estimate(footprint, is_at_hand ? 0 : shards, false));
  int64_t bytes = shd_bytes_beside_window(footprint, shards);
  if (way == SHD_FROM_WINDOWS)
    return shd_add(bytes,
                   shd_window_estimate(footprint, footprint->setup->rules.order.window, shards));
  if (way == SHD_FROM_FILES) return bytes;
  return shd_add(bytes, shd_holding_estimate(&footprint->holding, &footprint->whole, shards, 0));
}

static bool is_at_hand(const shd_supply *supply) {
  const shd_holding *holding = &supply->footprint.holding;
  const shd_store *store = shd_holding_task(holding).store;
  if (store->count > 0) return store->is_at_hand;
  return (supply->footprint.setup->cluster->hosts == 1 || shards_of(supply) == 1) &&
         !shd_dataset_spills(holding->view);
}

static shardeal_status check_loaded_fits(const shd_supply *supply, shardeal_error *error) {
  const shd_footprint *footprint = &supply->footprint;
  int shards = shards_of(supply);
  int64_t buffers = shd_buffer_estimate(footprint, is_at_hand(supply) ? 0 : shards, false);
  bool is_held = footprint->holding.is_held;
  if (buffers > supply->room.bytes &&
      (is_held ||
       buffers > shd_holding_estimate(&footprint->holding, &footprint->whole, shards, 0)))
    return fail_buffers(supply, "the batches don't fit", buffers, error);
  if (is_held) return SHARDEAL_OK;
  return shd_holding_check(&footprint->holding,
                           shd_way_estimate(footprint, SHD_FROM_STORE, shards, is_at_hand(supply)),
                           supply->room, error);
}

static shardeal_status settle_window(shd_supply *supply, shardeal_error *error) {
  shd_setup *setup = supply->footprint.setup;
  shd_order *order = &setup->rules.order;
  shardeal_status status = shd_footprint_survey_blocks(&supply->footprint, error);
  if (!status && order->shuffle != SHD_SHUFFLE_BLOCK && setup->settings->window == SHD_UNSET) {
    int64_t window = largest_window(supply, order->window);
    status = shd_allreduce(&setup->cluster->job, status, WHAT, &window, 1, MPI_MIN, error);
    if (window > 0) order->window = window;
  }
  return status ? status : shd_check_window_fits(supply, order->window, error);
}

static shardeal_status check_files_serve(const shd_supply *supply, shardeal_error *error) {
  if (shd_only_fetches(supply->footprint.setup->settings)) return SHARDEAL_OK;
  if (supply->footprint.holding.access == SHD_INFLATED)
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "option hold=files: the data is compressed, so it can't be read at random; "
        "rewrite it without gzip by shardeal pack, or take the option shuffle=block");
  int64_t bytes = bytes_beside_window(supply);
  return bytes > supply->room.bytes ? fail_buffers(supply, "the batches don't fit", bytes, error)
                                    : SHARDEAL_OK;
}

/* What can't fill beside the run is loaded first, and what can't be loaded stays in its files. */
static shardeal_status choose(shd_supply *supply, shardeal_error *error) {
  const shd_footprint *footprint = &supply->footprint;
  shd_setup *setup = footprint->setup;
  shd_team *job = &setup->cluster->job;
  shardeal_status status = shd_find_room(setup->view, &supply->room, error);
  if (status) return status;
  shardeal_status fits = check_loaded_fits(supply, error);
  int64_t lacks[] = {fits != SHARDEAL_OK,
                     shd_way_estimate(footprint, SHD_WHILE_FILLING, shards_of(supply), false) >
                         supply->room.bytes};
  status = shd_allreduce(job, status, WHAT, lacks, 2, MPI_MAX, error);
  shd_way way = shd_way_if_it_fits(footprint), other = way_without_store(setup);
  if (way == SHD_WHILE_FILLING && lacks[1]) way = SHD_FROM_STORE;
  if (way == SHD_FROM_STORE && lacks[0] && !must_load(setup) && !footprint->holding.is_held &&
      (footprint->holding.access != SHD_INFLATED || other == SHD_FROM_WINDOWS ||
       shd_only_fetches(setup->settings)))
    way = other;
  supply->way = way;
  if (!status && way == SHD_FROM_STORE) status = fits;
  if (!status && way == SHD_FROM_FILES) status = check_files_serve(supply, error);
  if (!status && way == SHD_FROM_WINDOWS) status = settle_window(supply, error);
  return shd_agree(job, status, WHAT, error);
}

/* Beside a spill, memory goes mostly to batches. The first refusal's message stands if this doesn't
 * help either. */
static shardeal_status choose_with_fewer_ahead(shd_supply *supply) {
  shd_setup *setup = supply->footprint.setup;
  bool may_lower = !shardeal_options_get(setup->options, "prefetch");
  while (may_lower && setup->prefetch > 1 && check_loaded_fits(supply, NULL)) setup->prefetch--;
  if (check_loaded_fits(supply, NULL)) setup->prefetch = setup->settings->prefetch;
  shardeal_error unheard;
  return choose(supply, &unheard) ? SHARDEAL_ERROR_MEMORY : SHARDEAL_OK;
}

/* Seeded orders rest on the default block, so all that can be done is to say so. */
static shardeal_status note_large_chunks(const shd_setup *setup, shardeal_error *error) {
  enum { FEW_PASSES = 3 };
  const shd_source *source = shd_dataset_source(setup->view);
  shd_team *job = &setup->cluster->job;
  shd_reading *reading = NULL;
  shardeal_status status =
      job->rank
          ? SHARDEAL_OK
          : source->start_reading(source, shd_dataset_layout(setup->view)->schema, &reading, error);
  int64_t grain = reading ? reading->grain(reading) : 0, block = setup->rules.order.block;
  if (reading) reading->close(reading);
  status = shd_broadcast(job, status, WHAT, &grain, sizeof grain, 0, error);
  if (!status && grain / block >= FEW_PASSES)
    shd_note(shd_dataset_notes(setup->view),
             "the data is compressed in chunks of about %" PRId64
             " samples, and a block has %" PRId64 ", so an epoch inflates all of it about %" PRId64
             " times; rewrite it with shardeal pack, or raise the option block",
             grain, block, 1 + grain / block);
  return status;
}

/* Refining takes tables and perhaps a pass over the samples, so it waits until a rough estimate has
 * failed. But rough ones can't tell how many samples fit a budget, nor hold a cap on derived rows.
 */
static shardeal_status choose_by_survey(shd_supply *supply, bool has_cap, shardeal_error *error) {
  shd_footprint *footprint = &supply->footprint;
  const shd_setup *setup = footprint->setup;
  bool must_refine =
      (setup->delivered.count && has_cap) ||
      (setup->rules.budget.count &&
       (setup->delivered.count || setup->rules.order.replace || setup->rules.order.repeats));
  shardeal_status status = shd_footprint_survey(footprint, error);
  if (status) return status;
  if (!must_refine || !shd_footprint_is_rough(footprint)) status = choose(supply, error);
  if (shd_footprint_is_rough(footprint) && (must_refine || status == SHARDEAL_ERROR_MEMORY)) {
    shardeal_error cause;
    shardeal_status refined = shd_footprint_refine(footprint, &cause);
    if (!refined) status = choose(supply, error);
    if (refined && (!status || refined != SHARDEAL_ERROR_MEMORY))
      status = shardeal_fail(error, refined, "%s", cause.message);
  }
  if (status == SHARDEAL_ERROR_MEMORY && shd_dataset_spills(setup->view))
    status = choose_with_fewer_ahead(supply);
  return status;
}

/* A guess will do where it may be several times too low. */
static shardeal_status choose_by_guess(shd_supply *supply, bool *will_do, shardeal_error *error) {
  enum { MARGIN = 8 };
  shd_order *order = &supply->footprint.setup->rules.order;
  int64_t window = order->window;
  shardeal_status status = choose(supply, error);
  if (status && status != SHARDEAL_ERROR_MEMORY) return status;
  shd_way way = supply->way == SHD_FROM_WINDOWS ? supply->way : SHD_FROM_FILES;
  int64_t is_roomy = !status && shd_way_estimate(&supply->footprint, way, shards_of(supply),
                                                 false) <= supply->room.bytes / MARGIN;
  status = shd_allreduce(&supply->footprint.setup->cluster->job, SHARDEAL_OK, WHAT, &is_roomy, 1,
                         MPI_MIN, error);
  *will_do = is_roomy;
  if (!is_roomy) order->window = window;
  return status;
}

static shardeal_status check_hold(const shd_setup *setup, shardeal_error *error) {
  if (hold_of(setup) != SHD_HOLD_AUTO && shd_dataset_spills(setup->view))
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "the options hold and spill both say where the samples are held; give one");
  if (hold_of(setup) == SHD_HOLD_FILES && !shd_dataset_source(setup->view)->start_reading)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "option hold=files needs files, and samples were made from arrays");
  return shd_cluster_check_copies(setup->cluster, shd_settings_of(shd_dataset_options(setup->view)),
                                  error);
}

static shardeal_status provide_store(shd_supply *supply, shardeal_error *error) {
  const shd_holding *holding = &supply->footprint.holding;
  shd_filling_task *task = &supply->filling.task;
  if (supply->way == SHD_WHILE_FILLING)
    return shd_holding_prepare(holding, supply->room.bytes - bytes_beside_window(supply), task,
                               error);
  *task = shd_holding_task(holding);
  return holding->is_held ? SHARDEAL_OK
                          : shd_holding_load(holding, supply->room.bytes, task, error);
}

shardeal_status shd_supply_open(shd_supply *supply, shd_setup *setup, shardeal_error *error) {
  bool has_cap = shd_settings_of(shd_dataset_options(setup->view))->memory != SHD_UNSET,
       is_chosen = false;
  setup->prepares_model_arrays = !setup->settings->hook && !has_cap;
  shardeal_status status = shd_agree(&setup->cluster->job, check_hold(setup, error), WHAT, error);
  if (!status) status = shd_footprint_open(&supply->footprint, setup, error);
  if (!status && supply->footprint.is_guess && !has_cap)
    status = choose_by_guess(supply, &is_chosen, error);
  if (!status && !is_chosen) status = choose_by_survey(supply, has_cap, error);
  if (!status && supply->way <= SHD_WHILE_FILLING) status = provide_store(supply, error);
  if (!status && supply->way == SHD_FROM_WINDOWS && setup->rules.order.shuffle == SHD_SHUFFLE_BLOCK)
    status = note_large_chunks(setup, error);
  if (!status && supply->way != SHD_FROM_STORE) {
    supply->samples_from_files = shd_samples_from_files(&supply->footprint);
    status = shd_allreduce(&setup->cluster->job, status, WHAT, &supply->samples_from_files, 1,
                           MPI_MIN, error);
  }
  supply->store_has_all = !status && shd_dataset_store(setup->view);
  return status;
}

void shd_supply_close(shd_supply *supply) {
  shd_filling_stop(&supply->filling);
  shd_footprint_free(&supply->footprint);
}
