/* The files that shardeal's Python package writes for a command. They appear whole or not at all.
 */
#pragma once

#include "output.h"

/* Collective. Writes a data set's atoms in a format of shardeal_output_format. */
shardeal_status cli_export(const cli_call *call, shardeal_dataset *dataset, const char *path,
                           const char *format, shardeal_error *error);

/* Collective. Draws the report of `statistics`. */
shardeal_status cli_plot(const cli_call *call, const shardeal_schema *schema, json_t *report,
                         const char *path, shardeal_error *error);
