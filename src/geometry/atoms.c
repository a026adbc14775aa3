#include "geometry/atoms.h"

#include "base/roles.h"
#include "base/units.h"

#include <stdio.h>

static shardeal_status check_units(const shardeal_field *pos, const shardeal_field *cell,
                                   shardeal_error *error) {
  if (!cell || !*cell->units || shd_units_agree(pos, cell)) return SHARDEAL_OK;
  return shardeal_fail(
      error, SHARDEAL_ERROR_DATA,
      "'%s' is in %s, but '%s' in %s; convert them with in_units, or with shardeal "
      "pack --units",
      pos->name, shd_units_of(pos).text, cell->name, cell->units);
}

shardeal_status shd_atoms_find(const shardeal_schema *schema, shd_atom_fields *atoms,
                               shardeal_error *error) {
  *atoms = (shd_atom_fields){0};
  shardeal_status status = shd_schema_need_role(schema, SHARDEAL_POSITIONS, &atoms->pos, error);
  if (!status) status = shardeal_schema_find_role(schema, SHARDEAL_CELL, &atoms->cell, error);
  if (!status) status = shardeal_schema_find_role(schema, SHARDEAL_PERIODIC, &atoms->pbc, error);
  if (status) return status;
  const shardeal_field *pos = &schema->fields[atoms->pos];
  const shardeal_field *cell = shardeal_schema_field(schema, atoms->cell);
  const shardeal_field *pbc = shardeal_schema_field(schema, atoms->pbc);
  atoms->has_cell = cell ? cell->presence : -1;
  atoms->has_pbc = pbc ? pbc->presence : -1;
  atoms->level = pos->level;
  atoms->pos_type = pos->type;
  if (cell) atoms->cell_type = cell->type;
  if (pbc) atoms->pbc_type = pbc->type;
  if (pbc) atoms->pbc_count = (int)pbc->row_elements;
  return check_units(pos, cell, error);
}

shardeal_status shd_atoms_find_elements(const shardeal_schema *schema, const shd_atom_fields *atoms,
                                        int *field, shardeal_error *error) {
  shardeal_status status = shd_schema_need_role(schema, SHARDEAL_ELEMENTS, field, error);
  const shardeal_field *found = status ? NULL : &schema->fields[*field];
  if (found && (found->level != atoms->level || found->categories))
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "field '%s' has no atomic number for each atom", found->name);
  return shd_in_context(error, status, "option pair-cutoffs");
}

const char *shd_atoms_note(const shd_atom_fields *atoms) {
  if (atoms->cell < 0 || atoms->pbc >= 0) return NULL;
  return "there is no field 'pbc', so each vector of the cell that isn't 0 is periodic";
}

shardeal_status shd_atoms_add_edges(const shd_atom_fields *atoms, const char *level,
                                    shardeal_schema *schema, shardeal_error *error) {
  if (shardeal_schema_find_level(schema, level) >= 0)
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "the input has a level '%s' already", level);
  char index[SHARDEAL_MAX_NAME + sizeof "_index"], shift[sizeof index];
  snprintf(index, sizeof index, "%s_index", level);
  snprintf(shift, sizeof shift, "%s_shift", level);
  shardeal_status status = shardeal_schema_add_field(
      schema, index, SHARDEAL_INT32, level, 1, (int64_t[]){2}, schema->levels[atoms->level], error);
  return status ? status
                : shardeal_schema_add_field(schema, shift, SHARDEAL_INT32, level, 1, (int64_t[]){3},
                                            NULL, error);
}

shardeal_status shd_atoms_read_cell(const shd_atom_fields *atoms, const void *cell_row,
                                    const void *pbc_row, double cell[9], bool periodic[3],
                                    shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; i < 9; i++) cell[i] = 0;
  if (cell_row)
    status = shardeal_convert(cell_row, atoms->cell_type, cell, SHARDEAL_FLOAT64, 9, error);
  for (int i = 0; i < 9; i += 3)
    periodic[i / 3] = cell[i] != 0 || cell[i + 1] != 0 || cell[i + 2] != 0;
  if (status || !pbc_row) return status;
  status =
      shardeal_convert(pbc_row, atoms->pbc_type, periodic, SHARDEAL_BOOL, atoms->pbc_count, error);
  if (atoms->pbc_count == 1) periodic[1] = periodic[2] = periodic[0];
  if (!status && !cell_row && (periodic[0] || periodic[1] || periodic[2]))
    return shardeal_fail(error, SHARDEAL_ERROR_DATA, "it is periodic, but has no cell");
  return status;
}
