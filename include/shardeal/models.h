/* The large arrays that models of atoms want beside a batch's own. */
#ifndef SHARDEAL_MODELS_H
#define SHARDEAL_MODELS_H

#include <shardeal/batch.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHARDEAL_MAX_SPECIES 256

/* Fields go by their numbers in the batch's schema, and are -1 for none. Their levels are flat. */
typedef struct shardeal_model_form {
  shardeal_type type; /* of the floats: float32 or float64 */
  int swapped;        /* pairs of rows, to be given with their two ends swapped */
  int shift;          /* [E, 3], to be given as floats */
  int cell;           /* 9 floats for each sample, to give the offsets; NaN counts as 0 */
  int elements;       /* a number for each atom, to give its species */
  int negates;        /* whether the shifts and offsets are negated */
  int one_hot;        /* whether the species come one-hot too */
  int species_count;
  uint8_t species[SHARDEAL_MAX_SPECIES]; /* the model's elements, in its order; then zeros */
} shardeal_model_form;

/* They cover the batch's samples and filler, and no padding. What wasn't asked for is NULL. */
typedef struct shardeal_model_arrays {
  int64_t edges, atoms;
  int64_t *index;         /* [2, edges] */
  void *shifts, *offsets; /* [edges, 3]. An offset is shift x cell */
  int64_t *species;       /* [atoms]: the place in the model's list, or -1 if it isn't there */
  void *one_hot;          /* [atoms, species_count] */
} shardeal_model_arrays;

/* Local. Gives arrays that are the caller's, who frees them all with one free().
 *
 * From the first call on, a sampler makes those of that form with each later batch, in the
 * background, unless it has a hook or a cap on memory. So say whether the batch `may_have_changed`
 * since it was delivered; they are then made again. */
SHARDEAL_CHECKED shardeal_status shardeal_batch_model_arrays(shardeal_batch *batch,
                                                             const shardeal_model_form *form,
                                                             bool may_have_changed,
                                                             shardeal_model_arrays **arrays,
                                                             shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
