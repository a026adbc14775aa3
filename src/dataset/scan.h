/* Reading through the samples of a view, at a cost that goes by the view.
 *
 * Its *members* are its samples by rising id; one that it has twice comes twice. They are numbered
 * from 0, and a range of members is a range of those numbers. */
#pragma once

#include "dataset/dataset.h"

/* The caller sets the first part, and zeroes the rest. */
typedef struct shd_member_scan {
  shardeal_dataset *dataset;
  const shd_view *view;
  const shardeal_schema *wanted; /* a part of the source's catalog */
  /* Gets a run of samples, and the members among them. There may be others in between. */
  shardeal_status (*visit)(void *context, shd_id first_id, const shardeal_samples *samples,
                           shd_range members, shardeal_error *error);
  void *context;
  const shd_settings *settings; /* for its progress callback; may be NULL */
  const char *name;             /* that it tells that */

  bool is_open;
  shd_view sorted;  /* the members, unless there are `counts` */
  shd_region table; /* the list of `sorted`, or else a bit for each id */
  int64_t *counts;  /* of the bits before each block of them */
  shd_reading *reading;
  shd_range members; /* that are being scanned */
  int64_t done;
} shd_member_scan;

/* Collective and agreed. Finds the members, unless that is done. */
shardeal_status shd_scan_open(shd_member_scan *scan, shardeal_status status, shardeal_error *error);

/* Collective and agreed. Opens the scan, and has each rank visit those of some members that lie in
 * a range of ids, in order. The ranges follow one another in rank order. */
shardeal_status shd_scan_run(shd_member_scan *scan, shardeal_status status, shd_range members,
                             shardeal_error *error);

/* Local, on an open scan. The ids of `count` members. */
void shd_scan_ids(const shd_member_scan *scan, int64_t first, int64_t count, shd_id *ids);

/* Local. Passes the status through. */
shardeal_status shd_scan_close(shd_member_scan *scan, shardeal_status status);

/* Collective and agreed. Runs over all members, and closes the scan. */
static inline shardeal_status shd_scan_all(shd_member_scan *scan, shardeal_status status,
                                           shardeal_error *error) {
  return shd_scan_close(scan, shd_scan_run(scan, status, (shd_range){0, scan->view->size}, error));
}
