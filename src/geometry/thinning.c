/* Under a cap, an atom keeps the edges up to a last one. A histogram of their squared lengths tells
 * in which shell that one lies, so only the few edges of that shell are compared with each other.
 * The loops over all edges have no branch that depends on a length. */
#include "geometry/thinning.h"

#define SHELLS 64

/* An edge, with all that decides its rank. */
typedef struct candidate {
  shd_image end;
  double square;
  int64_t place;
} candidate;

/* An atom's edges, while they are thinned. */
typedef struct edges {
  shd_image wrap;
  const shd_image *images;
  uint16_t *hits;
  int64_t count;
  candidate *candidates;
  double *squares;
  int32_t *shells, *members;
} edges;
_Static_assert(sizeof(candidate) + 16 <= SHD_THINNING_SCRATCH, "the four arrays fit");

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

/* Lists the candidates of the shell that has the edge of this rank, and gives its rank in there. */
SHD_KERNEL int64_t open_shell(edges all, double cutoff, int64_t *rank) {
  int32_t sizes[SHELLS + 1] = {0}, shell = 0; /* rounding may reach one more */
  double per_square = 1 / (cutoff * cutoff);
  for (int64_t k = 0; k < all.count; k++)
    all.shells[k] = (int32_t)(all.squares[k] * per_square * SHELLS);
  for (int64_t k = 0; k < all.count; k++) sizes[all.shells[k]]++;
  while (*rank >= sizes[shell]) *rank -= sizes[shell++];
  int64_t members = 0;
  for (int32_t k = 0; k < all.count; k++) {
    all.members[members] = k;
    members += all.shells[k] == shell;
  }
  for (int64_t m = 0; m < members; m++) {
    int32_t k = all.members[m];
    all.candidates[m] = (candidate){all.images[all.hits[k]] + all.wrap, all.squares[k], k};
  }
  return members;
}

SHD_KERNEL int64_t keep_nearest(edges all, const shd_edge_rule *rule) {
  int64_t rank = rule->max_neighbours - !rule->keep_ties, kept = 0;
  int64_t members = open_shell(all, rule->cutoff, &rank);
  double last = select_rank(all.candidates, members, rank).square;
  if (rule->keep_ties)
    last += SHD_TIE_TOLERANCE;
  else /* those behind the last may be just as long */
    while (++rank < members) all.squares[all.candidates[rank].place] = INFINITY;
  for (int64_t k = 0; k < all.count; k++) {
    all.hits[kept] = all.hits[k];
    kept += all.squares[k] <= last;
  }
  return kept;
}

SHD_KERNEL int64_t keep_by_pair(edges all, const double *limits, const uint8_t *elements) {
  int64_t kept = 0;
  for (int64_t k = 0; k < all.count; k++) {
    double square = all.squares[kept] = all.squares[k];
    uint16_t hit = all.hits[kept] = all.hits[k];
    kept += square < limits[elements[all.images[hit][SHD_ATOM]]];
  }
  return kept;
}

SHD_KERNEL int64_t thin(const shd_thinner *thinner, int64_t atom, edges all, int64_t *cut) {
  const shd_edge_rule *rule = thinner->rule;
  shd_ruler ruler = thinner->ruler;
  shd_point from = SHD_POINT_OF(&ruler, atom);
  for (int64_t k = 0; k < all.count; k++) {
    shd_measured edge;
    shd_ruler_measure(&ruler, &from, all.images[all.hits[k]] + all.wrap, &edge);
    all.squares[k] = edge.square;
  }
  if (rule->pairs)
    all.count = keep_by_pair(all, rule->pairs->limits[thinner->elements[atom]], thinner->elements);
  if (!rule->max_neighbours || all.count <= rule->max_neighbours) return all.count;
  int64_t kept = keep_nearest(all, rule);
  *cut += all.count - kept;
  return kept;
}

SHD_AVX2 static int64_t thin_avx2(const shd_thinner *thinner, int64_t atom, const edges *all,
                                  int64_t *cut) {
  return thin(thinner, atom, *all, cut);
}

int64_t shd_thin(const shd_thinner *thinner, int64_t atom, shd_image wrap, const shd_image *images,
                 uint16_t *hits, int64_t count, void *scratch, int64_t *cut) {
  edges all = {wrap, images, hits, count, .candidates = scratch};
  all.squares = (double *)(all.candidates + count);
  all.shells = (int32_t *)(all.squares + count);
  all.members = all.shells + count;
  return thinner->rule->simd ? thin_avx2(thinner, atom, &all, cut) : thin(thinner, atom, all, cut);
}
