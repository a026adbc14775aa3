/* Counts the atoms that have no edge, as part of a pass. MACE leaves those out of its mean. */
#pragma once

#include "geometry/atoms.h"
#include "geometry/edges.h"
#include "statistics/pass.h"

#define SHD_LONELY_INPUTS 4

/* Starts out zeroed. */
typedef struct shd_lonely {
  int64_t count;
  shd_atom_fields atoms;
  double cutoff; /* within which two atoms surely have an edge */
  shd_pair_cutoffs *pairs;
  shardeal_type elements_type;
  shd_edge_search *search;
  shd_buffer positions, numbers, list;
  bool counts_edges; /* of each atom, into `edges`, in place of the lonely ones */
  shd_buffer edges;  /* int64_t, by the run's atoms */
} shd_lonely;

/* Sets the SHD_LONELY_INPUTS inputs that the pass has to read for it. */
shardeal_status shd_lonely_open(shd_lonely *lonely, const shardeal_dataset *view,
                                const shd_settings *settings, shd_input *inputs,
                                shardeal_error *error);
void shd_lonely_free(shd_lonely *lonely);

/* `values` are those of these inputs, in a run of `samples` samples. */
shardeal_status shd_lonely_add(shd_lonely *lonely, const shd_run_values *values, int64_t samples,
                               shardeal_error *error);
