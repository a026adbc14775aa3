#include "plan/view.h"

#include "plan/random.h"

shd_view shd_view_whole(int64_t size) {
  return (shd_view){.size = size, .ascends = true, .stride = 1};
}

shd_view shd_view_list(const shd_id *ids, int64_t size) {
  shd_view view = {.size = size, .identity = 1, .ascends = true, .ids = ids, .lists_ids = true};
  for (int64_t i = 0; i < size; i++) {
    view.identity = shd_hash(view.identity, (uint64_t)ids[i]);
    view.ascends &= i == 0 || ids[i - 1] <= ids[i];
  }
  return view;
}

shd_view shd_view_slice(const shd_view *parent, int64_t first, int64_t size, int64_t stride) {
  uint64_t identity = parent->identity;
  if (size != parent->size || stride != 1)
    identity =
        shd_hash(shd_hash(shd_hash(identity, (uint64_t)first), (uint64_t)size), (uint64_t)stride);
  return (shd_view){.size = size,
                    .identity = identity,
                    .ascends = parent->ascends && stride >= 0,
                    .lists_ids = parent->lists_ids,
                    .parent = parent,
                    .first = first,
                    .stride = stride};
}

shd_view shd_view_part(const shd_view *parent, uint64_t seed, int64_t first, int64_t size) {
  uint64_t key = shd_key(seed, SHD_FOR_SPLIT, 0);
  shd_view view = shd_view_slice(parent, first, size, 1);
  view.identity = shd_hash(view.identity, key);
  view.ascends = false;
  view.permutation = shd_permutation_make(parent->size, key, true);
  return view;
}

shd_view shd_view_joined(const shd_view_piece *pieces, int count, int64_t samples) {
  shd_view view = {.identity = 2, .ascends = true, .pieces = pieces, .piece_count = count};
  bool are_whole = true;
  for (const shd_view_piece *piece = pieces; piece < pieces + count; piece++) {
    view.size += piece->view->size;
    view.identity = shd_hash(view.identity, piece->view->identity);
    view.ascends &= piece->view->ascends;
    view.lists_ids |= piece->view->lists_ids;
    are_whole &= piece->view->identity == 0;
  }
  return are_whole ? shd_view_whole(samples) : view;
}

static const shd_view_piece *piece_at(const shd_view *view, int64_t place) {
  const shd_view_piece *found = view->pieces;
  for (int count = view->piece_count; count > 1; count -= count / 2)
    found += found[count / 2].first_place <= place ? count / 2 : 0;
  return found;
}

/* A piece maps its places together, since long runs are much cheaper to permute. So each place is
 * chained to the one before it of the same piece, which a small hash table finds. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as concatenations are nested
static void map_pieces(const shd_view *view, int64_t *values, int64_t count) {
  enum { RUN = 256, SLOTS = 2 * RUN };
  for (; count > 0; values += shd_min(RUN, count), count -= RUN) {
    const shd_view_piece *pieces[RUN] = {0};
    int16_t lasts[SLOTS] = {0}, earlier[RUN] = {0}; /* each a place in the run + 1, or 0 */
    for (int i = 0; i < RUN && i < count; i++) {
      pieces[i] = piece_at(view, values[i]);
      int64_t slot = (pieces[i] - view->pieces) % SLOTS;
      while (lasts[slot] && pieces[lasts[slot] - 1] != pieces[i]) slot = (slot + 1) % SLOTS;
      earlier[i] = lasts[slot];
      lasts[slot] = (int16_t)(i + 1);
    }
    for (const int16_t *last = lasts; last < lasts + SLOTS; last++) {
      if (!*last) continue;
      const shd_view_piece *piece = pieces[*last - 1];
      int64_t own[RUN], found = 0;
      for (int i = *last; i; i = earlier[i - 1]) own[found++] = values[i - 1] - piece->first_place;
      shd_view_map(piece->view, own, found);
      found = 0;
      for (int i = *last; i; i = earlier[i - 1]) values[i - 1] = piece->first_id + own[found++];
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void shd_view_map(const shd_view *view, int64_t *values, int64_t count) {
  for (; view && !view->ids && !view->pieces; view = view->parent) {
    int64_t first = view->first, stride = view->stride;
    if (first != 0 || stride != 1)
      for (int64_t i = 0; i < count; i++) values[i] = first + values[i] * stride;
    if (view->permutation.size) shd_permute(&view->permutation, values, count);
  }
  if (view && view->pieces) map_pieces(view, values, count);
  for (int64_t i = 0; view && view->ids && i < count; i++) values[i] = view->ids[values[i]];
}

void shd_view_ids(const shd_view *view, int64_t first, int64_t count, shd_id *ids) {
  for (int64_t i = 0; i < count; i++) ids[i] = first + i;
  shd_view_map(view, ids, count);
}

int64_t shd_view_count_below(const shd_view *view, shd_id id) {
  int64_t low = 0, high = view->size;
  while (low < high) {
    int64_t middle = low + (high - low) / 2, found;
    shd_view_ids(view, middle, 1, &found);
    if (found < id)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

bool shd_view_next(shd_view_scan *scan) {
  scan->first += scan->count;
  scan->count = shd_min(sizeof scan->ids / sizeof *scan->ids, scan->view->size - scan->first);
  shd_view_ids(scan->view, scan->first, scan->count, scan->ids);
  return scan->count > 0;
}
