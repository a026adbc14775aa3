/* The derive stage: a share's stored records become derived ones. It runs after the exchange, so
 * only stored bytes are held and sent, and a run that derives nothing skips it.
 *
 * A derived record starts with its row counts, like any other. In place of the values it has a
 * pointer for each field, so what no derivation touches is never copied. */
#pragma once

#include "derive/derivation.h"

typedef struct shd_deriver shd_deriver;

/* What deriving makes of a share. It is valid until the deriver's next call. */
typedef struct shd_derived {
  shd_share share;         /* with the new records */
  int64_t *const *columns; /* by field: those that are drawn for the step */
  shd_tallies tallies;
} shd_derived;

/* For one calling thread, and at most `threads` OpenMP threads. `stays_late` says, by field, which
 * of the late ones the caller will write itself; it is NULL if only the rows are counted. It and
 * `delivered` must outlive the deriver. */
shardeal_status shd_deriver_open(const shd_delivered *delivered, const bool *stays_late,
                                 int threads, shd_deriver **deriver, shardeal_error *error);
void shd_deriver_close(shd_deriver *deriver);

/* A failure names the share's first bad sample. */
shardeal_status shd_derive(shd_deriver *deriver, const shd_share *share, int threads,
                           shd_derived *derived, shardeal_error *error);

static inline int64_t shd_derived_header_bytes(const shd_layout *layout) {
  return shd_round_up(layout->header_bytes, sizeof(const char *));
}

static inline const char *const *shd_derived_values(const shd_layout *layout, const char *record) {
  return (const char *const *)(const void *)(record + shd_derived_header_bytes(layout));
}
