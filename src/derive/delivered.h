/* The delivered schema: what a sample has once it is derived. It is the one owner of a sample's
 * fields, levels and rows; the spec, costs, budgets, plans and the memory estimate all ask it. The
 * output options, such as casts and padding, come after it.
 *
 * A *derivation* is one feature that turns stored samples into delivered ones. It describes its
 * effect on the schema here, and has that effect on each sample in the derive stage. */
#pragma once

#include "base/notes.h"
#include "base/offsets.h"
#include "base/record.h"
#include "base/settings.h"
#include "derive/remap_table.h"

#define SHD_MOST_DERIVATIONS 24
#define SHD_NONE (-1) /* for the number of a field, a level or a derivation */

/* What only the whole data set can tell about a field's labels. */
typedef enum shd_label_need { SHD_NO_LABELS, SHD_LARGEST_LABEL, SHD_ALL_LABELS } shd_label_need;

typedef struct shd_labels {
  int64_t classes;
  shd_remap remap; /* for SHD_ALL_LABELS */
} shd_labels;

typedef struct shd_delivered_field {
  int stored;                  /* its number in the records */
  int writer;                  /* the derivation that writes it late; see shd_derivation */
  int typed_like;              /* the field whose cast it follows, unless it has its own */
  bool is_written_in_any_type; /* its writer needs no conversion after it */
  bool is_changed;             /* its values are not the stored ones */
  shardeal_type uncast_type;   /* that it is delivered in unless it is cast; 0 for the schema's */
  int64_t classes;             /* its values lie below this; 0 if that is not known */
  int64_t drawn_columns;       /* for each step; 0 if it has all of its columns */
  shd_label_need label_need;
  bool decides_rows; /* counting the rows needs its values */
} shd_delivered_field;

typedef struct shd_delivered_level {
  int stored;        /* the level of the records that it is, or that it is made from */
  bool is_derived;   /* its rows are not those of the records, so only deriving can count them */
  double growth;     /* a generous guess at its rows for each of those, until they are counted */
  int64_t most_rows; /* to which a sample is cropped; 0 for no limit */
} shd_delivered_level;

static inline int64_t shd_cropped_rows(const shd_delivered_level *level, int64_t rows) {
  return level->most_rows ? shd_min(rows, level->most_rows) : rows;
}

/* Where a field of a view comes from. */
typedef struct shd_provenance {
  int stored;                 /* its number in the records, or SHD_NONE */
  const char *assigned;       /* then its values, by id */
  const shd_offsets *offsets; /* NULL unless it is a window */
  double factor;              /* that converts its units; 0 for none */
} shd_provenance;

/* What a delivered schema is made from. All of it outlives the schema. */
typedef struct shd_origin {
  const shd_layout *layout;       /* of the records */
  const shardeal_schema *view;    /* the fields to deliver, under their new names */
  const shd_provenance *from;     /* by field; NULL if each is the stored one of its name */
  const shardeal_schema *catalog; /* all that the data has, chosen or not */
  const shd_settings *settings;
  shd_notes *notes;
  bool counts_only;          /* leaves out the derivations that change no rows */
  char *const *source_names; /* what the values of the field `source` stand for */
  int source_count;
  shd_offsets reach;
  const shd_labels *labels; /* by field. NULL until they are surveyed; each then has one class */
} shd_origin;

/* Starts out zeroed. The view's fields and levels keep their numbers. */
typedef struct shd_delivered {
  shd_origin origin;
  shardeal_schema *schema;
  shd_delivered_field *fields;
  shd_delivered_level levels[SHARDEAL_MAX_LEVELS];
  uint64_t rows_key; /* a hash of all that the derived levels' rows depend on */
  shd_layout layout; /* of the schema, if anything is derived */
  int count;         /* of derivations; 0 if samples are delivered as they are stored */
  struct {
    const struct shd_derivation *kind;
    void *state;
  } derivations[SHD_MOST_DERIVATIONS];
} shd_delivered;

/* Local. Free it also after a failure. */
shardeal_status shd_delivered_open(shd_delivered *delivered, shd_origin origin,
                                   shardeal_error *error);
void shd_delivered_free(shd_delivered *delivered);
