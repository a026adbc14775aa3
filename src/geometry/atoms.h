/* The fields that hold a sample's atoms, and what they mean. Stored edges and those that are made
 * in the batch both go by these rules, which include/shardeal/edges.h states. */
#pragma once

#include "base/schema.h"

/* Where a schema has its atoms. */
typedef struct shd_atom_fields {
  int level;             /* of `pos` */
  int pos, cell, pbc;    /* fields; the last two may be -1 */
  int has_cell, has_pbc; /* flags that say which samples have those; or -1 */
  shardeal_type pos_type, cell_type, pbc_type;
  int pbc_count; /* values per sample: 1 or 3 */
} shd_atom_fields;

/* Finds the fields by their roles. */
shardeal_status shd_atoms_find(const shardeal_schema *schema, shd_atom_fields *atoms,
                               shardeal_error *error);

/* Finds the field of their elements, which cutoffs by pair need. */
shardeal_status shd_atoms_find_elements(const shardeal_schema *schema, const shd_atom_fields *atoms,
                                        int *field, shardeal_error *error);

/* What the user should know about how they are read, or NULL. */
const char *shd_atoms_note(const shd_atom_fields *atoms);

/* Adds the level `level`, with the fields LEVEL_index and LEVEL_shift in this order. */
shardeal_status shd_atoms_add_edges(const shd_atom_fields *atoms, const char *level,
                                    shardeal_schema *schema, shardeal_error *error);

/* Gives a sample's cell, and the directions that are periodic, from its rows of `cell` and `pbc`.
 * A row is NULL where the sample lacks the field. */
shardeal_status shd_atoms_read_cell(const shd_atom_fields *atoms, const void *cell_row,
                                    const void *pbc_row, double cell[9], bool periodic[3],
                                    shardeal_error *error);
