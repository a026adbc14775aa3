/* What a set of tables holds. The result doesn't depend on how the samples are cut into tables, or
 * on which rank has seen which. */
#pragma once

#include "import/columns/table.h"
#include "import/tally.h"

#define COLUMN_MAX_KEYS 2000

/* The shapes that some values have, as the extremes of their sizes, of their numbers of axes, and
 * of each axis. All merge by their maximum, so the lowest are kept as INT64_MAX less themselves. */
enum { COLUMN_SIZE, COLUMN_NDIM, COLUMN_AXES, COLUMN_MEASURES = SHARDEAL_MAX_ROW_AXES + 3 };
typedef struct column_shapes {
  int64_t highest[COLUMN_MEASURES], lowest[COLUMN_MEASURES];
  int64_t is_no_tensor; /* some size is neither 6 nor 9 */
} column_shapes;

static inline int64_t column_least_size(const column_shapes *shapes) {
  return INT64_MAX - shapes->lowest[COLUMN_SIZE];
}

bool column_shapes_differ(const column_shapes *shapes);

/* A key is a name with its place, level and indexes. These are the facts about one. An empty list
 * seldom tells its type or its rows' shape, so what the empty columns say is kept apart, at [1]. */
typedef struct column_facts {
  int64_t samples, rows, elements;           /* these add up */
  column_shapes whole, row[2];               /* of a sample's value, and of its rows */
  int64_t types[2], has_labels, is_flat;     /* from here on they merge by their bits */
  uint64_t unlike[COLUMN_MAX_KEYS / 64 + 1]; /* the keys whose lengths it doesn't always have */
} column_facts;

typedef struct column_key {
  char name[SHARDEAL_MAX_NAME + 1]; /* cut, if it is longer */
  column_place place;
  char level[SHARDEAL_MAX_NAME + 1];
  const char *indexes;
} column_key;

/* Set what is needed of the first two, and zero the rest. */
typedef struct column_survey {
  bool is_alike;   /* a key that a sample lacks is an error, and so are shapes that differ */
  bool is_literal; /* the names are the caller's own: "/" stays, and a clash is an error */
  int64_t samples;
  import_tally keys;    /* once merged, those on a level come first */
  import_buffer facts;  /* by key */
  import_tally labels;  /* grouped by key */
  import_tally remarks; /* "detail\1name", grouped by the places without values */
  import_buffer text;   /* room for one such text */
} column_survey;

void column_survey_free(column_survey *survey);
shardeal_status column_survey_add(column_survey *survey, const column_table *table,
                                  shardeal_error *error);

/* Collective. Unless some rank passes a failure, each gets the survey of all. */
shardeal_status column_survey_merge(column_survey *survey, const import_job *job,
                                    shardeal_status status, shardeal_error *error);

/* Sets *key to a column's, or to -1 if it has none. */
shardeal_status column_survey_find(column_survey *survey, const column *values, int64_t *key,
                                   shardeal_error *error);

/* A name, under a text that will list it. */
shardeal_status column_survey_remark(column_survey *survey, column_place place, const char *detail,
                                     const char *name, shardeal_error *error);

column_key column_survey_key(const column_survey *survey, int64_t key);

static inline column_facts *column_facts_of(const column_survey *survey, int64_t key) {
  return (column_facts *)survey->facts.data + key;
}

static inline bool column_is_as_long(const column_facts *facts, int64_t other) {
  return !(facts->unlike[other / 64] >> other % 64 & 1);
}
