/* Which graph each node and edge of a TU set belongs to. */
#pragma once

#include "import/importer.h"
#include "import/tu/table.h"

enum { TU_NODE, TU_EDGE, TU_LEVELS };

/* Without labels to count the graphs, this many may lack nodes. */
#define TU_MAX_UNLABELLED_EMPTY_GRAPHS 1000000

typedef struct tu_place {
  int32_t graph, row;
} tu_place;

typedef struct tu_graphs {
  tu_table indicator, adjacency;
  int64_t count;
  int64_t *starts[TU_LEVELS]; /* [count + 1]: each graph's first row, once rows are grouped */
  bool scattered[TU_LEVELS];  /* whether the files' rows are out of graph order */
  tu_place *places;           /* of all nodes, if they are scattered */
  int64_t recent;             /* the graph of the last node that was looked up */
} tu_graphs;

/* Collective, unless a rank passes a failure. The tables must be open. `labelled` is the count of
 * graphs that a file with a row per graph gives, or -1. */
shardeal_status tu_graphs_survey(tu_graphs *graphs, const import_job *job, int64_t labelled,
                                 shardeal_status status, shardeal_error *error);
void tu_graphs_close(tu_graphs *graphs);

/* The graph of a row of the files. For an edge, `ends` gets its nodes' rows in that graph. */
shardeal_status tu_graphs_find(tu_graphs *graphs, int level, int64_t row, int64_t *graph,
                               int32_t ends[2], shardeal_error *error);
