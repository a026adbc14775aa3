#include "geometry/sweep.h"

#include <math.h>

/* On one thread a sweep beats the grid up to thousands of atoms. But from here on threads can share
 * the grid, and the choice must not depend on them. */
#define MOST_ATOMS 511
/* Beyond this margin, some 130 cutoffs from the first atom, many calls are close. The grid then
 * does better, unless the atoms are few. */
#define MOST_MARGIN 0.05F
#define FEW_ATOMS 64

static int64_t thin(const shd_sweep *sweep, const shd_thinner *frame, int64_t atom,
                    const float centre[3], uint16_t *hits, int64_t count, int64_t *cut) {
  const shd_edge_rule *rule = frame->rule;
  const shd_halo *halo = &sweep->halo;
  double tolerance = rule->keep_ties ? SHD_TIE_TOLERANCE / (rule->cutoff * rule->cutoff) : 0;
  int64_t rank = rule->max_neighbours - !rule->keep_ties, kept = -1;
  if (!rule->pairs && count == rank + 1) return count;
  if (!rule->pairs && (tolerance == 0 || isnormal((float)tolerance)))
    kept = shd_sift_nearest(&halo->sieve, centre, hits, count, rank, (float)tolerance,
                            sweep->scratch.data);
  if (kept < 0)
    return shd_thin(frame, atom, halo->wraps[atom], halo->images, hits, count, sweep->scratch.data,
                    cut);
  *cut += count - kept;
  return kept;
}

shardeal_status shd_sweep_find(shd_sweep *sweep, const shd_lattice *lattice,
                               const shd_thinner *frame, shd_graph *graph, shardeal_error *error) {
  const double *positions = frame->ruler.positions;
  const shd_edge_rule *rule = frame->rule;
  shd_halo *halo = &sweep->halo;
  int64_t atoms = graph->atom_count, count = 0;
  if (atoms > MOST_ATOMS) return SHARDEAL_OK;
  shardeal_status status =
      shd_halo_build(halo, lattice, positions, (int32_t)atoms, rule->cutoff, error);
  if (status || halo->count == 0) return status;
  if (atoms > FEW_ATOMS && halo->sieve.margin > MOST_MARGIN) return SHARDEAL_OK;
  int64_t *starts = shd_buffer_reserve(&sweep->starts, atoms + 1, sizeof *starts, &status, error);
  int64_t most = shd_most_unthinned(rule), cut = 0;
  if (most < INT64_MAX)
    shd_buffer_reserve(&sweep->scratch, halo->count, SHD_THINNING_SCRATCH, &status, error);
  if (status) return status;
  halo->sieve.simd = rule->simd;
  starts[0] = 0;
  int64_t room = halo->count + SHD_LANES; /* for one atom's hits */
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
    if (found.count > most) found.count = thin(sweep, frame, atom, centre, hits, found.count, &cut);
    starts[atom + 1] = count += found.count;
  }
  graph->edge_count = count;
  graph->cut_count = cut;
  graph->is_thinned = cut || rule->pairs;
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
  shd_buffer_free(&sweep->scratch);
}
