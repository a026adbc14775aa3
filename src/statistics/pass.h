/* One pass over the samples of a view, in bounded memory. All that this folder finds out about the
 * data is a visitor of it. */
#pragma once

#include "dataset/dataset.h"

#define SHD_RUN 1024 /* the most samples in a run */

/* A field for a pass to read. A zeroed one has no values. */
typedef struct shd_input {
  shd_whereabouts values;
  shd_whereabouts has; /* its flag; zeroed if it has none */
} shd_input;

/* Local. Finds a field as shd_dataset_find does, and the flag that says which samples have it. */
shardeal_status shd_input_find(const shardeal_dataset *dataset, const char *name, shd_input *input,
                               shardeal_error *error);

/* The same for a field that must have one number per sample. */
shardeal_status shd_input_find_number(const shardeal_dataset *dataset, const char *name,
                                      shd_input *input, shardeal_error *error);

/* values.c. Local. NULL stands for the field that fills the role, and so does the role's name if no
 * field has it. */
shardeal_status shd_name_by_role(const shardeal_dataset *dataset, shardeal_field_role role,
                                 const char **name, shardeal_error *error);

/* An input's values in a run. Those of samples that lack the field are left out. */
typedef struct shd_run_values {
  const char *values;
  int64_t count, missing; /* values that are there, and that are left out */
  const int64_t *rows;    /* that each sample has here; 0 if it lacks the field */
} shd_run_values;

/* Some of the view's samples, by rising id. One that the view has twice comes twice. */
typedef struct shd_run {
  int64_t count;
  const shd_id *ids;
  const shd_run_values *inputs;
  int64_t (*rows)[SHD_RUN]; /* by the view's levels, if the pass counts rows */
} shd_run;

typedef struct shd_pass {
  const shd_input *inputs;
  int input_count;
  shardeal_status (*visit)(void *context, const shd_run *run, shardeal_error *error);
  void *context;
  bool counts_rows;
  const shd_settings *settings; /* for its progress callback; may be NULL */
  const char *name;             /* that it tells that */
} shd_pass;

/* Collective and agreed. Each rank visits the view's samples in a range of ids. The ranges follow
 * one another in rank order. */
shardeal_status shd_pass_make(shardeal_dataset *dataset, shardeal_status status,
                              const shd_pass *pass, shardeal_error *error);

/* What a pass adds up, as plain bytes. The functions get the pass's context. */
typedef struct shd_sums {
  const char *name; /* of the entry in the cache */
  uint64_t key;     /* all that decides them, but for the view's samples and the pass's inputs */
  void *data;
  int64_t bytes;
  /* These two are collective and agreed, and come before and after the visits of each piece, for
   * which `data` is zeroed. The first may be NULL. After the second, every rank's `data` has the
   * sums of all ranks. */
  shardeal_status (*prepare)(void *context, shardeal_error *error);
  shardeal_status (*unite)(void *context, shardeal_status status, shardeal_error *error);
  void (*merge)(void *context, void *into, const void *other); /* NULL: the pass is one piece */
} shd_sums;

/* Collective and agreed. Fills in the sums: from the cache, or by such a pass, which is then kept
 * there. See dataset/kept.h. */
shardeal_status shd_pass_keep(shardeal_dataset *dataset, shardeal_status status,
                              const shd_pass *pass, const shd_sums *sums, shardeal_error *error);

/* Collective and agreed. Replaces each of `count` items by the merger of all ranks', in rank order,
 * so every rank gets the same bits. Their size is a multiple of 8, and a zeroed one is empty. */
shardeal_status shd_merge_ranks(shd_team *job, shardeal_status status, void *items, int64_t count,
                                size_t size, void (*merge)(void *into, const void *other),
                                shardeal_error *error);
