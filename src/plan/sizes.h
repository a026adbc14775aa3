/* How many samples a step holds: the planned sizes, and what the tail policy makes of the last. */
#pragma once

#include "base/settings.h"

typedef struct shd_sizes {
  int64_t tail;
  int64_t count; /* of `list`, whose last size repeats; 0 with a callback, or with no sizes */
  int64_t *list;
  shardeal_schedule callback;
  void *context;
} shd_sizes;

/* `all` is the size that global-batch=all stands for. */
shardeal_status shd_sizes_init(shd_sizes *sizes, const shd_settings *settings, int64_t ranks,
                               int64_t all, shardeal_error *error);
void shd_sizes_free(shd_sizes *sizes);

static inline bool shd_sizes_given(const shd_sizes *sizes) {
  return sizes->count > 0 || sizes->callback;
}

shardeal_status shd_planned_size(const shd_sizes *sizes, int64_t run_step, int64_t *size,
                                 shardeal_error *error);

/* The failure of all ranks when their schedule callbacks differ. */
shardeal_status shd_fail_schedule(int64_t epoch, int64_t step, shardeal_error *error);

typedef struct shd_cut {
  int64_t samples; /* 0 if the rest is dropped */
  int64_t filler;
  int64_t planned, next_planned;
  bool ends_epoch;
} shd_cut;

/* Cuts a step from the `left` samples that remain of its epoch. */
shardeal_status shd_cut_step(const shd_sizes *sizes, int64_t run_step, int64_t left, shd_cut *cut,
                             shardeal_error *error);
