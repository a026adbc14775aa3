#include "import/csv/cell.h"

#include "import/text/words.h"

#include <math.h>
#include <string.h>

/* Case counts in the first list: Na is an element, and Nan and Null are names. */
#define MISSING "|NA|na|N/A|n/a|NaN|nan|NAN|null|NULL|?|#N/A|<NA>|\\N|#DIV/0!|#VALUE!|#NUM!"
#define DASHES "-|--|.|None|Null|N/A|n.a.|\xe2\x80\x93|\xe2\x80\x94"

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

static bool parse_marked(const char *cell, char decimal, text_number *number) {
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

static size_t measure_currency(const char *text) {
  static const char *const signs[] = {"$", "\xc2\xa3", "\xc2\xa5", "\xe2\x82\xac"};
  for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
    if (strncmp(text, signs[i], strlen(signs[i])) == 0) return strlen(signs[i]);
  return 0;
}

/* Copies a cell without the dress of a spreadsheet's formats: (12), 12-, $12 and 12% become -12,
 * -12, 12 and 12e-2. False if it has none. */
static bool undress(const char *cell, char bare[LONGEST_MARKED + 8]) {
  size_t length = strlen(cell), size = 0;
  if (length < 2 || length > LONGEST_MARKED) return false;
  bool bracketed = cell[0] == '(' && cell[length - 1] == ')', trailing = cell[length - 1] == '-';
  bool percent = cell[length - 1] == '%', currency = false;
  const char *end = cell + length - (bracketed || trailing || percent);
  if (bracketed || trailing) bare[size++] = '-';
  for (const char *c = cell + bracketed; c < end;) {
    size_t sign = currency ? 0 : measure_currency(c);
    if (sign && (c + sign == end || size == (size_t)(size && bare[0] == '-'))) {
      currency = true;
      c += sign + (c[sign] == ' ');
    } else {
      bare[size++] = *c++;
    }
  }
  bare[size] = '\0';
  if (!bracketed && !trailing && !percent && !currency) return false;
  size = (size_t)(text_trim(bare) - bare);
  size += strlen(bare + size);
  if (percent) memcpy(bare + size, "e-2", sizeof "e-2");
  return true;
}

bool table_is_dressed(const char *cell) {
  char bare[LONGEST_MARKED + 8];
  size_t length = strlen(cell);
  bool plain = length && text_is_digit(cell[*cell == '-']) && text_is_digit(cell[length - 1]);
  return !plain && undress(cell, bare);
}

bool table_parse_number(const char *cell, char decimal, text_number *number) {
  char bare[LONGEST_MARKED + 8];
  return parse_marked(cell, decimal, number) ||
         (table_is_dressed(cell) && undress(cell, bare) && parse_marked(bare, decimal, number));
}

table_kind table_classify(const char *cell) {
  text_number by_point, by_comma;
  bool point = table_parse_number(cell, '.', &by_point);
  if (point && isnan(by_point.real))
    return text_is_exactly_among(cell, MISSING) ? TABLE_MISSING : TABLE_DASH;
  const char *mark = strpbrk(cell, ".,");
  if (point && !mark) return by_point.is_integer ? TABLE_INTEGER : TABLE_UNMARKED;
  bool comma = mark && table_parse_number(cell, ',', &by_comma);
  if (point && comma) return *mark == '.' ? TABLE_POINT_OR_GROUP : TABLE_COMMA_OR_GROUP;
  if (point || comma) return point ? TABLE_POINT : TABLE_COMMA;
  if (strlen(cell) > sizeof "#DIV/0!") return TABLE_TEXT;
  return text_is_exactly_among(cell, MISSING) ? TABLE_MISSING
         : text_is_among(cell, DASHES)        ? TABLE_DASH
                                              : TABLE_TEXT;
}
