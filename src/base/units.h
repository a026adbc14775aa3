/* Units of length and energy, and what the options roles and units declare. */
#pragma once

#include "base/schema.h"

/* The units that a field names, or else those that its role implies, or else "". */
shd_name shd_units_of(const shardeal_field *field);

/* Whether two fields' values can be mixed. A length or an energy that names no units is in
 * angstrom and eV. Other units count only where both name some. */
bool shd_units_agree(const shardeal_field *a, const shardeal_field *b);

/* Where the positions or the energy of `model` are in other units than angstrom and eV, gives the
 * fields that name none those that follow. So a choice of fields can't change what they are in. */
void shd_units_settle(shardeal_schema *schema, const shardeal_schema *model);

/* For a schema whose fields come from several settled ones, so that none follows another's. */
void shd_units_keep(shardeal_schema *schema);

/* Applies the options roles and units, passing over the fields that the schema lacks. */
shardeal_status shd_schema_declare(shardeal_schema *schema, const shd_list *roles,
                                   const shd_list *units, shardeal_error *error);

/* Fails unless each field that those options name is in one of the schemas. */
shardeal_status shd_check_declared(shardeal_schema *const *schemas, int count,
                                   const shd_list *roles, const shd_list *units,
                                   shardeal_error *error);
