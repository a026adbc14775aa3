/* A guess at a file's mapping, from shapes and a few values. */
#pragma once

#include "import/hdf5/contents.h"
#include "import/hdf5/mapping.h"

#define H5IN_MOST_GUESSED 256 /* fields */
#define H5IN_PATTERN_SIZE 256

typedef struct h5in_guessed_level {
  const char *name;     /* NULL to have it numbered */
  const char *cut_path; /* or NULL */
  h5in_cut cut;
} h5in_guessed_level;

typedef struct h5in_guessed_field {
  const char *path;
  bool has_sample_axis;
  int level;          /* or SHARDEAL_PER_SAMPLE */
  bool indexes_nodes; /* the rows of the level "node" */
  bool is_transposed;
} h5in_guessed_field;

/* Starts out zeroed. Its paths point into the contents. */
typedef struct h5in_guess {
  char groups[H5IN_PATTERN_SIZE]; /* the pattern of those that hold the samples, or "" */
  h5in_guessed_level levels[SHARDEAL_MAX_LEVELS];
  h5in_guessed_field fields[H5IN_MOST_GUESSED];
  int level_count, field_count;
} h5in_guess;

/* For a file of many groups that are alike. It guesses no field for another. */
shardeal_status h5in_guess_groups(const h5in_contents *contents, h5in_guess *guess,
                                  shardeal_error *error);

/* For flat, padded and variable-length arrays. */
void h5in_guess_arrays(const h5in_contents *contents, h5in_guess *guess);

/* The lowest and highest value and the sum of an array of integers that isn't huge, and whether it
 * never falls. `is_known` is false for any other array. */
typedef struct h5in_summary {
  bool is_known, rises;
  int64_t lowest, highest, sum;
} h5in_summary;

h5in_summary h5in_summarise(const h5in_contents *contents, const h5in_item *item);
