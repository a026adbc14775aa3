#include "sampler/feed.h"

#include <string.h>

shardeal_status shd_window_add(shd_window *window, const shd_step *step, const shd_hand *hand,
                               shardeal_error *error) {
  int64_t first = window->sample_count, end = first + hand->count;
  shardeal_status status = SHARDEAL_OK;
  shd_lot *lots = shd_buffer_grow(&window->lots, window->lot_count + 1, window->lot_count,
                                  sizeof *lots, &status, error);
  int64_t *ids = shd_buffer_grow(&window->ids, end, first, sizeof *ids, &status, error);
  shd_buffer_reserve(&window->records, end, sizeof(const char *), &status, error);
  if (status) return status;
  if (hand->ids) memcpy(ids + first, hand->ids, (size_t)hand->count * sizeof *ids);
  lots[window->lot_count++] = (shd_lot){*step, first, hand->count, hand->filler, hand->cost};
  window->sample_count = end;
  return SHARDEAL_OK;
}

void shd_window_free(shd_window *window) {
  shd_buffer_free(&window->lots);
  shd_buffer_free(&window->ids);
  shd_buffer_free(&window->records);
  shd_buffer_free(&window->inbox);
  shd_buffer_free(&window->absent_rows);
}
