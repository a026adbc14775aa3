/* One file of a set in the TU format: rows of numbers, with commas or spaces between them. */
#pragma once

#include "import/text/input.h"

#define TU_ADJACENCY "_A.txt"
#define TU_INDICATOR "_graph_indicator.txt"
#define TU_ENDINGS                                                                                 \
  TU_ADJACENCY " " TU_INDICATOR " _node_attributes.txt _node_labels.txt _edge_attributes.txt "     \
               "_edge_labels.txt _graph_labels.txt _graph_attributes.txt"

typedef struct tu_table {
  const import_request *request;
  const char *ending; /* "_A.txt" */
  bool whole;         /* whether the numbers are int64, not float64 */
  bool present;
  int64_t rows, width;
  int64_t next; /* the number of the row that comes next */
  text_input input;
  name_listing left_out; /* the files beside it that are no part of a set, if it is present */
} tu_table;

/* Finds the file, if it is there, and counts its rows. Close the table in any case. */
shardeal_status tu_table_open(tu_table *table, const import_request *request, const char *ending,
                              bool whole, shardeal_error *error);
void tu_table_close(tu_table *table);

/* Reads a row, of 8 bytes a number. Going back costs a pass over the rows before it. */
shardeal_status tu_table_read(tu_table *table, int64_t row, void *values, shardeal_error *error);
