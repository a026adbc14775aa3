/* Synthetic atoms, and a naive model of what the graph options make of them, from the manual. */
#pragma once

#include "handles.h"

/* Frames of up to 6 atoms, some empty, with any periodicity. Atoms lie outside their cell too.
 *   per node    z uint8 (6 classes), pos [3], forces float32 [3]
 *   per bond    bond_index int16 [2], in any order, with loops and ends at -1
 *   per sample  cell [3, 3], pbc bool [3], axes float64 [3, 3], weight float32 (0 to 4)
 * `pos` and `cell` have this type. `axes` is the identity, so rotated it shows the rotation. */
synthetic *atoms(uint64_t seed, int64_t size, shardeal_type type);

/* The data with the levels and fields that these options add, as a sampler must deliver it. The
 * option rotate must name `axes` and `forces` as vectors, and no option may change `axes`. */
const synthetic *derived_from(const synthetic *data, const shardeal_options *options);

/* The same data set, for samplers with these graph options. */
source deriving(source from, const char *settings);

/* Takes a batch's word for its samples' rotations, if they are rotations, and the same as in any
 * earlier batch of that epoch. The model's values are then this batch's. */
void adopt_rotations(const synthetic *data, const shardeal_batch *batch);

/* The edges that max-neighbours cuts from these samples. */
int64_t edges_cut_from(const synthetic *data, const int64_t *ids, int64_t count);
