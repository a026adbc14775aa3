/* An edge list is a header, and then those of a graph's arrays that it has, each padded. */
#include "geometry/graph.h"

#include <math.h>
#include <string.h>

enum { STARTS, IMAGES, WRAPS, HITS, ARRIVAL_STARTS, ARRIVALS, REVERSES, ARRAYS };

typedef struct header {
  _Alignas(shd_image) int64_t atom_count;
  int64_t edge_count, image_count;
  int64_t places[ARRAYS]; /* bytes from the start of the list; 0 for an array that isn't there */
  bool periodic[3], simd;
} header;

/* What float32, or text with six decimals, may leave of a length of 0. */
static double rounding_of(const double *positions, int64_t atom, int64_t other) {
  double largest = 0;
  for (int c = 0; c < 3; c++)
    largest = fmax(largest, fmax(fabs(positions[3 * atom + c]), fabs(positions[3 * other + c])));
  return 1e-6 * largest;
}

int64_t shd_keep_edges(const double *positions, const shd_lattice *lattice, double cutoff,
                       int64_t atom, shd_image wrap, const shd_image *images, uint16_t *hits,
                       int64_t count, shd_flaw *flaw) {
  int64_t kept = 0;
  shd_ruler ruler;
  shd_ruler_init(&ruler, positions, lattice->cell[0], NULL);
  shd_point from = SHD_POINT_OF(&ruler, atom);
  for (int64_t h = 0; h < count; h++) {
    shd_measured edge;
    shd_image end = images[hits[h]] + wrap;
    shd_ruler_measure(&ruler, &from, end, &edge);
    double length = sqrt(edge.square);
    if (length <= 1e-5 * cutoff && length <= rounding_of(positions, atom, end[SHD_ATOM]))
      *flaw = (shd_flaw){atom, end[SHD_ATOM]};
    hits[kept] = hits[h];
    kept += length < cutoff;
  }
  return kept;
}

shardeal_status shd_graph_store(const shd_graph *graph, shd_buffer *lists, int64_t at,
                                int64_t *bytes, shardeal_error *error) {
  size_t atoms = (size_t)graph->atom_count, edges = (size_t)graph->edge_count;
  const struct {
    const void *data;
    size_t bytes;
  } arrays[ARRAYS] = {
      [STARTS] = {graph->starts, (atoms + 1) * sizeof(int64_t)},
      [IMAGES] = {graph->images, (size_t)graph->image_count * sizeof(shd_image)},
      [WRAPS] = {graph->wraps, atoms * sizeof(shd_image)},
      [HITS] = {graph->hits, edges * sizeof(uint16_t)},
      [ARRIVAL_STARTS] = {graph->arrival_starts, (atoms + 1) * sizeof(int64_t)},
      [ARRIVALS] = {graph->arrivals, edges * sizeof(int64_t)},
      [REVERSES] = {graph->reverses, edges * sizeof(int64_t)},
  };
  header head = {graph->atom_count, graph->edge_count, graph->image_count, .simd = graph->simd};
  memcpy(head.periodic, graph->periodic, sizeof head.periodic);
  int64_t size = sizeof head;
  for (int a = 0; a < ARRAYS; a++) {
    if (!arrays[a].data) continue;
    head.places[a] = size;
    size += shd_round_up((int64_t)arrays[a].bytes, sizeof(shd_image));
  }
  shardeal_status status = SHARDEAL_OK;
  char *all = shd_buffer_grow(lists, at + size, at, 1, &status, error);
  if (status) return status;
  memcpy(all + at, &head, sizeof head);
  for (int a = 0; a < ARRAYS; a++)
    if (arrays[a].data) memcpy(all + at + head.places[a], arrays[a].data, arrays[a].bytes);
  *bytes = size;
  return SHARDEAL_OK;
}

static void *array_of(const header *head, int array) {
  return head->places[array] ? (char *)head + head->places[array] : NULL;
}

shd_graph shd_graph_load(const void *list) {
  const header *head = list;
  return (shd_graph){.atom_count = head->atom_count,
                     .edge_count = head->edge_count,
                     .image_count = head->image_count,
                     .periodic = {head->periodic[0], head->periodic[1], head->periodic[2]},
                     .simd = head->simd,
                     .starts = array_of(head, STARTS),
                     .images = array_of(head, IMAGES),
                     .wraps = array_of(head, WRAPS),
                     .hits = array_of(head, HITS),
                     .arrival_starts = array_of(head, ARRIVAL_STARTS),
                     .arrivals = array_of(head, ARRIVALS),
                     .reverses = array_of(head, REVERSES)};
}
