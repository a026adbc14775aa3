/* The type, level and shape that a key's values get. Only fields.c needs it. */
#pragma once

#include "import/columns/fields.h"

/* A field in the making, one for each key. */
typedef struct column_draft {
  column_key key;
  const column_facts *facts;
  char name[SHARDEAL_MAX_NAME + 1]; /* empty if it is not stored */
  char level[SHARDEAL_MAX_NAME + 1];
  shardeal_type type;
  int ndim;
  int64_t shape[SHARDEAL_MAX_ROW_AXES + 1];
  column_form form;
} column_draft;

/* Completes drafts that have their names. What the user should know becomes the survey's remarks.
 */
shardeal_status column_choose_forms(column_survey *survey, column_draft *drafts,
                                    shardeal_error *error);

/* The smallest type that holds all of these, which are bits by their numbers. As numpy's. */
shardeal_type column_common_type(int64_t types);
