/* Which options go together. docs/options.md has the same as a table. */
#include "sampler/setup/setup.h"

#include <math.h>
#include <string.h>

typedef struct refusal {
  bool applies;
  const char *reason;
} refusal;

static shardeal_status refuse_first(const refusal *refusals, size_t count, shardeal_error *error) {
  for (size_t i = 0; i < count; i++)
    if (refusals[i].applies)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "%s", refusals[i].reason);
  return SHARDEAL_OK;
}

static shardeal_status check_for_stream(const shd_settings *s, shardeal_error *error) {
  bool lacks_classes = false;
  for (int i = 0; i < s->one_hot.count; i++)
    lacks_classes |= !s->one_hot.values[i] && !shd_table_of(&s->lookup, s->one_hot.names[i]);
  bool is_shuffled = s->shuffle == SHD_SHUFFLE_LOCAL || s->shuffle == SHD_SHUFFLE_BLOCK;
  const refusal refusals[] = {
      {is_shuffled || shd_draws_with_replacement(s) || s->draws != SHD_UNSET,
       "a stream comes in the order of pushing: it takes no shuffle, replace, weights, mix or "
       "draws"},
      {s->repeat.count, "a stream takes no repeat: its samples come once"},
      {s->regroup != SHD_UNSET || s->windows.count,
       "a stream takes no regroup or windows: its samples go by as they are pushed"},
      {s->fill_empty, "a stream takes no fill-empty: a sample that was pushed goes to one rank"},
      {s->split.count || s->part != SHD_UNSET,
       "a stream takes no split: its length is not known ahead"},
      {s->cost || shd_has_budget(s),
       "a stream takes no cost or max-rows: no rank knows the sizes of the others' samples"},
      {s->global_batch == SHD_UNLIMITED,
       "a stream takes no global-batch all: its length is not known ahead"},
      {s->tail == SHD_TAIL_PAD,
       "a stream takes no tail pad: its first samples are gone by its end"},
      {s->epochs > 1 && s->epochs != SHD_UNLIMITED, "a stream takes no more epochs than one"},
      {s->remap.count, "a stream takes no remap: that needs the whole data set"},
      {lacks_classes, "a stream needs one-hot FIELD=CLASSES: its largest label is not known ahead"},
      {s->state, "a stream has no saved state: the samples that were pushed can't be had again"},
      {s->replicas > 1, "a stream takes no replicas: a sample that was pushed goes to one rank"},
      {s->spill, "a stream takes no spill: it holds only the samples of its next steps"},
      {s->as_rank.ranks || s->copies > 1,
       "a stream takes no as-rank or copies: a rank has only the samples that it makes"},
  };
  return refuse_first(refusals, sizeof refusals / sizeof *refusals, error);
}

shardeal_status shd_check_combination(const shd_settings *s, bool is_stream,
                                      shardeal_error *error) {
  bool regroups = s->regroup != SHD_UNSET, has_budget = shd_has_budget(s),
       is_local = s->shuffle == SHD_SHUFFLE_LOCAL;
  bool has_windows = s->shuffle == SHD_SHUFFLE_BLOCK || s->shuffle == SHD_SHUFFLE_NONE;
  int sizes = (s->batch_size != SHD_UNSET) + (s->global_batch != SHD_UNSET) +
              (s->schedule.count > 0) + (s->schedule_callback != NULL) + has_budget;
  const refusal refusals[] = {
      {sizes > 1, "give only one of the options batch-size, global-batch, schedule and max-rows; "
                  "a budget limits the samples with max-rows sample=B"},
      {has_budget && s->tail != SHD_TAIL_BALANCE && s->tail != SHD_TAIL_KEEP,
       "option max-rows goes with the tails balance and keep: a budget has no planned size to drop "
       "or pad to"},
      {s->skip_oversized && !has_budget,
       "option skip-oversized needs max-rows, which says what is oversized"},
      {s->static_shapes && !has_budget,
       "option static-shapes needs max-rows, which gives the shapes"},
      {s->static_shapes && s->pad.count, "the options static-shapes and pad exclude each other: "
                                         "the longest sample differs from batch to batch"},
      {shd_draws_with_replacement(s) && s->shuffle != SHD_SHUFFLE_GLOBAL,
       "the options replace, weights and mix draw from all samples, so they go with shuffle global "
       "only"},
      {s->repeat.count && (shd_draws_with_replacement(s) || s->draws != SHD_UNSET),
       "option repeat takes no replace, weights, mix or draws: it says itself how often each "
       "sample comes"},
      {s->repeat.count && is_local,
       "shuffle local takes no repeat: a rank's shard may hold only one part"},
      {is_local && (s->cost || has_budget), "shuffle local takes no cost or max-rows: it keeps "
                                            "samples on their own rank, and those would move them"},
      {is_local && s->copies > 1,
       "shuffle local takes no copies: each rank shuffles its own shard of one copy"},
      {!has_windows && (s->block != SHD_UNSET || s->window != SHD_UNSET),
       "the options block and window are for shuffle block"},
      {regroups && !has_budget && !s->pad.count,
       "option regroup needs pad or a budget: without them all batches are full"},
      {regroups && (is_local || s->schedule.count || s->schedule_callback),
       "option regroup takes no schedule or shuffle local: its groups are steps of one size, over "
       "all ranks"},
      {!s->windows.count && (s->windows_by || s->across_files),
       "the options windows-by and across-files need the option windows"},
      {s->crops_at_start && !s->crop.count,
       "option crop-at needs crop, which says how many rows to keep"},
      {s->crop.count && (s->cutoff > 0 || s->triplets),
       "option crop takes no cutoff or triplets: a sample's edges would differ from epoch to "
       "epoch"},
      {s->cutoff == 0 && (s->max_neighbours != SHD_UNSET || s->edge_fields.count),
       "the options max-neighbours and edge-fields need cutoff, which makes the edges"},
      {s->cutoff == 0 && (s->pair_cutoffs.count || s->angles > 0 || s->count_only),
       "the options pair-cutoffs, angles and count-only need cutoff, which makes the edges"},
      {s->count_only && s->edge_fields.count,
       "option count-only delivers no edges, so it takes no edge-fields"},
      {s->cutoff == 0 && !s->triplets && strcmp(s->edge_level, "edge") != 0,
       "option edge-level needs cutoff or triplets"},
      {s->keep_ties && s->max_neighbours == SHD_UNSET,
       "option keep-ties needs max-neighbours, which says where the ties are"},
      {isfinite(s->save_every) && !s->state,
       "option save-every needs the option state, which names the file"},
      {s->seed.random && s->as_rank.ranks > 1,
       "option as-rank takes no random seed: each process would draw another"},
  };
  shardeal_status status = is_stream ? check_for_stream(s, error) : SHARDEAL_OK;
  return status ? status : refuse_first(refusals, sizeof refusals / sizeof *refusals, error);
}
