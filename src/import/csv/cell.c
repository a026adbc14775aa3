#include "import/csv/cell.h"

#include "import/text/words.h"

#include <math.h>
#include <string.h>

#define MISSING "|NA|N/A|NaN|null|?|#N/A|<NA>|\\N|#DIV/0!|#VALUE!|#NUM!"
#define DASHES "-|--|.|None|n.a.|\xe2\x80\x93|\xe2\x80\x94"

enum { LONGEST_MARKED = 400 /* bytes in a number with a decimal comma or with groups */ };

/* The length of the mark that starts a group of three digits, or 0. */
static size_t measure_group_mark(const char *text, char decimal) {
  size_t length = 0;
  if (*text == (decimal == '.' ? ',' : '.') || *text == ' ' || *text == '\'') length = 1;
  if (strncmp(text, "\xc2\xa0", 2) == 0) length = 2;
  if (strncmp(text, "\xe2\x80\xaf", 3) == 0 || strncmp(text, "\xe2\x80\x99", 3) == 0) length = 3;
  return length && strspn(text + length, "0123456789") == 3 ? length : 0;
}

static bool parse_plain(const char *cell, text_number *number) {
  const char *end = text_scan_number(cell, number);
  return end && !*end;
}

bool table_parse_number(const char *cell, char decimal, text_number *number) {
  if ((decimal == '.' || !strchr(cell, '.')) && parse_plain(cell, number)) return true;
  size_t sign = strncmp(cell, "\xe2\x88\x92", 3) == 0 ? 3 : *cell == '-' || *cell == '+';
  size_t digits = strspn(cell + sign, "0123456789"), length = sign + digits;
  char plain[LONGEST_MARKED + 1];
  if (strlen(cell) > LONGEST_MARKED) return false;
  memcpy(plain, cell, length);
  const char *rest = cell + length;
  if (digits >= 1 && digits <= 3 && cell[sign] != '0')
    for (size_t mark; (mark = measure_group_mark(rest, decimal)); rest += mark + 3, length += 3)
      memcpy(plain + length, rest + mark, 3);
  if (*rest && (*rest != decimal || !text_is_digit(rest[1]))) return false;
  memcpy(plain + length, rest, strlen(rest) + 1);
  if (*rest) plain[length] = '.';
  return parse_plain(plain, number);
}

table_kind table_classify(const char *cell) {
  text_number by_point, by_comma;
  bool point = table_parse_number(cell, '.', &by_point);
  if (point && isnan(by_point.real)) return TABLE_MISSING;
  const char *mark = strpbrk(cell, ".,");
  if (point && !mark) return by_point.is_integer ? TABLE_INTEGER : TABLE_UNMARKED;
  bool comma = mark && table_parse_number(cell, ',', &by_comma);
  if (point && comma) return *mark == '.' ? TABLE_POINT_OR_GROUP : TABLE_COMMA_OR_GROUP;
  if (point || comma) return point ? TABLE_POINT : TABLE_COMMA;
  if (strlen(cell) > sizeof "#DIV/0!") return TABLE_TEXT;
  return text_is_among(cell, MISSING)  ? TABLE_MISSING
         : text_is_among(cell, DASHES) ? TABLE_DASH
                                       : TABLE_TEXT;
}
