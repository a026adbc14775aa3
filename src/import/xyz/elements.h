/* The elements that atoms' labels stand for. */
#pragma once

#include "import/text/input.h"

#define XYZ_MAX_TYPES 256

/* The atomic number that a word stands for, or -1. The word is a number, or a symbol in any case,
 * perhaps with a tag that starts with no letter, as in C12 or Fe3+. "X" is 0. */
int xyz_atomic_number(const char *word);

/* How labels are read. It starts out zeroed. */
typedef struct xyz_labels {
  enum { XYZ_UNSAID, XYZ_SYMBOLS, XYZ_PROTEIN } naming; /* by --atom-names */
  uint8_t types[XYZ_MAX_TYPES]; /* by --types: the element of each, from 1 */
  int type_count;
} xyz_labels;

shardeal_status xyz_labels_open(xyz_labels *labels, import_settings settings,
                                shardeal_error *error);

/* Sets *z as xyz_atomic_number does, unless the word could mean another element: in a protein CA is
 * a carbon, and with `has_types` 1 is any element. Then the user's options decide, or it fails. */
shardeal_status xyz_labels_read(const xyz_labels *labels, const char *word, bool has_types,
                                const text_input *input, int64_t *z, shardeal_error *error);
