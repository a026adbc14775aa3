/* Synthetic data sets. Every row count and every value is a pure function of a seed and its place,
 * so any rank knows what any sample holds. */
#pragma once

#include "job.h"
#include "numbers.h"

#include <shardeal/shardeal.h>

#define MAX_TEST_FIELDS 16
#define MAX_TEST_LEVELS 4

typedef struct synthetic {
  shardeal_schema *schema;
  int64_t size;
  uint64_t seed;
  int64_t shortest, longest[MAX_TEST_LEVELS]; /* the range of a sample's rows */
  int64_t classes[MAX_TEST_FIELDS];           /* values are 0 .. classes - 1; with 0, anything */
  struct {
    const char *field;
    int64_t id;
    number value;
  } planted;

  /* For data whose rows and values aren't simply drawn. Any may be NULL. */
  int64_t (*rows)(const struct synthetic *data, int level, int64_t id);
  number (*value)(const struct synthetic *data, int field, int64_t id, int64_t row,
                  int64_t element);
  const void *context;
  const char *typed_like[MAX_TEST_FIELDS]; /* the field whose delivered type it takes */
} synthetic;

/* Graphs of up to 6 nodes and 9 edges, some without either.
 *   per node    x float32 [3], element uint8 (6 classes), token int32 (1,000 classes)
 *   per edge    edge_index int32 [2], edge_attr float16
 *   per sample  y float64 [10], label int16 (4 classes), root int8 (a node),
 *               weight float32 (0 to 4), train bool */
synthetic *graphs(int64_t size);

/* One byte per sample, `value`, for tests of the order alone. */
synthetic *bytes(int64_t size);

/* Random fields "f0", "f1", ... on random levels "l0", "l1", ..., of any type and shape, index
 * fields included. `weight` and `train` are there as in graphs. */
synthetic *random_data(uint64_t seed, int64_t size);

/* A data set without fields, and a way to add one, with a row of `columns` (0: of one number). */
synthetic *blank_data(uint64_t seed, int64_t size);
synthetic *copy_of(const synthetic *data);
void add_field(synthetic *data, const char *name, shardeal_type type, const char *level,
               int64_t columns, const char *indexes, int64_t classes);

/* Sets all the values of one field of one sample, in place of any that were planted before. */
void plant(synthetic *data, const char *field, int64_t id, number value);

/* `level` may be SHARDEAL_PER_SAMPLE. */
int64_t rows_of(const synthetic *data, int level, int64_t id);
number value_of(const synthetic *data, int field, int64_t id, int64_t row, int64_t element);

/* The value as it is drawn, whatever is planted and whatever the data's own `value` says. */
number drawn_value(const synthetic *data, int field, int64_t id, int64_t row, int64_t element);

/* By name: the rows that samples have on a level or on "sample", and a per-sample number. */
int64_t rows_in(const synthetic *data, const char *level, const int64_t *ids, int64_t count);
number scalar_of(const synthetic *data, const char *field, int64_t id);

/* The level that a column of an index field points into. */
int target_level(const shardeal_field *field, int64_t column);

/* The samples with the ids first, first + stride, ... */
const shardeal_samples *samples_of(const synthetic *data, int64_t first, int64_t count,
                                   int64_t stride);

/* Where part `k` starts when the samples are cut into files or ranks. Later parts are larger, and
 * of more than two parts the second is empty. */
int64_t part_start(const synthetic *data, int parts, int k);

/* Collective. The paths of the data as that many files, written on first use. */
const char *const *files_of(const synthetic *data, int files);
