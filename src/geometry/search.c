#include "geometry/search.h"

#include "geometry/scan.h"
#include "geometry/triplets.h"

#include <math.h>
#include <shardeal/neighbours.h>
#include <shardeal/schema.h>
#include <string.h>

shardeal_status shd_edge_search_create(const shd_edge_rule *rule, shd_edge_search **search,
                                       shardeal_error *error) {
  *search = NULL;
  if (!(rule->cutoff > 0) || !isnormal(rule->cutoff * rule->cutoff))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the cutoff must be positive and finite, and so must its square; got %g",
                         rule->cutoff);
  shardeal_status status = SHARDEAL_OK;
  *search = shd_allocate(1, sizeof **search, &status, error);
  if (status) return status;
  (*search)->rule = *rule;
  (*search)->rule.simd = rule->simd && shd_sieve_has_simd();
  return SHARDEAL_OK;
}

void shd_edge_search_destroy(shd_edge_search *search) {
  if (!search) return;
  shd_sweep_free(&search->sweep);
  shd_grid_free(&search->grid);
  shd_buffer_free(&search->starts);
  shd_buffer_free(&search->images);
  shd_buffer_free(&search->kept);
  shd_buffer_free(&search->scratch);
  shd_buffer_free(&search->links);
  free(search);
}

static shardeal_status fail_crowded(const shd_edge_search *search, int64_t atom,
                                    shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "atom %" PRId64 " has more than %d neighbours within the cutoff %g: "
                       "are the cutoff, the positions and the cell in the same unit? "
                       "Bohr may have been given for Å",
                       atom, SHARDEAL_MAX_NEIGHBOURS, search->rule.cutoff);
}

static shardeal_status fail_twins(const shd_atoms *atoms, shd_flaw flaw, shardeal_error *error) {
  int64_t first = shd_min(flaw.atom, flaw.twin), second = shd_max(flaw.atom, flaw.twin);
  const double *a = atoms->positions + 3 * first, *b = atoms->positions + 3 * second;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA,
                       "atoms %" PRId64 " and %" PRId64 " are at the same place, or whole cell "
                       "vectors apart: (%g, %g, %g) and (%g, %g, %g). Their edge would have no "
                       "length and no direction; remove one of them, or leave the frame out",
                       first, second, a[0], a[1], a[2], b[0], b[1], b[2]);
}

static shardeal_status check_frame(shd_edge_search *search, const shd_atoms *atoms,
                                   const bool *periodic, shardeal_error *error) {
  if (atoms->count < 0 || atoms->count > SHARDEAL_MAX_ROWS)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "a frame has 0 to %d atoms; got %" PRId64,
                         SHARDEAL_MAX_ROWS, atoms->count);
  if (atoms->count > 0 && !atoms->positions)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the positions are NULL");
  shardeal_status status = shd_lattice_init(&search->lattice, atoms->cell, periodic, error);
  if (status) return status;
  /* This also bounds the images that a scan visits. */
  if (shd_lattice_own_images(&search->lattice, search->rule.cutoff) > SHARDEAL_MAX_NEIGHBOURS)
    return fail_crowded(search, 0, error);
  return SHARDEAL_OK;
}

/* The grid is scanned twice: first to count each atom's edges, then to write them to their final
 * places. So the result doesn't depend on the threads, and a refusal comes before its allocation.
 */
static shardeal_status count_in_grid(shd_edge_search *search, const shd_atoms *atoms, int threads,
                                     shardeal_error *error) {
  shardeal_status status = shd_grid_build(&search->grid, &search->lattice, atoms->positions,
                                          atoms->count, search->rule.cutoff, error);
  int64_t *starts =
      shd_buffer_reserve(&search->starts, atoms->count + 1, sizeof *starts, &status, error);
  if (status) return status;
  shd_flaw flaw =
      shd_scan(&search->grid, &search->rule, &(shd_edge_sink){.starts = starts}, threads);
  if (flaw.twin >= 0) return fail_twins(atoms, flaw, error);
  if (flaw.atom >= 0) return fail_crowded(search, flaw.atom, error);
  starts[0] = 0;
  for (int64_t atom = 0; atom < atoms->count; atom++) starts[atom + 1] += starts[atom];
  search->graph.starts = starts;
  search->graph.edge_count = starts[atoms->count];
  return SHARDEAL_OK;
}

static shardeal_status list_from_grid(shd_edge_search *search, shd_edge_sink sink, int threads,
                                      shardeal_error *error) {
  shd_graph *graph = &search->graph;
  shardeal_status status = SHARDEAL_OK;
  graph->image_count = graph->starts[graph->atom_count];
  graph->images = sink.images =
      shd_buffer_reserve(&search->images, graph->image_count, sizeof(shd_image), &status, error);
  if (!status) shd_scan(&search->grid, &search->rule, &sink, threads);
  return status;
}

static void lay_out(shd_graph *graph, const int64_t *edges) {
  for (int64_t atom = 0; atom < graph->atom_count; atom++)
    graph->starts[atom + 1] = graph->starts[atom] + edges[atom];
}

/* Moves the listed edges together, and says whether each atom had room for those that it kept. */
static bool close_up(shd_graph *graph, const int64_t *kept) {
  graph->image_count = 0;
  for (int64_t atom = 0; atom < graph->atom_count; graph->image_count += kept[atom++]) {
    if (kept[atom] > shd_graph_degree(graph, atom)) return false;
    memmove(graph->images + graph->image_count, graph->images + graph->starts[atom],
            (size_t)kept[atom] * sizeof(shd_image));
  }
  return true;
}

static void make_thinner(const shd_edge_search *search, const shd_atoms *atoms,
                         shd_thinner *thinner) {
  shd_ruler_init(&thinner->ruler, atoms->positions, search->lattice.cell[0], NULL);
  thinner->rule = &search->rule;
  thinner->elements = atoms->elements;
}

/* How many edges tie with an atom's last is known only once they are measured. So it gets room for
 * twice the fewest that it can keep, and the rare frame that needs more is scanned again. */
static shardeal_status thin_in_grid(shd_edge_search *search, const shd_atoms *atoms, int64_t most,
                                    bool lists, int threads, shardeal_error *error) {
  const shd_edge_rule *rule = &search->rule;
  shd_graph *graph = &search->graph;
  shardeal_status status = SHARDEAL_OK;
  shd_thinner thinner;
  make_thinner(search, atoms, &thinner);
  shd_edge_sink sink = {.starts = graph->starts, .thinner = &thinner, .most = most};
  threads = shd_scan_threads(graph->atom_count, threads);
  sink.kept =
      shd_buffer_reserve(&search->kept, 2 * graph->atom_count, sizeof *sink.kept, &status, error);
  sink.scratch =
      shd_buffer_reserve(&search->scratch, threads * shd_scan_scratch(most), 1, &status, error);
  if (status) return status;
  int64_t room = rule->keep_ties ? 2 * (rule->max_neighbours + 1) : rule->max_neighbours;
  sink.cut = sink.kept + graph->atom_count;
  for (int64_t atom = 0; atom < graph->atom_count; atom++) {
    sink.kept[atom] = shd_min(shd_graph_degree(graph, atom), room ? room : most);
    sink.cut[atom] = shd_graph_degree(graph, atom) - sink.kept[atom];
  }
  if (lists) {
    do {
      lay_out(graph, sink.kept);
      status = list_from_grid(search, sink, threads, error);
    } while (!status && !close_up(graph, sink.kept));
  } else if (rule->keep_ties || rule->pairs) {
    shd_scan(&search->grid, rule, &sink, threads);
  }
  lay_out(graph, sink.kept);
  for (int64_t atom = 0; atom < graph->atom_count; atom++) graph->cut_count += sink.cut[atom];
  graph->is_thinned = graph->edge_count > graph->starts[graph->atom_count];
  graph->edge_count = graph->starts[graph->atom_count];
  return status;
}

shardeal_status shd_search_start(shd_edge_search *search, const shd_atoms *atoms, int threads,
                                 shardeal_error *error) {
  const bool *periodic = atoms->count ? atoms->periodic : NULL;
  shardeal_status status = check_frame(search, atoms, periodic, error);
  if (status) return status;
  shd_graph *graph = &search->graph;
  *graph = (shd_graph){.atom_count = atoms->count, .simd = search->rule.simd};
  for (int row = 0; row < 3 && periodic; row++) graph->periodic[row] = periodic[row];
  shd_thinner frame;
  make_thinner(search, atoms, &frame);
  status = shd_sweep_find(&search->sweep, &search->lattice, &frame, graph, error);
  if (status || graph->images) return status;
  return count_in_grid(search, atoms, threads, error);
}

/* Thins a graph that the grid has counted. It lists the edges if that is asked for, or
 * if the triplets can't be counted without. */
static shardeal_status finish_in_grid(shd_edge_search *search, const shd_atoms *atoms, bool lists,
                                      int threads, shardeal_error *error) {
  shd_graph *graph = &search->graph;
  int64_t most = 0;
  for (int64_t atom = 0; atom < graph->atom_count; atom++)
    most = shd_max(most, shd_graph_degree(graph, atom));
  if (most > shd_most_unthinned(&search->rule))
    return thin_in_grid(search, atoms, most, lists || search->rule.triplets, threads, error);
  return lists ? list_from_grid(search, (shd_edge_sink){.starts = graph->starts}, threads, error)
               : SHARDEAL_OK;
}

static shardeal_status search_frame(shd_edge_search *search, const shd_atoms *atoms, bool lists,
                                    int threads, shd_edge_counts *counts, shardeal_error *error) {
  shd_graph *graph = &search->graph;
  *counts = (shd_edge_counts){0};
  shardeal_status status = shd_search_start(search, atoms, threads, error);
  if (!status && !graph->images) status = finish_in_grid(search, atoms, lists, threads, error);
  if (status) return status;
  counts->edges = graph->edge_count;
  counts->cut = graph->cut_count;
  if (!search->rule.triplets) return SHARDEAL_OK;
  if (lists || graph->is_thinned)
    return shd_graph_link(graph, &search->links, &counts->triplets, error);
  counts->triplets = shd_count_symmetric_triplets(graph);
  return SHARDEAL_OK;
}

/* A list with all of a halo's images could be many times as large as the edges that are left. */
static shardeal_status drop_halo(shd_graph *graph, shd_buffer *storage, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_image *ends = shd_buffer_reserve(storage, graph->edge_count, sizeof *ends, &status, error);
  if (status) return status;
  for (int64_t atom = 0; atom < graph->atom_count; atom++)
    for (int64_t edge = graph->starts[atom]; edge < graph->starts[atom + 1]; edge++)
      ends[edge] = shd_graph_end(graph, atom, edge);
  graph->images = ends;
  graph->image_count = graph->edge_count;
  graph->wraps = NULL;
  graph->hits = NULL;
  return SHARDEAL_OK;
}

shardeal_status shd_edges_find(shd_edge_search *search, const shd_atoms *atoms, int threads,
                               shd_buffer *lists, int64_t at, shd_edge_counts *counts,
                               shardeal_error *error) {
  shd_graph *graph = &search->graph;
  shardeal_status status = search_frame(search, atoms, true, threads, counts, error);
  if (!status && graph->is_thinned && graph->image_count > graph->edge_count)
    status = drop_halo(graph, &search->images, error);
  if (!status) status = shd_graph_store(graph, lists, at, &counts->bytes, error);
  return status;
}

shardeal_status shd_edges_count(shd_edge_search *search, const shd_atoms *atoms, int threads,
                                shd_edge_counts *counts, shardeal_error *error) {
  return search_frame(search, atoms, false, threads, counts, error);
}

/* An atom has its place in the grid, up to four bins, its position and its counts. A scan's scratch
 * is taken for as many neighbours as diamond has within 14 Å. */
double shd_edge_search_bytes(const shd_edge_rule *rule, double atoms, double edges, int threads) {
  enum { PER_ATOM = 320, PER_LINK = 2 * sizeof(int64_t), NEIGHBOURS = 2048 };
  size_t listed = sizeof(shd_image) + (rule->triplets ? PER_LINK : 0);
  size_t per_edge = 3 * listed + (rule->keep_ties ? sizeof(shd_image) : 0);
  double scans =
      shd_most_unthinned(rule) < INT64_MAX ? fmin(atoms / SHD_ATOMS_PER_THREAD, threads) : 0;
  return atoms * PER_ATOM + edges * (double)per_edge + scans * (double)shd_scan_scratch(NEIGHBOURS);
}
