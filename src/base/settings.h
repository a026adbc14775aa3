/* The options, parsed. docs/options.md says what each one means. */
#pragma once

#include "base/option_arrays.h"

#define SHD_UNSET (-1)          /* a number that was not given, and has no fixed default */
#define SHD_UNLIMITED INT64_MAX /* "all", "forever" */

/* Small enough that a few counts can be added without overflow. */
#define SHD_LARGEST_COUNT ((int64_t)1 << 60)

/* The option decode is on by default, but seeded orders then weigh samples as they are stored. */
enum { SHD_DECODE_OFF, SHD_DECODE_ON, SHD_DECODE_AUTO };

enum { SHD_HOLD_AUTO, SHD_HOLD_MEMORY, SHD_HOLD_FILES };

/* Saved states hold these numbers. */
enum { SHD_SHUFFLE_GLOBAL, SHD_SHUFFLE_LOCAL, SHD_SHUFFLE_BLOCK, SHD_SHUFFLE_NONE };
enum { SHD_TAIL_BALANCE, SHD_TAIL_KEEP, SHD_TAIL_DROP, SHD_TAIL_PAD };

typedef struct shd_seed {
  uint64_t value;
  bool random;
} shd_seed;

typedef struct shd_rank_of {
  int64_t rank, ranks; /* no ranks if unset */
} shd_rank_of;

/* A text is NULL, and a list empty, if it was not given. A flag or a choice is its word's number.
 */
typedef struct shd_settings {
  shd_list fields, roles, units;
  const char *sample_axis, *spill;
  int64_t decode, fills_unwritten, fills_missing, shared_memory, copies, memory, hold;
  double timeout;

  int64_t batch_size, global_batch;
  shd_tables schedule;
  int64_t tail, fill_empty, epochs, steps;

  shd_seed seed, split_seed;
  int64_t shuffle, part, overlap, replace, draws, block, window;
  shd_tables split, mix, repeat;
  const char *weights;

  const char *cost;
  shd_list max_rows, max_padded_rows;
  int64_t regroup;
  int64_t skip_oversized, static_shapes;

  shd_tables windows;
  shd_list crop, positions;
  const char *windows_by;
  int64_t across_files, crops_at_start;

  double cutoff, angles; /* 0 if they were not given */
  const char *edge_level;
  int64_t max_neighbours, keep_ties, triplets, count_only;
  shd_list pair_cutoffs, edge_fields, rotate;

  shd_tables channels, references, normalize, lookup;
  const char *references_by;
  int64_t int32_indices, row_indices;
  shd_list cast, owner, columns, remap, one_hot, as_column, markers, marker_value, pad, pad_value;

  const char *state;
  double save_every; /* seconds */
  int64_t replicas, threads, prefetch, simd;
  shd_rank_of as_rank;

  shardeal_schedule schedule_callback;
  void *schedule_context;
  shardeal_hook hook;
  void *hook_context;
  void *(*allocate)(void *context, size_t bytes);
  void (*release)(void *context, void *memory);
  void *allocator_context;
  shardeal_progress progress;
  void *progress_context;
} shd_settings;

static inline bool shd_has_budget(const shd_settings *settings) {
  return settings->max_rows.count || settings->max_padded_rows.count;
}

/* Fails if a setter had failed. */
shardeal_status shd_options_check(const shardeal_options *options, shardeal_error *error);

/* A checked copy of the caller's options, or the defaults for NULL. */
shardeal_status shd_options_copy(const shardeal_options *options, shardeal_options **copy,
                                 shardeal_error *error);

/* Valid as long as the options don't change. */
const shd_settings *shd_settings_of(const shardeal_options *options);

#define SHD_DEFAULT_TIMEOUT 1800 /* seconds */

/* For options that may be NULL, or unfit for use. */
double shd_options_timeout(const shardeal_options *options);

/* The value of option `number` that all ranks must share: its text, its default's, or NULL. */
const char *shd_options_common_text(const shardeal_options *options, int number);

/* That value's hash, which is the same for numbers as text and as an array. */
uint64_t shd_options_common_hash(const shardeal_options *options, int number);

/* A number from a list whose items were checked when the option was set. */
int64_t shd_item_integer(const char *text);
double shd_item_real(const char *text);
