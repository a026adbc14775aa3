/* The schema, the stored names and the notes of a table whose columns are settled. */
#ifndef IMPORT_CSV_DESCRIBE_H
#define IMPORT_CSV_DESCRIBE_H

#include "import/csv/columns.h"

/* The fields are x and y, in this order, each if it has a column. */
shardeal_status table_describe(const table_columns *columns, const table_layout *layout,
                               import_job *job, shardeal_error *error);

#endif
