/* The schema, the stored names and the notes of a table whose columns are settled. */
#pragma once

#include "import/csv/columns.h"

/* The fields are x, y and has_y, in this order, as far as the table needs them. */
shardeal_status table_describe(const table_columns *columns, const table_layout *layout,
                               import_job *job, shardeal_error *error);
