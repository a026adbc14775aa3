/* What the neighbour search promises besides the right edges, which test_against_ase.py checks. */
#include "base/hash.h"
#include "geometry/edges.h"

#include <math.h>
#include <setjmp.h>
#include <shardeal/neighbours.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#define MANY 200000

static const bool everywhere[3] = {true, true, true};
static const double box[9] = {12, 0, 0, 1, 12, 0, 2, 3, 12};

/* The linker sends the library's buffers through here. */
static int allocations, failing_allocation;
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return ++allocations == failing_allocation ? NULL : __real_aligned_alloc(alignment, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

typedef struct fixture {
  shardeal_neighbours *search; /* with the cutoff 1 */
  const shardeal_edges *edges;
  shardeal_error error;
  double positions[3 * MANY];
} fixture;

static int set_up(void **state) {
  fixture *f = *state = calloc(1, sizeof *f);
  return !f || shardeal_neighbours_create(1, &f->search, NULL);
}

static int tear_down(void **state) {
  fixture *f = *state;
  shardeal_neighbours_destroy(f->search);
  free(f);
  return 0;
}

static void scatter(fixture *f, int64_t atoms, double side) {
  for (int64_t k = 0; k < 3 * atoms; k++)
    f->positions[k] = side * 0x1p-64 * (double)shd_hash(1, (uint64_t)k);
}

static shardeal_status find(fixture *f, int64_t atoms, const double *cell) {
  return shardeal_neighbours_find(f->search, f->positions, atoms, cell, cell ? everywhere : NULL,
                                  &f->edges, &f->error);
}

static uint64_t digest(const shardeal_edges *edges) {
  size_t column = (size_t)edges->count * sizeof(int32_t);
  return shd_hash_bytes(shd_hash_bytes(0, edges->pairs, 2 * column), edges->shifts, 3 * column);
}

static void assert_refused(fixture *f, int64_t atoms, const double *cell, const char *words) {
  assert_int_equal(find(f, atoms, cell), SHARDEAL_ERROR_DATA);
  assert_null(f->edges);
  if (!strstr(f->error.message, words)) fail_msg("'%s' lacks '%s'", f->error.message, words);
}

static void the_order_is_the_same_for_any_thread_count(void **state) {
  fixture *f = *state;
  scatter(f, 5000, 12);
  uint64_t first = 0;
  for (int threads = 1; threads <= 5; threads++) {
    assert_int_equal(shardeal_neighbours_set_threads(f->search, threads, NULL), SHARDEAL_OK);
    assert_int_equal(find(f, 5000, box), SHARDEAL_OK);
    assert_in_range(f->edges->count, 55000, 66000); /* 5000^2 x the sphere's share of the box */
    if (threads == 1) first = digest(f->edges);
    assert_int_equal(digest(f->edges), first);
  }
}

static void a_warm_search_allocates_nothing(void **state) {
  fixture *f = *state;
  scatter(f, 2000, 12);
  allocations = 0;
  assert_int_equal(find(f, 2000, box), SHARDEAL_OK);
  assert_int_equal(find(f, 510, box), SHARDEAL_OK); /* small frames have memory of their own */
  assert_true(allocations > 0);
  allocations = 0;
  for (int atoms = 0; atoms <= 2000; atoms += 100)
    assert_int_equal(find(f, atoms, atoms % 200 ? NULL : box), SHARDEAL_OK);
  assert_int_equal(allocations, 0);
}

static void a_search_survives_each_failed_allocation(void **state) {
  fixture *f = *state;
  scatter(f, 900, 12);
  allocations = 0;
  assert_int_equal(find(f, 900, box), SHARDEAL_OK);
  uint64_t expected = digest(f->edges);
  for (int failing = allocations; failing > 0; failing--) {
    shardeal_neighbours_destroy(f->search);
    assert_int_equal(shardeal_neighbours_create(1, &f->search, NULL), SHARDEAL_OK);
    allocations = 0;
    failing_allocation = failing;
    assert_int_equal(find(f, 900, box), SHARDEAL_ERROR_MEMORY);
    failing_allocation = 0;
    assert_int_equal(find(f, 900, box), SHARDEAL_OK);
    assert_int_equal(digest(f->edges), expected);
  }
}

/* Appends a small frame's edge list and a large one's, and gives a digest of their triplets. */
static shardeal_status list_both(fixture *f, shd_edge_search *search, shd_buffer *lists,
                                 uint64_t *sum) {
  static int32_t triplets[MANY];
  shd_edge_counts counts = {0};
  *sum = 0;
  for (int64_t count = 400; count <= 800; count += 400) {
    shd_atoms atoms = {f->positions, count, box, everywhere, NULL};
    int64_t at = counts.bytes;
    shardeal_status status = shd_edges_find(search, &atoms, 1, lists, at, &counts, NULL);
    if (status) return status;
    assert_true(counts.cut > 0 && counts.triplets > 0 && 2 * counts.triplets <= MANY);
    shd_edges_write_triplets(
        (char *)lists->data + at,
        &(shd_index_sink){triplets, triplets + 1, SHARDEAL_INT32, .stride = 2});
    *sum = shd_hash_bytes(*sum, triplets, 2 * (size_t)counts.triplets * sizeof *triplets);
  }
  return SHARDEAL_OK;
}

static void edge_lists_survive_each_failed_allocation_and_then_need_none(void **state) {
  fixture *f = *state;
  scatter(f, 800, 8);
  const shd_edge_rule rule = {.cutoff = 1, .max_neighbours = 4, .triplets = true, .simd = true};
  uint64_t expected = 0, sum;
  for (int failing = 0, needed = 0; failing <= needed; failing++) {
    shd_edge_search *search;
    shd_buffer lists = {0};
    assert_int_equal(shd_edge_search_create(&rule, &search, NULL), SHARDEAL_OK);
    allocations = 0;
    failing_allocation = failing;
    assert_int_equal(list_both(f, search, &lists, failing ? &sum : &expected),
                     failing ? SHARDEAL_ERROR_MEMORY : SHARDEAL_OK);
    if (!failing) needed = allocations;
    failing_allocation = 0;
    for (int round = 0; round < 2; round++) {
      allocations = 0;
      assert_int_equal(list_both(f, search, &lists, &sum), SHARDEAL_OK);
      assert_int_equal(sum, expected);
    }
    assert_true(needed > 0 && allocations == 0);
    shd_buffer_free(&lists);
    shd_edge_search_destroy(search);
  }
}

static void bad_arguments_are_refused(void **state) {
  fixture *f = *state;
  const double cutoffs[] = {0, -1, NAN, INFINITY, 1e-200, 1e200};
  for (size_t k = 0; k < sizeof cutoffs / sizeof *cutoffs; k++) {
    shardeal_neighbours *search = f->search;
    assert_int_equal(shardeal_neighbours_create(cutoffs[k], &search, NULL),
                     SHARDEAL_ERROR_ARGUMENT);
    assert_null(search);
  }
  assert_int_equal(shardeal_neighbours_set_threads(f->search, -1, NULL), SHARDEAL_ERROR_ARGUMENT);
  assert_int_equal(find(f, -1, NULL), SHARDEAL_ERROR_ARGUMENT);
  assert_int_equal(find(f, (int64_t)1 << 31, NULL), SHARDEAL_ERROR_ARGUMENT);
  assert_int_equal(shardeal_neighbours_find(f->search, NULL, 1, NULL, NULL, &f->edges, NULL),
                   SHARDEAL_ERROR_ARGUMENT);
  assert_int_equal(
      shardeal_neighbours_find(f->search, f->positions, 1, NULL, everywhere, &f->edges, NULL),
      SHARDEAL_ERROR_ARGUMENT);
  assert_int_equal(shardeal_neighbours_find(f->search, NULL, 0, NULL, NULL, &f->edges, NULL),
                   SHARDEAL_OK);
  assert_int_equal(f->edges->count, 0);
}

static void bad_frames_are_refused_by_name(void **state) {
  fixture *f = *state;
  assert_refused(f, 3, (double[9]){1, 0, 0, 0, NAN, 0, 0, 0, 1}, "cell vector 1 is not finite");
  assert_refused(f, 3, (double[9]){1, 0, 0, 0, 1, 0, 0, 0, 0}, "cell vector 2 is zero");
  assert_refused(f, 3, (double[9]){1, 2, 3, 4, 5, 6, 7, 8, 9}, "linearly dependent");
  assert_refused(f, 3, (double[9]){2, 0, 0, 2e9, 2, 0, 0, 0, 2}, "so skewed");
  f->positions[7] = NAN;
  assert_refused(f, 3, NULL, "atom 2 at (0, nan, 0) has no finite position");
  f->positions[7] = -INFINITY;
  assert_refused(f, 3, box, "no finite position");
  f->positions[7] = 1e30;
  assert_refused(f, 3, NULL, "too far out");
  f->positions[0] = 0.5;
  f->positions[7] = 1e11;
  assert_refused(f, 3, box, "too many cells away");
  assert_int_equal(find(f, 3, NULL), SHARDEAL_OK);
  assert_int_equal(f->edges->count, 2);
}

static void the_limit_on_neighbours_is_exact(void **state) {
  fixture *f = *state;
  const int each_way = SHARDEAL_MAX_NEIGHBOURS / 2;
  const double chain[9] = {1 / (each_way + 0.5), 0, 0, 0, 9, 0, 0, 0, 9};
  assert_int_equal(find(f, 1, chain), SHARDEAL_OK);
  assert_int_equal(f->edges->count, SHARDEAL_MAX_NEIGHBOURS);
  f->positions[4] = 1 - 1e-9; /* so far to the side that only one of its images is near */
  assert_refused(f, 2, chain, "has more than 16384 neighbours");
  assert_refused(f, 2, chain, "Bohr may have been given for Å");
}

/* Listing these edges would take hours, so the bound on the CPU time is generous. */
static void crowded_frames_are_refused_quickly(void **state) {
  fixture *f = *state;
  clock_t start = clock();
  assert_refused(f, MANY, NULL, "are at the same place");
  scatter(f, MANY, 1);
  assert_refused(f, MANY, NULL, "has more than 16384 neighbours");
  const double sides[] = {2, 0.1, 0.03, 1e-10};
  for (size_t k = 0; k < sizeof sides / sizeof *sides; k++)
    assert_refused(f, MANY, (double[9]){[0] = sides[k], [4] = sides[k], [8] = sides[k]},
                   "more than 16384 neighbours");
  assert_true(clock() - start < 30 * CLOCKS_PER_SEC);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(the_order_is_the_same_for_any_thread_count, set_up,
                                      tear_down),
      cmocka_unit_test_setup_teardown(a_warm_search_allocates_nothing, set_up, tear_down),
      cmocka_unit_test_setup_teardown(a_search_survives_each_failed_allocation, set_up, tear_down),
      cmocka_unit_test_setup_teardown(edge_lists_survive_each_failed_allocation_and_then_need_none,
                                      set_up, tear_down),
      cmocka_unit_test_setup_teardown(bad_arguments_are_refused, set_up, tear_down),
      cmocka_unit_test_setup_teardown(bad_frames_are_refused_by_name, set_up, tear_down),
      cmocka_unit_test_setup_teardown(the_limit_on_neighbours_is_exact, set_up, tear_down),
      cmocka_unit_test_setup_teardown(crowded_frames_are_refused_quickly, set_up, tear_down),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
