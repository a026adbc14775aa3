/* A piece: one worker's results, in a file for another process of the same build. */
#pragma once

#include "results/sorter.h"

#include <shardeal/schema.h>
#include <stdio.h>

/* Empties a sorter into the file, and closes that. `view` stands for the data that the results are
 * of. The schema is NULL if no samples came. */
shardeal_status shd_piece_write(FILE *file, uint64_t view, const shardeal_schema *schema,
                                shd_sorter *sorter, shardeal_error *error);

/* Moves a piece into a sorter, and closes the file. Its view must be the same, and so must its
 * schema, which becomes *schema if that is NULL. */
shardeal_status shd_piece_read(FILE *file, uint64_t view, shardeal_schema **schema,
                               shd_sorter *sorter, shardeal_error *error);
