/* Whether the parts of a split of windows share steps. */
#include "dataset/root.h"
#include "dataset/windows.h"

#define BAD SHARDEAL_ERROR_ARGUMENT

/* Marks the steps that a part's windows reach. Gives one that an earlier part has too, or -1. */
static shd_id mark_steps(const shardeal_dataset *part, const uint8_t *earlier, uint8_t *all) {
  shd_offsets reach = part->windows->reach;
  for (shd_view_scan scan = {.view = &part->view}; shd_view_next(&scan);)
    for (int64_t i = 0; i < scan.count; i++)
      for (int64_t k = 0; k < reach.count; k++) {
        shd_id step = scan.ids[i] + reach.values[k];
        if (shd_has_bit(earlier, step)) return step;
        all[step / 8] |= (uint8_t)(1 << step % 8);
      }
  return -1;
}

shardeal_status shd_check_overlap(const shardeal_dataset *dataset, shardeal_status status,
                                  shardeal_dataset **parts, int count, shardeal_error *error) {
  bool may_share = dataset->windows && dataset->windows->reach.count > 1 && !dataset->may_overlap;
  int64_t bytes = dataset->root->source->extent.samples / 8 + 1;
  uint8_t *bits = may_share ? shd_allocate(2 * bytes, 1, &status, error) : NULL;
  for (int k = 0; bits && !status && k < count; k++) {
    shd_id shared = mark_steps(parts[k], bits, bits + bytes);
    memcpy(bits, bits + bytes, (size_t)bytes);
    if (shared >= 0)
      status =
          shardeal_fail(error, BAD,
                        "the windows of two parts share steps, such as sample %" PRId64
                        ", so one part would be tested on what another has trained on. Cut the "
                        "series into slices before making the windows, or give the option overlap",
                        shared);
  }
  free(bits);
  for (int k = 0; k < count; k++) shd_keep_if_whole(&parts[k], status);
  return status;
}
