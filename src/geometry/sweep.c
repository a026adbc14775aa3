#include "geometry/sweep.h"

#include "geometry/cap.h"

/* On one thread a sweep beats the grid up to thousands of atoms. But from here on threads can share
 * the grid, and the choice must not depend on them. */
#define MOST_ATOMS 511
/* Beyond this margin, some 130 cutoffs from the first atom, many calls are close. The grid then
 * does better, unless the atoms are few. */
#define MOST_MARGIN 0.05F
#define FEW_ATOMS 64

shardeal_status shd_sweep_find(shd_sweep *sweep, const shd_lattice *lattice,
                               const double *positions, const shd_edge_rule *rule, shd_graph *graph,
                               shardeal_error *error) {
  shd_halo *halo = &sweep->halo;
  int64_t atoms = graph->atom_count, count = 0;
  if (atoms > MOST_ATOMS) return SHARDEAL_OK;
  shardeal_status status =
      shd_halo_build(halo, lattice, positions, (int32_t)atoms, rule->cutoff, error);
  if (status || halo->count == 0) return status;
  if (atoms > FEW_ATOMS && halo->sieve.margin > MOST_MARGIN) return SHARDEAL_OK;
  int64_t *starts = shd_buffer_reserve(&sweep->starts, atoms + 1, sizeof *starts, &status, error);
  if (rule->max_neighbours)
    shd_buffer_reserve(&sweep->cap, halo->count, SHD_CAP_SCRATCH, &status, error);
  if (status) return status;
  halo->sieve.simd = rule->simd;
  starts[0] = 0;
  int64_t cap = shd_cap_of(rule), cut = 0, room = halo->count + SHD_LANES; /* for one atom's hits */
  int64_t fullest = sweep->hits.capacity / (int64_t)sizeof(uint16_t) - room;
  for (int64_t atom = 0; atom < atoms; atom++) {
    if (count > fullest) {
      if (!shd_buffer_grow(&sweep->hits, 2 * (count + room), count, sizeof(uint16_t), &status,
                           error))
        return status;
      fullest = sweep->hits.capacity / (int64_t)sizeof(uint16_t) - room;
    }
    uint16_t *hits = (uint16_t *)sweep->hits.data + count;
    shd_halo_atom run = halo->atoms[atom];
    const float centre[3] = {halo->sieve.x[run.own], halo->sieve.y[run.own],
                             halo->sieve.z[run.own]};
    shd_sifted found = shd_sift(&halo->sieve, centre, run.own, run.first, run.end, hits);
    if (!found.is_sure) {
      shd_flaw flaw = SHD_NO_FLAW;
      found.count = shd_keep_edges(positions, lattice, rule->cutoff, atom, halo->wraps[atom],
                                   halo->images, hits, found.count, &flaw);
      if (flaw.atom >= 0) return SHARDEAL_OK; /* the grid reports it */
    }
    if (found.count > cap) {
      cut += found.count;
      found.count = shd_keep_nearest(positions, lattice, rule, atom, halo->wraps[atom],
                                     halo->images, hits, found.count, sweep->cap.data);
      cut -= found.count;
    }
    starts[atom + 1] = count += found.count;
  }
  graph->edge_count = count;
  graph->cut_count = cut;
  graph->image_count = halo->count;
  graph->starts = starts;
  graph->images = halo->images;
  graph->wraps = halo->wraps;
  graph->hits = sweep->hits.data;
  return SHARDEAL_OK;
}

void shd_sweep_free(shd_sweep *sweep) {
  shd_halo_free(&sweep->halo);
  shd_buffer_free(&sweep->starts);
  shd_buffer_free(&sweep->hits);
  shd_buffer_free(&sweep->cap);
}
