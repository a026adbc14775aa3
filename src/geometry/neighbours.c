/* A search scans the frame twice: it counts each atom's edges, then writes them to their final
 * places. So the result doesn't depend on the threads, and a refusal comes before its allocation.
 */
#include "base/arithmetic.h"
#include "geometry/scan.h"

#include <math.h>
#include <omp.h>
#include <shardeal/neighbours.h>
#include <shardeal/schema.h>
#include <stdatomic.h>

#define ATOMS_PER_THREAD 256 /* fewer don't repay waking a thread */
#define GROUPS_PER_TURN 8

struct shardeal_neighbours {
  double cutoff;
  int threads;
  shd_grid grid;
  shd_buffer starts, pairs, shifts;
  shardeal_edges edges;
};

/* One scan of all groups, shared by threads that take turns at `next`. */
typedef struct pass {
  const shd_grid *grid;
  const shd_edge_sink *sink;
  _Atomic int64_t next;
  int64_t crowded_group, crowded_atom; /* the first with too many neighbours */
} pass;

shardeal_status shardeal_neighbours_create(double cutoff, shardeal_neighbours **search,
                                           shardeal_error *error) {
  *search = NULL;
  if (!(cutoff > 0) || !isnormal(cutoff * cutoff))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the cutoff must be positive and finite, and so must its square; got %g",
                         cutoff);
  shardeal_status status = SHARDEAL_OK;
  *search = shd_allocate(1, sizeof **search, &status, error);
  if (*search) (*search)->cutoff = cutoff;
  return status;
}

void shardeal_neighbours_destroy(shardeal_neighbours *search) {
  if (!search) return;
  shd_grid_free(&search->grid);
  shd_buffer_free(&search->starts);
  shd_buffer_free(&search->pairs);
  shd_buffer_free(&search->shifts);
  free(search);
}

shardeal_status shardeal_neighbours_set_threads(shardeal_neighbours *search, int threads,
                                                shardeal_error *error) {
  if (threads < 0)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "threads must be 0 or more; got %d",
                         threads);
  search->threads = threads;
  return SHARDEAL_OK;
}

/* Hands out no more turns. Those of earlier groups are under way, so the lowest group wins. */
static void end_pass(pass *shared, int64_t group, int64_t atom) {
  shared->next = shared->grid->group_count;
#pragma omp critical(shd_neighbours)
  if (group < shared->crowded_group) {
    shared->crowded_group = group;
    shared->crowded_atom = atom;
  }
}

static void take_turns(pass *shared) {
  const shd_grid *grid = shared->grid;
  int64_t first;
  while ((first = atomic_fetch_add(&shared->next, GROUPS_PER_TURN)) < grid->group_count) {
    int64_t end = shd_min(first + GROUPS_PER_TURN, grid->group_count);
    for (int64_t group = first; group < end; group++) {
      int64_t crowded = shd_scan_group(grid, &grid->groups[group], shared->sink);
      if (crowded < 0) continue;
      end_pass(shared, group, crowded);
      return;
    }
  }
}

/* Returns -1, or an atom with too many neighbours. */
static int64_t scan_frame(const shardeal_neighbours *search, const shd_edge_sink *sink) {
  pass shared = {&search->grid, sink, 0, INT64_MAX, -1};
  int threads = (int)shd_min(search->threads ? search->threads : omp_get_max_threads(),
                             search->grid.atom_count / ATOMS_PER_THREAD);
  if (threads > 1) {
#pragma omp parallel num_threads(threads)
    take_turns(&shared);
  } else { /* even a team of one costs an allocation */
    take_turns(&shared);
  }
  return shared.crowded_atom;
}

static shardeal_status fail_crowded(const shardeal_neighbours *search, int64_t atom,
                                    shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "atom %" PRId64 " has more than %d neighbours within the cutoff %g: "
                       "are the cutoff, the positions and the cell in the same unit?",
                       atom, SHARDEAL_MAX_NEIGHBOURS, search->cutoff);
}

static shardeal_status list_edges(shardeal_neighbours *search, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t atoms = search->grid.atom_count;
  shd_edge_sink sink = {0};
  sink.starts = shd_buffer_reserve(&search->starts, atoms + 1, sizeof(int64_t), &status, error);
  if (status) return status;
  int64_t crowded = scan_frame(search, &sink);
  if (crowded >= 0) return fail_crowded(search, crowded, error);

  sink.starts[0] = 0;
  for (int64_t atom = 0; atom < atoms; atom++) sink.starts[atom + 1] += sink.starts[atom];
  int64_t count = sink.starts[atoms];
  sink.pairs = shd_buffer_reserve(&search->pairs, count, 2 * sizeof(int32_t), &status, error);
  sink.shifts = shd_buffer_reserve(&search->shifts, count, 3 * sizeof(int32_t), &status, error);
  if (status) return status;
  scan_frame(search, &sink);
  search->edges = (shardeal_edges){count, sink.pairs, sink.shifts};
  return SHARDEAL_OK;
}

shardeal_status shardeal_neighbours_find(shardeal_neighbours *search, const double *positions,
                                         int64_t atom_count, const double *cell,
                                         const bool *periodic, const shardeal_edges **edges,
                                         shardeal_error *error) {
  *edges = NULL;
  if (atom_count < 0 || atom_count > SHARDEAL_MAX_ROWS)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a frame has 0 to %d atoms; got %" PRId64,
                         SHARDEAL_MAX_ROWS, atom_count);
  if (atom_count > 0 && !positions)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the positions are NULL");
  shd_lattice lattice;
  shardeal_status status = shd_lattice_init(&lattice, cell, atom_count ? periodic : NULL, error);
  if (status) return status;
  /* This also bounds the images that a scan visits. */
  if (shd_lattice_own_images(&lattice, search->cutoff) > SHARDEAL_MAX_NEIGHBOURS)
    return fail_crowded(search, 0, error);
  status = shd_grid_build(&search->grid, &lattice, positions, atom_count, search->cutoff, error);
  if (!status) status = list_edges(search, error);
  if (!status) *edges = &search->edges;
  return status;
}
