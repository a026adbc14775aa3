#include "sampler/setup/supply.h"

#include "dataset/opening.h"

#define WHAT "to choose where the samples come from"

static int shards_of(const shd_supply *supply) {
  return supply->footprint.setup->cluster->fewest_shards;
}

static int64_t bytes_beside_window(const shd_supply *supply) {
  return shd_bytes_beside_window(&supply->footprint, shards_of(supply));
}

/* One slab of what is beside the window is packed into it. */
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

/* Whether the run fits with the data set in memory. */
static shardeal_status check_loaded_fits(const shd_supply *supply, shardeal_error *error) {
  const shd_setup *setup = supply->footprint.setup;
  const shd_cluster *cluster = setup->cluster;
  const shd_store *store = shd_dataset_store(setup->view);
  bool is_at_hand =
      store ? store->is_at_hand
            : (cluster->hosts == 1 || shards_of(supply) == 1) && !shd_dataset_spills(setup->view);
  int64_t buffers =
      shd_buffer_estimate(&supply->footprint, is_at_hand ? 0 : shards_of(supply), false);
  int64_t data =
      store ? 0 : shd_store_estimate(setup->view, &supply->footprint.whole, shards_of(supply), 0);
  if (buffers > supply->room.bytes && buffers > data)
    return fail_buffers(supply, "the batches don't fit", buffers, error);
  return store ? SHARDEAL_OK
               : shd_check_store_fits(setup->view,
                                      shd_store_estimate(setup->view, &supply->footprint.whole,
                                                         shards_of(supply), buffers),
                                      supply->room, error);
}

static bool only_fetches(const shd_rules *rules) {
  return !shd_sizes_given(&rules->sizes) && !rules->budget.count;
}

/* Data that is in memory or spills serves any order. Otherwise the block shuffle reads the source.
 * So do an unshuffled pass and a sampler that only fetches, if the data doesn't fit. The former's
 * windows go by the memory, so regrouped samples could cross them. */
static shardeal_status choose(shd_supply *supply, int64_t *reads_source, shardeal_error *error) {
  shd_setup *setup = supply->footprint.setup;
  shd_order *order = &setup->rules.order;
  shd_team *job = &setup->cluster->job;
  shardeal_status status = shd_find_room(setup->view, &supply->room, error);
  if (status) return status;
  shardeal_status fits = check_loaded_fits(supply, error);
  *reads_source = !shd_dataset_store(setup->view) && !shd_dataset_spills(setup->view) &&
                  shd_dataset_source(setup->view)->start_reading &&
                  (order->shuffle == SHD_SHUFFLE_BLOCK ||
                   (fits && ((order->shuffle == SHD_SHUFFLE_NONE && !setup->rules.regrouping.run) ||
                             only_fetches(&setup->rules))));
  status = shd_allreduce(job, SHARDEAL_OK, WHAT, reads_source, 1, MPI_MAX, error);
  if (status || !*reads_source) return shd_agree(job, status ? status : fits, WHAT, error);
  status = shd_footprint_survey_blocks(&supply->footprint, error);
  if (!status && order->shuffle != SHD_SHUFFLE_BLOCK && setup->settings->window == SHD_UNSET) {
    int64_t window = largest_window(supply, order->window);
    status = shd_allreduce(job, status, WHAT, &window, 1, MPI_MIN, error);
    if (window > 0) order->window = window;
  }
  if (!status && !only_fetches(&setup->rules))
    status = shd_check_window_fits(supply, order->window, error);
  return shd_agree(job, status, WHAT, error);
}

/* Beside a spill, memory goes mostly to batches. The first refusal's message stands if this doesn't
 * help either. */
static shardeal_status choose_with_fewer_ahead(shd_supply *supply, int64_t *reads_source) {
  shd_setup *setup = supply->footprint.setup;
  bool may_lower = !shardeal_options_get(setup->options, "prefetch");
  while (may_lower && setup->prefetch > 1 && check_loaded_fits(supply, NULL)) setup->prefetch--;
  if (check_loaded_fits(supply, NULL)) setup->prefetch = setup->settings->prefetch;
  shardeal_error unheard;
  return choose(supply, reads_source, &unheard) ? SHARDEAL_ERROR_MEMORY : SHARDEAL_OK;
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
shardeal_status shd_supply_open(shd_supply *supply, shd_setup *setup, shardeal_error *error) {
  shd_footprint *footprint = &supply->footprint;
  const shd_settings *opened = shd_settings_of(shd_dataset_options(setup->view));
  bool must_refine =
      (setup->delivered.count && opened->memory != SHD_UNSET) ||
      (setup->rules.budget.count &&
       (setup->delivered.count || setup->rules.order.replace || setup->rules.order.repeats));
  int64_t reads_source = false;
  shardeal_status status = shd_footprint_open(footprint, setup, error);
  if (status) return status;
  if (!must_refine || !shd_footprint_is_rough(footprint))
    status = choose(supply, &reads_source, error);
  if (shd_footprint_is_rough(footprint) && (must_refine || status == SHARDEAL_ERROR_MEMORY)) {
    shardeal_error cause;
    shardeal_status refined = shd_footprint_refine(footprint, &cause);
    if (!refined) status = choose(supply, &reads_source, error);
    if (refined && (!status || refined != SHARDEAL_ERROR_MEMORY))
      status = shardeal_fail(error, refined, "%s", cause.message);
  }
  if (status == SHARDEAL_ERROR_MEMORY && shd_dataset_spills(setup->view))
    status = choose_with_fewer_ahead(supply, &reads_source);
  if (status) return status;
  if (!reads_source && !shd_dataset_store(setup->view))
    status = shd_dataset_load(setup->view, status, error);
  if (reads_source) status = shd_cluster_check_copies(setup->cluster, opened, error);
  if (!status && reads_source && setup->rules.order.shuffle == SHD_SHUFFLE_BLOCK)
    status = note_large_chunks(setup, error);
  supply->store = shd_dataset_store(setup->view);
  return status;
}
