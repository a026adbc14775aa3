/* The one set of rules by which columns become fields. */
#pragma once

#include "import/columns/survey.h"

/* What is done to a value of another shape than its field's. */
typedef enum column_form {
  COLUMN_EXACT,    /* it is an error */
  COLUMN_PADDED,   /* its numbers come first, and "no value" after them */
  COLUMN_TENSOR,   /* Voigt's 6 numbers become 3 x 3 */
  COLUMN_REPEATED, /* one number stands for all */
  COLUMN_FLATTENED /* each of its numbers is a row */
} column_form;

/* Where a key's values go. */
typedef struct column_slot {
  int field, flag; /* -1 where there is none */
  int part;        /* its column, if the field is made of several labels; else -1 */
  column_form form;
  bool is_coded; /* then "no value" is -1 */
} column_slot;

/* It starts out zeroed, but for what the survey needs. */
typedef struct column_fields {
  column_survey survey;
  const shardeal_schema *schema;
  column_slot *slots; /* by key; or by field, if there was no survey */
  int count;
  bool may_round; /* values that their field's type doesn't hold */
  double bytes;   /* of all samples, as they are written */
} column_fields;

void column_fields_free(column_fields *fields);

/* Collective. Unless some rank passes a failure, merges the ranks' surveys, fills the job's schema,
 * and gives the notes. It follows the options label, field and indexes, and checks the names that
 * drop, category and levels give. */
shardeal_status column_fields_settle(column_fields *fields, import_job *job, shardeal_status status,
                                     shardeal_error *error);

/* In place of a survey: a column goes to the field of its name. */
shardeal_status column_fields_take(column_fields *fields, const shardeal_schema *schema,
                                   shardeal_error *error);

/* Puts a table into an empty chunk, with what it lacks filled in. The chunk may point into it. */
shardeal_status column_fit(column_fields *fields, const column_table *table, import_chunk *chunk,
                           shardeal_error *error);
