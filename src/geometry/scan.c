/* The images around a group are gathered into short, dense arrays, which each atom of the group
 * then sifts. So the memory is fixed, however many images are within reach.
 *
 * Thinning needs all of an atom's edges at once. They wait in a thread's scratch, for as many of
 * the group's atoms at a time as it can hold. */
#include "geometry/scan.h"

#include "geometry/sieve.h"

#include <math.h>
#include <omp.h>
#include <shardeal/neighbours.h>
#include <stdatomic.h>
#include <string.h>

#define CAPACITY 512
#define GROUPS_PER_TURN 8
#define MOST_WAITING SHARDEAL_MAX_NEIGHBOURS /* edges in a scratch */

/* One group of atoms, while it is scanned. */
typedef struct scanner {
  const shd_grid *grid;
  const shd_edge_rule *rule;
  const shd_edge_sink *sink;
  shd_image *waiting;         /* to be thinned, `most` for each atom; then the scratch for that */
  const shd_grid_atom *atoms; /* the group */
  int first, end;             /* the members whose edges are sought */
  int found[SHD_GROUP_SIZE];  /* each atom's edges so far */
  double centre[3];           /* of the box around the group */
  double per_cutoff;
  shd_flaw flaw;   /* the result of the scan */
  int count;       /* of the images gathered */
  bool has_own;    /* whether those start with the group's atoms */
  shd_sieve sieve; /* their points, from the centre */
  _Alignas(SHD_ALIGNMENT) float points[4][CAPACITY + SHD_LANES];
  shd_image images[CAPACITY]; /* with shifts from the atoms' given positions */
} scanner;

static bool only_counts(const shd_edge_sink *sink) {
  return !sink->images && !sink->pairs && !sink->kept;
}

static shd_image wrap_of(const shd_grid_atom *atom) {
  return -atom->image & (shd_image){-1, -1, -1, 0};
}

/* Returns the number of gathered images that are a member's neighbours. Unless the scan only
 * counts, it lists them. */
static int find_hits(scanner *scan, int member, uint16_t *hits) {
  const shd_grid *grid = scan->grid;
  const shd_grid_atom *atom = &scan->atoms[member];
  float centre[3];
  for (int c = 0; c < 3; c++)
    centre[c] = (float)((atom->position[c] - scan->centre[c]) * scan->per_cutoff);
  int own = scan->has_own ? member : -1;
  bool lists = !only_counts(scan->sink);
  shd_sifted found = shd_sift(&scan->sieve, centre, own, 0, scan->count, lists ? hits : NULL);
  if (found.is_sure) return (int)found.count;
  if (!lists) shd_sift(&scan->sieve, centre, own, 0, scan->count, hits);
  return (int)shd_keep_edges(grid->positions, &grid->lattice, grid->cutoff, atom->image[SHD_ATOM],
                             wrap_of(atom), scan->images, hits, found.count, &scan->flaw);
}

static void write_edges(const scanner *scan, int member, const uint16_t *hits, int count) {
  shd_edge_sink sink = *scan->sink;
  int32_t atom = scan->atoms[member].image[SHD_ATOM];
  shd_image wrap = wrap_of(&scan->atoms[member]);
  int64_t edge = sink.kept ? (member - scan->first) * sink.most : sink.starts[atom];
  if (sink.kept) sink.images = scan->waiting;
  edge += scan->found[member];
  for (int h = 0; h < count; h++, edge++) {
    shd_image end = scan->images[hits[h]] + wrap;
    if (sink.images) {
      sink.images[edge] = end;
    } else {
      sink.pairs[2 * edge] = atom;
      sink.pairs[2 * edge + 1] = end[SHD_ATOM];
      memcpy(sink.shifts + 3 * edge, &end, 3 * sizeof *sink.shifts);
    }
  }
}

static int64_t waiting_room(int64_t most) {
  return shd_min(SHD_GROUP_SIZE * most, MOST_WAITING);
}

int64_t shd_scan_scratch(int64_t most) {
  return waiting_room(most) * (int64_t)sizeof(shd_image) + most * SHD_THINNING_SCRATCH;
}

static void write_thinned(const scanner *scan, int member) {
  const shd_edge_sink *sink = scan->sink;
  const shd_image *ends = scan->waiting + (member - scan->first) * sink->most;
  int64_t atom = scan->atoms[member].image[SHD_ATOM], count = scan->found[member];
  uint16_t hits[SHARDEAL_MAX_NEIGHBOURS];
  for (int64_t h = 0; h < count; h++) hits[h] = (uint16_t)h;
  sink->cut[atom] = 0;
  if (count > shd_most_unthinned(scan->rule))
    count = shd_thin(sink->thinner, atom, (shd_image){0}, ends, hits, count,
                     scan->waiting + waiting_room(sink->most), &sink->cut[atom]);
  sink->kept[atom] = count;
  if (!sink->images || sink->starts[atom] + count > sink->starts[atom + 1]) return;
  for (int64_t h = 0; h < count; h++) sink->images[sink->starts[atom] + h] = ends[hits[h]];
}

static void flush(scanner *scan) {
  shd_sieve_close(&scan->sieve, scan->count, scan->grid->slack * scan->per_cutoff);
  for (int a = scan->first; a < scan->end && scan->flaw.atom < 0; a++) {
    const shd_grid_atom *atom = &scan->atoms[a];
    uint16_t hits[CAPACITY + SHD_LANES];
    int count = find_hits(scan, a, hits);
    if (!only_counts(scan->sink)) write_edges(scan, a, hits, count);
    scan->found[a] += count;
    if (scan->found[a] > SHARDEAL_MAX_NEIGHBOURS) scan->flaw.atom = atom->image[SHD_ATOM];
  }
  scan->count = 0;
  scan->has_own = false;
}

/* Gathers a run of atoms, moved by whole basis vectors. Sifting the far ones costs less than
 * picking them out would. */
static void gather(scanner *scan, int32_t first, int32_t end, const double cells[3]) {
  double offset[3] = {0}, scale = scan->per_cutoff;
  shd_image shift = {0};
  if (cells[0] != 0 || cells[1] != 0 || cells[2] != 0)
    shift = shd_shift_by(&scan->grid->lattice, cells, offset);
  for (int c = 0; c < 3; c++) offset[c] -= scan->centre[c];
  const shd_grid_atom *atom = scan->grid->atoms + first, *stop = scan->grid->atoms + end;
  int64_t k = scan->count;
  for (; atom < stop; atom++) {
    for (int c = 0; c < 3; c++)
      scan->points[c][k] = (float)((atom->position[c] + offset[c]) * scale);
    scan->images[k] = shift + atom->image;
    if (++k < CAPACITY) continue;
    scan->count = CAPACITY;
    flush(scan);
    if (scan->flaw.atom >= 0) return;
    k = 0;
  }
  scan->count = (int)k;
}

/* The group's atoms come first, where the sieve can leave each out of its own list. */
static void gather_own_bin(scanner *scan, const shd_bin *group) {
  const shd_bin *bin = shd_grid_bin(scan->grid, group->place);
  const double unmoved[3] = {0};
  gather(scan, group->first, group->first + group->count, unmoved);
  if (bin->count == group->count) return;
  gather(scan, bin->first, group->first, unmoved);
  gather(scan, group->first + group->count, bin->first + bin->count, unmoved);
}

/* Atoms that are close in space may be far apart in the output. */
static void prefetch_edges(const shd_edge_sink *sink, int32_t atom) {
  for (int64_t edge = sink->starts[atom]; edge < sink->starts[atom + 1]; edge += 4) {
    if (sink->images) {
      __builtin_prefetch(sink->images + edge, 1);
    } else {
      __builtin_prefetch(sink->pairs + 2 * edge, 1);
      __builtin_prefetch(sink->shifts + 3 * edge, 1);
    }
  }
}

static void start(scanner *scan, const shd_bin *group) {
  const shd_edge_sink *sink = scan->sink;
  scan->atoms = scan->grid->atoms + group->first;
  scan->per_cutoff = 1 / scan->grid->cutoff;
  scan->has_own = true;
  scan->sieve = (shd_sieve){scan->points[0], scan->points[1], scan->points[2], scan->points[3],
                            .simd = scan->rule->simd};
  scan->flaw = SHD_NO_FLAW;
  scan->count = 0;
  for (int a = scan->first; a < scan->end; a++) {
    scan->found[a] = 0;
    if (sink->images || sink->pairs)
      prefetch_edges(sink, scan->atoms[a].image[SHD_ATOM]);
    else
      __builtin_prefetch(&sink->starts[scan->atoms[a].image[SHD_ATOM] + 1], 1);
  }
  for (int c = 0; c < 3; c++) {
    double low = INFINITY, high = -INFINITY;
    for (int a = 0; a < group->count; a++) {
      double value = scan->atoms[a].position[c];
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    scan->centre[c] = (high + low) / 2;
  }
}

/* Sets the k-th place within reach of `own`, and returns its cell; k runs to 2 x reach. The own
 * place comes first. */
static double visit(const shd_grid_axis *axis, int64_t own, int64_t k, int64_t *place) {
  *place = own + (k <= axis->reach ? k : axis->reach - k);
  return (double)shd_grid_wrap(axis, place);
}

static void scan_members(scanner *scan, const shd_bin *group) {
  const shd_grid *grid = scan->grid;
  start(scan, group);
  gather_own_bin(scan, group);
  const shd_grid_axis *axes = grid->axes;
  int64_t place[3];
  double cells[3];
  for (int64_t a = 0; a <= 2 * axes[0].reach; a++) {
    cells[0] = visit(&axes[0], group->place[0], a, &place[0]);
    for (int64_t b = 0; b <= 2 * axes[1].reach; b++) {
      cells[1] = visit(&axes[1], group->place[1], b, &place[1]);
      for (int64_t c = a == 0 && b == 0; c <= 2 * axes[2].reach; c++) {
        cells[2] = visit(&axes[2], group->place[2], c, &place[2]);
        const shd_bin *bin = shd_grid_bin(grid, place);
        if (bin->count > 0) gather(scan, bin->first, bin->first + bin->count, cells);
        if (scan->flaw.atom >= 0) return;
      }
    }
  }
  flush(scan);
  for (int a = scan->first; a < scan->end && only_counts(scan->sink); a++)
    scan->sink->starts[scan->atoms[a].image[SHD_ATOM] + 1] = scan->found[a];
  for (int a = scan->first; a < scan->end && scan->sink->kept; a++) write_thinned(scan, a);
}

/* Says whether the group is without a flaw. */
static bool scan_group(scanner *scan, const shd_bin *group) {
  int64_t at_once = scan->sink->kept ? MOST_WAITING / scan->sink->most : SHD_GROUP_SIZE;
  for (scan->first = 0; scan->first < group->count; scan->first = scan->end) {
    scan->end = (int)shd_min(scan->first + at_once, group->count);
    scan_members(scan, group);
    if (scan->flaw.atom >= 0) return false;
  }
  return true;
}

/* One scan of all groups, shared by threads that take turns at `next`. */
typedef struct pass {
  const shd_grid *grid;
  const shd_edge_rule *rule;
  const shd_edge_sink *sink;
  _Atomic int64_t next;
  int64_t flawed_group; /* the first */
  shd_flaw flaw;
} pass;

/* Hands out no more turns. Those of earlier groups are under way, so the lowest group wins. */
static void end_pass(pass *shared, int64_t group, shd_flaw flaw) {
  shared->next = shared->grid->group_count;
#pragma omp critical(shd_neighbours)
  if (group < shared->flawed_group) {
    shared->flawed_group = group;
    shared->flaw = flaw;
  }
}

static void take_turns(pass *shared, int thread) {
  scanner scan; /* too large to zero */
  const shd_grid *grid = scan.grid = shared->grid;
  const shd_edge_sink *sink = scan.sink = shared->sink;
  scan.rule = shared->rule;
  scan.waiting =
      sink->kept ? (void *)(sink->scratch + thread * shd_scan_scratch(sink->most)) : NULL;
  int64_t first;
  while ((first = atomic_fetch_add(&shared->next, GROUPS_PER_TURN)) < grid->group_count) {
    int64_t end = shd_min(first + GROUPS_PER_TURN, grid->group_count);
    for (int64_t group = first; group < end; group++) {
      if (scan_group(&scan, &grid->groups[group])) continue;
      end_pass(shared, group, scan.flaw);
      return;
    }
  }
}

int shd_scan_threads(int64_t atom_count, int threads) {
  return (int)shd_clamp(atom_count / SHD_ATOMS_PER_THREAD, 1,
                        threads ? threads : omp_get_max_threads());
}

shd_flaw shd_scan(const shd_grid *grid, const shd_edge_rule *rule, const shd_edge_sink *sink,
                  int threads) {
  pass shared = {grid, rule, sink, 0, INT64_MAX, SHD_NO_FLAW};
  threads = shd_scan_threads(grid->atom_count, threads);
  if (threads > 1) {
#pragma omp parallel num_threads(threads)
    take_turns(&shared, omp_get_thread_num());
  } else { /* even a team of one costs an allocation */
    take_turns(&shared, 0);
  }
  return shared.flaw;
}
