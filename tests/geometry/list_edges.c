/* The neighbour search as a filter, for the Python tests. All numbers are native and binary.
 * In, per frame: a `frame`, then the positions. Out: the int64 count, the pairs, the shifts. */
#include "geometry/edges.h"

#include <stdio.h>

typedef struct frame {
  double atoms, cutoff, periodic[3], cell[9];
  double max_neighbours; /* keeping ties; 0 for no cap */
} frame;

static bool write_edges(const void *list, int64_t count) {
  size_t numbers = 5 * (size_t)count;
  int32_t *pairs = calloc(numbers + 1, sizeof *pairs);
  if (!pairs) return false;
  shd_edges_write_index(list, &(shd_index_sink){pairs, pairs + 1, SHARDEAL_INT32, .stride = 2});
  shd_edges_write_shifts(list, pairs + 2 * count);
  bool done = fwrite(&count, sizeof count, 1, stdout) == 1 &&
              fwrite(pairs, sizeof *pairs, numbers, stdout) == numbers;
  free(pairs);
  return done;
}

static bool filter(const frame *head, shardeal_error *error) {
  size_t count = (size_t)head->atoms;
  const bool periodic[3] = {head->periodic[0] != 0, head->periodic[1] != 0, head->periodic[2] != 0};
  double *positions = calloc(count + 1, 3 * sizeof(double));
  shd_atoms atoms = {positions, (int64_t)count, head->cell, periodic, NULL};
  shd_edge_rule rule = {head->cutoff, (int64_t)head->max_neighbours, .keep_ties = true,
                        .simd = true};
  shd_edge_search *search = NULL;
  shd_buffer list = {0};
  shd_edge_counts counts;
  bool done = positions && fread(positions, 3 * sizeof(double), count, stdin) == count &&
              !shd_edge_search_create(&rule, &search, error) &&
              !shd_edges_find(search, &atoms, 0, &list, 0, &counts, error) &&
              write_edges(list.data, counts.edges);
  shd_buffer_free(&list);
  shd_edge_search_destroy(search);
  free(positions);
  return done;
}

int main(void) {
  frame head;
  shardeal_error error = {"reading or writing failed"};
  while (fread(&head, sizeof head, 1, stdin) == 1) {
    if (filter(&head, &error)) continue;
    fprintf(stderr, "%s\n", error.message);
    return 1;
  }
  return 0;
}
