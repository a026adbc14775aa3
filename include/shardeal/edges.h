/* Adding edges to samples of atoms, to store them: what `pack --cutoff` does. Local, and needs no
 * MPI. It reads the fields with these roles, of any type:
 *
 *   positions  3 numbers per row of a level
 *   cell       3 x 3 numbers per sample, a vector per row. Without it nothing is periodic
 *   periodic   1 or 3 values per sample. Without it each of the cell's vectors but 0 is periodic */
#ifndef SHARDEAL_EDGES_H
#define SHARDEAL_EDGES_H

#include <shardeal/schema.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shardeal_edge_maker shardeal_edge_maker;

/* `threads` is as for shardeal_neighbours_set_threads. SHARDEAL_ERROR_DATA if those roles are in
 * doubt, or if the schema has a level `edge`. */
SHARDEAL_CHECKED shardeal_status shardeal_edge_maker_create(const shardeal_schema *schema,
                                                            double cutoff, int threads,
                                                            shardeal_edge_maker **maker,
                                                            shardeal_error *error);
SHARDEAL_API void shardeal_edge_maker_destroy(shardeal_edge_maker *maker);

/* The maker's copy of the schema. It ends with the level `edge`, and with the int32 fields
 * `edge_index` [2] and `edge_shift` [3], which hold what neighbours.h calls pairs and shifts. */
SHARDEAL_API const shardeal_schema *shardeal_edge_maker_schema(const shardeal_edge_maker *maker);

/* What the user should know about how the fields are read, or NULL. */
SHARDEAL_API const char *shardeal_edge_maker_note(const shardeal_edge_maker *maker);

/* Sets *extended, which may be `samples`, to the samples with their edges. It points into the
 * samples' arrays, and into the maker's until the next call. Messages number the samples from
 * `first_id`. */
SHARDEAL_CHECKED shardeal_status shardeal_edge_maker_apply(shardeal_edge_maker *maker,
                                                           const shardeal_samples *samples,
                                                           int64_t first_id,
                                                           shardeal_samples *extended,
                                                           shardeal_error *error);

#ifdef __cplusplus
}
#endif
#endif
