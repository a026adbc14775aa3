/* Edge lists against naive oracles, on seeded random frames, by both searches and both codes. */
#include "base/hash.h"
#include "geometry/search.h"

#include <math.h>
#include <setjmp.h>
#include <shardeal/neighbours.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define MOST_ATOMS 700
#define GUARD 256 /* bytes on each side of an array */
#define UNTOUCHED 0xA5
#define OFFSET 1000003

typedef struct frame {
  uint64_t random;
  shd_edge_rule rule;
  int64_t count;
  bool periodic[3];
  double cell[3][3];
  double positions[MOST_ATOMS][3];
  int wraps[MOST_ATOMS][3]; /* the cells that each atom was moved out by */
} frame;

typedef struct edge {
  int32_t i, j, shift[3];
  double square;
} edge;

typedef struct edge_set {
  edge *edges;
  int64_t count;
} edge_set;

/* What a search gave for a frame. */
typedef struct result {
  shd_edge_counts counts;
  void *list;
  edge_set set;
  bool was_swept;
} result;

static double draw(frame *f, double low, double high) {
  f->random = shd_hash(f->random, 1);
  return low + (high - low) * 0x1p-53 * (double)(f->random >> 11);
}

static int draw_whole(frame *f, int low, int high) {
  return (int)floor(draw(f, low, high + 1));
}

static double offset_of(const frame *f, const int32_t shift[3], int c) {
  return shift[0] * f->cell[0][c] + shift[1] * f->cell[1][c] + shift[2] * f->cell[2][c];
}

static double vector_of(const frame *f, const edge *e, int c) {
  return (f->positions[e->j][c] - f->positions[e->i][c]) + offset_of(f, e->shift, c);
}

static double square_of(const frame *f, const edge *e) {
  double x = vector_of(f, e, 0), y = vector_of(f, e, 1), z = vector_of(f, e, 2);
  return x * x + y * y + z * z;
}

/* A triclinic frame with a cutoff near 1. A `crystal` has its atoms on a lattice, so that many
 * distances are equal, or equal but for rounding. Its cutoff is one of them. */
static void draw_frame(frame *f, uint64_t seed, int fewest, int most, bool crystal) {
  *f = (frame){.random = seed};
  f->count = draw_whole(f, fewest, most);
  f->rule.cutoff = draw(f, 0.8, 1.3);
  double side = cbrt((double)f->count / exp(draw(f, -3, 2.5)));
  bool is_square = crystal && seed % 3 == 0, is_float32 = seed % 5 == 0;
  int pattern = draw_whole(f, 0, 11), away = (int[]){0, 2, 300, 3000000}[draw_whole(f, 0, 3)];
  if (is_float32) away %= 7;
  for (int a = 0; a < 3; a++) {
    f->periodic[a] = pattern > 7 || pattern >> a & 1;
    for (int c = 0; c < 3; c++) f->cell[a][c] = is_square ? 0 : side * draw(f, -0.2, 0.2);
    f->cell[a][a] = is_square ? ceil(side) : side * draw(f, 0.8, 1.4) * (seed % 2 ? 1 : -1);
  }
  int sites = 2 * (int)ceil(side);
  int64_t vacant = (int64_t)sites * sites * sites;
  if (crystal) f->count = shd_min(f->count, vacant);
  for (int64_t atom = 0; atom < f->count; atom++) {
    while (crystal && draw(f, 0, (double)vacant--) >= (double)(f->count - atom)) continue;
    for (int64_t a = 0, site = vacant; a < 3; a++, site /= sites) {
      double fraction = crystal ? (double)(site % sites) / sites : draw(f, 0, 1);
      f->wraps[atom][a] = f->periodic[a] ? draw_whole(f, -away, away) : 0;
      for (int c = 0; c < 3; c++)
        f->positions[atom][c] += (fraction + f->wraps[atom][a]) * f->cell[a][c];
    }
    for (int c = 0; c < 3 && is_float32; c++) f->positions[atom][c] = (float)f->positions[atom][c];
  }
  if (!crystal) return;
  const double *along = f->cell[0];
  f->rule.cutoff =
      2 * sqrt(along[0] * along[0] + along[1] * along[1] + along[2] * along[2]) / sites;
  if (seed % 4 == 0) f->rule.cutoff = nextafter(f->rule.cutoff, 9);
}

/* How many cells apart two atoms of one cell can be and still be neighbours. */
static int reach_of(const frame *f, int axis) {
  const double *a = f->cell[axis], *b = f->cell[(axis + 1) % 3], *c = f->cell[(axis + 2) % 3];
  double n[3] = {b[1] * c[2] - b[2] * c[1], b[2] * c[0] - b[0] * c[2], b[0] * c[1] - b[1] * c[0]};
  double height = fabs(shd_dot(a, n)) / sqrt(shd_dot(n, n));
  return f->periodic[axis] ? (int)(f->rule.cutoff / height + 1.01) : 0;
}

static edge_set by_brute_force(const frame *f) {
  shd_buffer found = {0};
  shardeal_status status = SHARDEAL_OK;
  edge_set set = {shd_buffer_reserve(&found, 0, sizeof(edge), &status, NULL), 0};
  int reach[3] = {reach_of(f, 0), reach_of(f, 1), reach_of(f, 2)}, s[3];
  for (int32_t i = 0; i < f->count; i++)
    for (int32_t j = 0; j < f->count; j++)
      for (s[0] = -reach[0]; s[0] <= reach[0]; s[0]++)
        for (s[1] = -reach[1]; s[1] <= reach[1]; s[1]++)
          for (s[2] = -reach[2]; s[2] <= reach[2]; s[2]++) {
            edge e = {.i = i, .j = j};
            for (int a = 0; a < 3; a++) e.shift[a] = s[a] + f->wraps[i][a] - f->wraps[j][a];
            e.square = square_of(f, &e);
            if (!(sqrt(e.square) < f->rule.cutoff) || (i == j && !s[0] && !s[1] && !s[2])) continue;
            set.edges = shd_buffer_grow(&found, set.count + 1, set.count, sizeof e, &status, NULL);
            set.edges[set.count++] = e;
          }
  return set;
}

/* By atom, and then in the order of the cap. */
static int compare_edges(const void *left, const void *right) {
  const edge *a = left, *b = right;
  const double keys[2][6] = {{a->i, a->square, a->j, a->shift[0], a->shift[1], a->shift[2]},
                             {b->i, b->square, b->j, b->shift[0], b->shift[1], b->shift[2]}};
  for (int k = 0; k < 6; k++)
    if (keys[0][k] != keys[1][k]) return keys[0][k] < keys[1][k] ? -1 : 1;
  return 0;
}

static void sort(edge_set *set) {
  qsort(set->edges, (size_t)set->count, sizeof(edge), compare_edges);
}

/* Caps a sorted set, and returns the number cut. */
static int64_t cap_naively(edge_set *set, const shd_edge_rule *rule) {
  int64_t kept = 0, most = rule->max_neighbours, all = set->count;
  for (int64_t first = 0, end = 0; first < all; first = end) {
    while (end < all && set->edges[end].i == set->edges[first].i) end++;
    int64_t stop = most ? shd_min(first + most, end) : end;
    double limit = rule->keep_ties && stop < end ? set->edges[stop].square + 0.01 : -1;
    while (stop < end && set->edges[stop].square <= limit) stop++;
    for (int64_t e = first; e < stop; e++) set->edges[kept++] = set->edges[e];
  }
  set->count = kept;
  return all - kept;
}

static void assert_same_edges(const edge_set *a, const edge_set *b) {
  assert_int_equal(a->count, b->count);
  for (int64_t e = 0; e < a->count; e++)
    assert_int_equal(compare_edges(&a->edges[e], &b->edges[e]), 0);
}

static void *guarded(int64_t count, size_t size) {
  size_t bytes = (size_t)count * size + 2 * (size_t)GUARD;
  char *block = malloc(bytes);
  assert_non_null(block);
  return (char *)memset(block, UNTOUCHED, bytes) + GUARD;
}

static void check_and_free(void *array, int64_t count, size_t size) {
  unsigned char *block = (unsigned char *)array - GUARD;
  for (size_t k = 0; k < GUARD; k++)
    if (block[k] != UNTOUCHED || block[GUARD + (size_t)count * size + k] != UNTOUCHED)
      fail_msg("a byte outside the frame's rows was written");
  free(block);
}

/* Writes pairs in all four forms, which must agree. Returns them as [count, 2]. */
static int64_t *read_pairs(const void *list, int64_t count,
                           void (*write)(const void *, const shd_index_sink *)) {
  int64_t *pairs = calloc((size_t)count + 1, 2 * sizeof *pairs);
  assert_non_null(pairs);
  for (int form = 0; form < 4; form++) {
    size_t size = form & 1 ? 4 : 8;
    int64_t stride = form & 2 ? 2 : 1;
    char *first = guarded(count * stride, size);
    char *second = stride == 2 ? first + size : guarded(count, size);
    write(list, &(shd_index_sink){first, second, form & 1 ? SHARDEAL_INT32 : SHARDEAL_INT64, stride,
                                  OFFSET});
    for (int64_t k = 0; k < 2 * count; k++) {
      const void *row = k % 2 ? second : first;
      int64_t at = k / 2 * stride;
      int64_t value = (form & 1 ? ((const int32_t *)row)[at] : ((const int64_t *)row)[at]) - OFFSET;
      if (form == 0) pairs[k] = value;
      if (pairs[k] != value) fail_msg("form %d differs", form);
    }
    check_and_free(first, count * stride, size);
    if (stride == 1) check_and_free(second, count, size);
  }
  return pairs;
}

static edge_set read_edges(const frame *f, const void *list, int64_t count) {
  edge_set set = {calloc((size_t)count + 1, sizeof(edge)), count};
  assert_non_null(set.edges);
  int64_t *pairs = read_pairs(list, count, shd_edges_write_index);
  int32_t *shifts = guarded(count, 3 * sizeof *shifts);
  shd_edges_write_shifts(list, shifts);
  for (int64_t k = 0; k < count; k++) {
    edge *e = &set.edges[k];
    *e = (edge){.i = (int32_t)pairs[2 * k], .j = (int32_t)pairs[2 * k + 1]};
    assert_in_range(e->i, k ? e[-1].i : 0, f->count - 1);
    assert_in_range(e->j, 0, f->count - 1);
    memcpy(e->shift, shifts + 3 * k, sizeof e->shift);
    e->square = square_of(f, e);
  }
  check_and_free(shifts, count, 3 * sizeof *shifts);
  free(pairs);
  return set;
}

/* The cell, with NaN where it must not be read. */
static void spoil_cell(const frame *f, double cell[9]) {
  for (int k = 0; k < 9; k++) cell[k] = f->periodic[k / 3] ? f->cell[k / 3][k % 3] : NAN;
}

/* Reads a copy of the list, after the search has gone. */
static result search_once(const frame *f, bool simd, int threads) {
  double cell[9];
  spoil_cell(f, cell);
  shd_atoms atoms = {f->positions[0], f->count, cell, f->periodic, NULL};
  shd_edge_rule rule = f->rule;
  rule.simd = simd;
  shd_edge_search *search;
  shd_buffer lists = {0};
  shd_edge_counts counts;
  result r;
  assert_int_equal(shd_edge_search_create(&rule, &search, NULL), SHARDEAL_OK);
  assert_int_equal(shd_edges_find(search, &atoms, threads, &lists, 0, &r.counts, NULL),
                   SHARDEAL_OK);
  r.was_swept = search->graph.hits;
  assert_int_equal(shd_edges_count(search, &atoms, threads, &counts, NULL), SHARDEAL_OK);
  counts.bytes += r.counts.bytes;
  assert_memory_equal(&counts, &r.counts, sizeof counts);
  shardeal_status status = SHARDEAL_OK;
  r.list = shd_duplicate(lists.data, counts.bytes, 1, &status, NULL);
  memset(lists.data, 0, (size_t)lists.capacity);
  shd_buffer_free(&lists);
  shd_edge_search_destroy(search);
  r.set = read_edges(f, r.list, counts.edges);
  return r;
}

static void release(result *r) {
  free(r->list);
  free(r->set.edges);
}

static void check_vectors(const frame *f, const result *r) {
  int64_t count = r->set.count;
  double cell[9], *wide[3];
  float *narrow[3];
  const int64_t widths[3] = {3, 3, 1};
  spoil_cell(f, cell);
  for (int a = 0; a < 3; a++) {
    wide[a] = guarded(count * widths[a], sizeof(double));
    narrow[a] = guarded(count * widths[a], sizeof(float));
    shd_edge_measure what = (shd_edge_measure)a;
    shd_edges_write_measure(r->list, f->positions[0], cell, what, SHARDEAL_FLOAT64, wide[a]);
    shd_edges_write_measure(r->list, f->positions[0], cell, what, SHARDEAL_FLOAT32, narrow[a]);
  }
  for (int64_t k = 0; k < 3 * count; k++) {
    const edge *e = &r->set.edges[k / 3];
    assert_true(wide[0][k] == offset_of(f, e->shift, (int)(k % 3)));
    assert_true(wide[1][k] == vector_of(f, e, (int)(k % 3)));
    assert_true(wide[2][k / 3] == sqrt(e->square));
  }
  for (int a = 0; a < 3; a++) {
    for (int64_t k = 0; k < count * widths[a]; k++) assert_true(narrow[a][k] == (float)wide[a][k]);
    check_and_free(wide[a], count * widths[a], sizeof(double));
    check_and_free(narrow[a], count * widths[a], sizeof(float));
  }
}

static void check_triplets(const result *r) {
  int64_t *pairs = read_pairs(r->list, r->counts.triplets, shd_edges_write_triplets), count = 0;
  for (int64_t ji = 0; ji < r->set.count; ji++)
    for (int64_t kj = 0; kj < r->set.count; kj++) {
      const edge *in = &r->set.edges[kj], *out = &r->set.edges[ji];
      if (in->j != out->i) continue;
      bool is_reverse = in->i == out->j;
      for (int c = 0; c < 3; c++) is_reverse &= in->shift[c] == -out->shift[c];
      if (is_reverse) continue;
      assert_true(count < r->counts.triplets);
      assert_true(pairs[2 * count] == kj && pairs[2 * count + 1] == ji);
      count++;
    }
  assert_int_equal(count, r->counts.triplets);
  free(pairs);
}

static void check_public_order(const frame *f, const edge_set *set) {
  shardeal_neighbours *search;
  const shardeal_edges *edges;
  assert_int_equal(shardeal_neighbours_create(f->rule.cutoff, &search, NULL), SHARDEAL_OK);
  assert_int_equal(shardeal_neighbours_find(search, f->positions[0], f->count, f->cell[0],
                                            f->periodic, &edges, NULL),
                   SHARDEAL_OK);
  int64_t matched = 0; /* a capped list is a part of the whole, in the same order */
  for (int64_t k = 0; k < edges->count && matched < set->count; k++) {
    const edge *e = &set->edges[matched];
    matched += e->i == edges->pairs[2 * k] && e->j == edges->pairs[2 * k + 1] &&
               memcmp(e->shift, edges->shifts + 3 * k, sizeof e->shift) == 0;
  }
  assert_int_equal(matched, set->count);
  if (!f->rule.max_neighbours) assert_int_equal(edges->count, set->count);
  shardeal_neighbours_destroy(search);
}

/* What the cases of a test covered. */
typedef struct tally {
  int64_t swept_edges, grid_edges, close_calls, cut, triplets;
} tally;

static void check_frame(const frame *f, tally *seen) {
  result fast = search_once(f, true, 1), plain = search_once(f, false, 2);
  assert_same_edges(&fast.set, &plain.set);
  check_public_order(f, &fast.set);
  check_vectors(f, &fast);
  check_vectors(f, &plain);
  if (f->rule.triplets) check_triplets(f->random % 2 ? &fast : &plain);
  edge_set expected = by_brute_force(f);
  sort(&expected);
  assert_int_equal(fast.counts.cut, cap_naively(&expected, &f->rule));
  sort(&fast.set);
  assert_same_edges(&fast.set, &expected);
  *(fast.was_swept ? &seen->swept_edges : &seen->grid_edges) += expected.count;
  for (int64_t e = 0; e < expected.count; e++)
    seen->close_calls += sqrt(expected.edges[e].square) > f->rule.cutoff * (1 - 1e-7);
  seen->cut += fast.counts.cut;
  seen->triplets += fast.counts.triplets;
  free(expected.edges);
  release(&fast);
  release(&plain);
}

/* Frames whose atoms are millions of cells out go to the grid, however small they are. */
static tally check_frames(int cases, int fewest, int most, bool crystal, shd_edge_rule rule) {
  static frame f;
  tally seen = {0};
  for (int number = 0; number < cases; number++) {
    draw_frame(&f, shd_hash((uint64_t)cases, (uint64_t)number), fewest, most, crystal);
    f.rule.keep_ties = rule.keep_ties;
    f.rule.triplets = rule.triplets;
    f.rule.max_neighbours = rule.max_neighbours ? 1 + number % rule.max_neighbours : 0;
    check_frame(&f, &seen);
  }
  assert_true(seen.swept_edges > 0 && seen.grid_edges > 0);
  return seen;
}

static void edges_are_those_of_the_formula(void **state) {
  (void)state;
  check_frames(600, 1, 6, false, (shd_edge_rule){0});
  check_frames(200, 7, 70, false, (shd_edge_rule){0});
  check_frames(8, 400, 600, false, (shd_edge_rule){0});
}

static void pairs_at_the_cutoff_are_decided_by_the_formula(void **state) {
  (void)state;
  assert_true(check_frames(300, 1, 60, true, (shd_edge_rule){0}).close_calls > 1000);
  assert_true(check_frames(7, 400, 600, true, (shd_edge_rule){0}).close_calls > 100);
}

/* Far from the first atom, float32 errs most. Each pair here is within 1e-9 to 0.1 of the cutoff.
 */
static void close_calls_are_exact_in_wide_frames(void **state) {
  (void)state;
  static frame f;
  tally seen = {0};
  for (uint64_t seed = 0; seed < 100; seed++) {
    f = (frame){.random = seed, .count = seed % 2 ? 200 : 60, .cell = {{1}, {0, 1}, {0, 0, 1}}};
    f.rule.cutoff = pow(10, draw(&f, -100, 100));
    double width = f.rule.cutoff * pow(10, draw(&f, 0, seed % 4 > 1 ? 7 : 2.2));
    for (int64_t atom = 0; atom < f.count; atom += 2) {
      double way[3] = {draw(&f, -1, 1), draw(&f, -1, 1), draw(&f, -1, 1)};
      double length = f.rule.cutoff * (1 + draw(&f, -1, 1) * pow(10, draw(&f, -9, -1)));
      for (int c = 0; c < 3; c++) {
        f.positions[atom][c] = draw(&f, 0, width);
        f.positions[atom + 1][c] = f.positions[atom][c] + way[c] / sqrt(shd_dot(way, way)) * length;
      }
    }
    check_frame(&f, &seen);
  }
  assert_true(seen.swept_edges > 0 && seen.grid_edges > 0 && seen.close_calls > 1000);
}

static void a_cap_keeps_the_nearest(void **state) {
  (void)state;
  for (int kind = 0; kind < 4; kind++) {
    shd_edge_rule rule = {.max_neighbours = 23, .keep_ties = kind & 2};
    assert_true(check_frames(100 + kind, 1, 50, kind & 1, rule).cut > 1000);
  }
}

/* The grid caps a crowded group of atoms in parts. In the crystal, which is cubic with the spacing
 * 1, far more edges tie than the lowest caps keep. */
static void a_cap_keeps_the_nearest_in_large_and_crowded_frames(void **state) {
  (void)state;
  static frame f;
  tally seen = {0};
  for (int kind = 0; kind < 12; kind++) {
    f = (frame){.random = (uint64_t)kind,
                .count = 512,
                .periodic = {true, true, kind % 3},
                .cell = {{8}, {0, 8}, {0, 0, 8}}};
    int64_t most = (int64_t[]){1, 7, 280}[kind / 4];
    f.rule = (shd_edge_rule){4.2, most, .keep_ties = kind & 1, .triplets = most == 1};
    for (int atom = 0; atom < f.count; atom++)
      for (int c = 0; c < 3; c++)
        f.positions[atom][c] = kind & 2 ? atom >> 3 * c & 7 : draw(&f, 0, 8);
    check_frame(&f, &seen);
  }
  assert_true(seen.swept_edges == 0 && seen.cut > 1000000 && seen.triplets > 0);
}

static void a_capped_list_is_as_small_as_its_edges(void **state) {
  (void)state;
  const frame f = {.rule = {.cutoff = 8, .max_neighbours = 6},
                   .count = 1,
                   .periodic = {true, true, true},
                   .cell = {{1}, {0, 1}, {0, 0, 1}}};
  result r = search_once(&f, true, 1);
  assert_true(r.counts.cut > 2000 && r.counts.bytes < 256);
  release(&r);
}

/* Moves an atom to `gap` beside another, or beside one of its images. Returns how the message that
 * names them starts. */
static const char *plant_twin(frame *f, double gap, char words[64]) {
  int first = draw_whole(f, 0, (int)f->count - 2),
      second = draw_whole(f, first + 1, (int)f->count - 1);
  int32_t shift[3];
  for (int a = 0; a < 3; a++) {
    shift[a] = f->periodic[a] ? draw_whole(f, -2, 2) : 0;
    f->wraps[second][a] = f->wraps[first][a] + shift[a];
  }
  for (int c = 0; c < 3; c++)
    f->positions[second][c] = f->positions[first][c] + offset_of(f, shift, c) + gap;
  snprintf(words, 64, "atoms %d and %d are at the same place", first, second);
  return words;
}

static void assert_refused(const frame *f, bool simd, const char *words) {
  shd_atoms atoms = {f->positions[0], f->count, f->cell[0], f->periodic, NULL};
  shd_edge_rule rule = f->rule;
  rule.simd = simd;
  shd_edge_search *search;
  shd_buffer lists = {0};
  shd_edge_counts counts;
  shardeal_error found, counted;
  assert_int_equal(shd_edge_search_create(&rule, &search, NULL), SHARDEAL_OK);
  assert_int_equal(shd_edges_find(search, &atoms, 1, &lists, 0, &counts, &found),
                   SHARDEAL_ERROR_DATA);
  assert_int_equal(shd_edges_count(search, &atoms, 2, &counts, &counted), SHARDEAL_ERROR_DATA);
  assert_string_equal(found.message, counted.message);
  if (!strstr(found.message, words)) fail_msg("'%s' lacks '%s'", found.message, words);
  shd_edge_search_destroy(search);
}

static void two_atoms_at_one_place_are_refused_and_close_ones_are_not(void **state) {
  (void)state;
  static frame f;
  char words[64];
  tally seen = {0};
  for (uint64_t seed = 0; seed < 400; seed++) {
    int fewest = seed % 41 ? 2 : 520;
    draw_frame(&f, seed, fewest, fewest + 80, false);
    f.rule.max_neighbours = (int64_t)seed % 3;
    frame close = f;
    plant_twin(&close, 2e-5, words);
    check_frame(&close, &seen);
    assert_refused(&f, seed % 4 < 2, plant_twin(&f, seed % 7 ? 0 : 1e-8, words));
  }
  assert_true(seen.swept_edges > 0 && seen.grid_edges > 0);
}

static void triplets_are_all_pairs_of_edges_but_for_reverses(void **state) {
  (void)state;
  for (int kind = 0; kind < 4; kind++) {
    shd_edge_rule rule = {.max_neighbours = kind & 2 ? 9 : 0, .triplets = true};
    assert_true(check_frames(60 + kind, 1, 20, kind & 1, rule).triplets > 1000);
  }
}

static void lists_follow_each_other_in_a_growing_buffer(void **state) {
  (void)state;
  enum { FRAMES = 12 };
  static frame frames[FRAMES];
  shd_edge_rule rule = {.cutoff = 1, .simd = true, .triplets = true};
  shd_edge_search *search;
  shd_buffer lists = {0};
  shd_edge_counts counts[FRAMES];
  int64_t at = 0;
  assert_int_equal(shd_edge_search_create(&rule, &search, NULL), SHARDEAL_OK);
  for (int k = 0; k < FRAMES; at += counts[k++].bytes) {
    frame *f = &frames[k];
    draw_frame(f, (uint64_t)k, k % 4 * 9, k % 4 * 9, false); /* some have no atom */
    f->rule = rule;
    shd_atoms atoms = {f->positions[0], f->count, f->cell[0], f->periodic, NULL};
    assert_int_equal(shd_edges_find(search, &atoms, 1, &lists, at, &counts[k], NULL), SHARDEAL_OK);
    assert_int_equal(counts[k].bytes % 16, 0);
  }
  char *list = lists.data;
  for (int k = 0; k < FRAMES; list += counts[k++].bytes) {
    result alone = search_once(&frames[k], true, 1);
    result together = {counts[k], list, .set = read_edges(&frames[k], list, counts[k].edges)};
    assert_same_edges(&together.set, &alone.set);
    check_triplets(&together);
    free(together.set.edges);
    release(&alone);
  }
  shd_buffer_free(&lists);
  shd_edge_search_destroy(search);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(edges_are_those_of_the_formula),
      cmocka_unit_test(pairs_at_the_cutoff_are_decided_by_the_formula),
      cmocka_unit_test(close_calls_are_exact_in_wide_frames),
      cmocka_unit_test(a_cap_keeps_the_nearest),
      cmocka_unit_test(a_cap_keeps_the_nearest_in_large_and_crowded_frames),
      cmocka_unit_test(a_capped_list_is_as_small_as_its_edges),
      cmocka_unit_test(two_atoms_at_one_place_are_refused_and_close_ones_are_not),
      cmocka_unit_test(triplets_are_all_pairs_of_edges_but_for_reverses),
      cmocka_unit_test(lists_follow_each_other_in_a_growing_buffer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
