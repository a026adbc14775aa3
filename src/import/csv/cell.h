/* What a cell holds. */
#pragma once

#include "import/text/number.h"

typedef enum table_kind {
  TABLE_MISSING,        /* nothing, or NA */
  TABLE_DASH,           /* "-" or "None": missing among numbers, but a category among words */
  TABLE_TEXT,           /* this and the above are no numbers */
  TABLE_INTEGER,        /* 12, or 1 234 */
  TABLE_UNMARKED,       /* 1e5 */
  TABLE_POINT,          /* 1.5, or 1,234.5 */
  TABLE_COMMA,          /* 1,5, or 1.234,5 */
  TABLE_POINT_OR_GROUP, /* 1.234 */
  TABLE_COMMA_OR_GROUP, /* 1,234 */
  TABLE_KINDS
} table_kind;

table_kind table_classify(const char *cell);

static inline bool table_is_number(table_kind kind) {
  return kind > TABLE_TEXT;
}

/* Reads a whole cell with the decimal mark '.' or ','. The other mark, a space or an apostrophe may
 * group the thousands, and the number may be dressed. */
bool table_parse_number(const char *cell, char decimal, text_number *number);

/* Whether a number has the form (12) or 12- for a negative one, a currency sign, or a percent sign.
 */
bool table_is_dressed(const char *cell);
