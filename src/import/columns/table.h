/* What a reader gives: a run of samples as named columns, before their fields are known.
 *
 *   table    this
 *   builder  makes a table, a sample at a time
 *   survey   what all tables hold, merged over the ranks
 *   fields   the rules: names, levels, types, shapes, flags and categories
 *   fit      puts a table's values into those fields
 *   passes   takes encoded tables through all that, and keeps them on disk meanwhile */
#pragma once

#include "import/buffer.h"

#include <shardeal/schema.h>

typedef enum column_place {
  COLUMN_ON_LEVEL,   /* the level is `detail` */
  COLUMN_PER_SAMPLE, /* its `lengths`, if any, are the first axis of a sample's one row */
  COLUMN_LIST,       /* on a level that it shares with the lists of the same lengths */
  COLUMN_KEY,        /* with the atoms if each sample has a row for each, and else per sample */
  /* These have no values. */
  COLUMN_COUNTS,   /* the samples' rows on the level `name` */
  COLUMN_UNITS,    /* `detail` is what the name's values are measured in */
  COLUMN_LEFT_OUT, /* `detail` says why, or is empty if the user asked for it */
  COLUMN_REMARK    /* `detail` is a note, which the name is listed under */
} column_place;

#define COLUMN_TEXT "text is left out"

/* A name's values in some of a table's samples. Values of several types or shapes take several. */
typedef struct column {
  const char *name, *detail;
  const char *indexes; /* the levels that it indexes, with commas between them */
  column_place place;
  shardeal_type type;
  bool is_flat; /* these were lists of lists, and no matrix */
  int ndim;
  int64_t shape[SHARDEAL_MAX_ROW_AXES], row_elements;
  int64_t count, rows;    /* its samples, and the rows of all of them */
  const int64_t *samples; /* their rising places in the table; NULL for all */
  const int64_t *lengths; /* their rows; NULL for one each, without an axis for it */
  const void *values;     /* a survey doesn't read them */
  const char *labels;     /* NULL, or strings in a row, which the values are int64 codes of */
  int64_t label_count;
} column;

typedef struct column_table {
  int64_t size;
  int64_t weight; /* 1; or for an outline, how many samples its one example stands for */
  int count;
  const column *columns;
  /* For messages, a sample is a text and a number, such as "a.db, row " and 7. */
  const char *source;
  const int64_t *sources; /* NULL, or by sample, where its text starts in `source` */
  const int64_t *numbers; /* by sample; or NULL if they count up from `first` */
  int64_t first;
} column_table;

static inline int64_t column_sample(const column *values, int64_t i) {
  return values->samples ? values->samples[i] : i;
}

/* Fails with SHARDEAL_ERROR_DATA, and with the sample's origin before the message. */
__attribute__((format(printf, 4, 5))) shardeal_status column_fail(const column_table *table,
                                                                  int64_t sample,
                                                                  shardeal_error *error,
                                                                  const char *format, ...);

/* Reads a table as _columns/table.py encodes it, for a pipe or a file. The table points into the
 * bytes, which are aligned to 8, and into `room`, which the caller frees or uses again. */
shardeal_status column_table_decode(column_table *table, const void *bytes, size_t size,
                                    import_buffer *room, shardeal_error *error);
