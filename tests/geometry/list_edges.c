/* The neighbour search as a filter, for test_against_ase.py. All numbers are native and binary.
 * In, per frame: a `frame`, then the positions. Out: the int64 count, the pairs, the shifts. */
#include <shardeal/neighbours.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct frame {
  double atoms, cutoff, periodic[3], cell[9];
} frame;

static bool write_edges(const shardeal_edges *edges) {
  size_t count = (size_t)edges->count;
  return fwrite(&edges->count, sizeof edges->count, 1, stdout) == 1 &&
         fwrite(edges->pairs, 2 * sizeof(int32_t), count, stdout) == count &&
         fwrite(edges->shifts, 3 * sizeof(int32_t), count, stdout) == count;
}

static bool filter(const frame *head, shardeal_error *error) {
  size_t atoms = (size_t)head->atoms;
  const bool periodic[3] = {head->periodic[0] != 0, head->periodic[1] != 0, head->periodic[2] != 0};
  double *positions = calloc(atoms + 1, 3 * sizeof(double));
  shardeal_neighbours *search = NULL;
  const shardeal_edges *edges = NULL;
  bool done = positions && fread(positions, 3 * sizeof(double), atoms, stdin) == atoms &&
              !shardeal_neighbours_create(head->cutoff, &search, error) &&
              !shardeal_neighbours_find(search, positions, (int64_t)atoms, head->cell, periodic,
                                        &edges, error) &&
              write_edges(edges);
  shardeal_neighbours_destroy(search);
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
