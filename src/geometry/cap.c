/* An atom keeps the edges up to a last one. A histogram of their squared lengths tells in which
 * shell that one lies, so only the few edges of that shell are ever compared with each other. */
#include "geometry/cap.h"

#define SHELLS 64

/* An edge, with all that decides its rank. */
typedef struct candidate {
  shd_image end;
  double square;
  int shell;
} candidate;
_Static_assert(2 * sizeof(candidate) <= SHD_CAP_SCRATCH, "each edge needs a spare one");

static bool precedes(const candidate *a, const candidate *b) {
  if (a->square != b->square) return a->square < b->square;
  if (a->end[SHD_ATOM] != b->end[SHD_ATOM]) return a->end[SHD_ATOM] < b->end[SHD_ATOM];
  int c = 0;
  while (c < 2 && a->end[c] == b->end[c]) c++;
  return a->end[c] < b->end[c];
}

/* Hoare's selection: the candidate that sorting would put at `rank`. It reorders them. */
static candidate select_rank(candidate *items, int64_t count, int64_t rank) {
  for (int64_t low = 0, high = count - 1; low < high;) {
    candidate pivot = items[rank];
    int64_t left = low, right = high;
    while (left <= right) {
      while (precedes(&items[left], &pivot)) left++;
      while (precedes(&pivot, &items[right])) right--;
      if (left > right) break;
      candidate held = items[left];
      items[left++] = items[right];
      items[right--] = held;
    }
    if (right < rank) low = left;
    if (rank < left) high = right;
  }
  return items[rank];
}

/* The same, but it leaves `all` in order. `spare` has room for as many. */
static candidate find_rank(const candidate *all, int64_t count, int64_t rank, candidate *spare) {
  int32_t sizes[SHELLS + 1] = {0}; /* rounding may reach one more */
  for (int64_t k = 0; k < count; k++) sizes[all[k].shell]++;
  int shell = 0;
  while (rank >= sizes[shell]) rank -= sizes[shell++];
  int64_t members = 0;
  for (int64_t k = 0; k < count; k++)
    if (all[k].shell == shell) spare[members++] = all[k];
  return select_rank(spare, members, rank);
}

/* The last candidate to keep; it needn't be one of them. */
static candidate find_last(const shd_edge_rule *rule, candidate *all, int64_t count) {
  if (!rule->keep_ties) return find_rank(all, count, rule->max_neighbours - 1, all + count);
  double square = find_rank(all, count, rule->max_neighbours, all + count).square;
  return (candidate){.end = {0, 0, 0, INT32_MAX}, .square = square + SHD_TIE_TOLERANCE};
}

int64_t shd_keep_nearest(const double *positions, const shd_lattice *lattice,
                         const shd_edge_rule *rule, int64_t atom, shd_image wrap,
                         const shd_image *images, uint16_t *hits, int64_t count, void *scratch) {
  candidate *restrict all = scratch;
  double per_square = 1 / (rule->cutoff * rule->cutoff);
  for (int64_t k = 0; k < count; k++) {
    double offset[3], vector[3];
    all[k].end = images[hits[k]] + wrap;
    all[k].square = shd_measure_edge(positions, lattice->cell, atom, all[k].end, offset, vector);
  }
  for (int64_t k = 0; k < count; k++) all[k].shell = (int)(all[k].square * per_square * SHELLS);
  candidate last = find_last(rule, all, count);
  int64_t kept = 0;
  for (int64_t k = 0; k < count; k++) {
    hits[kept] = hits[k];
    kept += !precedes(&last, &all[k]);
  }
  return kept;
}
