/* Decimal numbers, read to the nearest double. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct text_number {
  double real;
  int64_t integer; /* if `is_integer` */
  bool is_integer; /* written with digits alone, and within int64 */
} text_number;

/* Reads the number that the text starts with, and returns its end. NULL if there is none, or if it
 * is too large for a double. Beside C's decimal forms it takes "nan", "inf" and "infinity",
 * Fortran's 1D-6, Mathematica's 1*^-6 and Unicode's minus sign. */
const char *text_scan_number(const char *text, text_number *number);

/* The same, for a number that is a whole word. */
const char *text_scan_number_word(const char *text, text_number *number);

/* As text_scan_number_word, but it skips the spaces before the word, and is faster on the usual
 * "-1.25". It reads eight bytes at a time, so TEXT_PADDING bytes must follow the text's end. */
#define TEXT_PADDING 8
const char *text_scan_padded(const char *text, text_number *number);

/* Whether the number is whole, such as 12 or 12.0. If so, this sets `integer`. */
bool text_make_integer(text_number *number);

/* Whether a text starts with an integer that is too large for int64. */
bool text_is_huge_integer(const char *text);

/* Whether the number is an integer that `real` doesn't hold exactly. */
static inline bool text_is_rounded(const text_number *number) {
  return number->is_integer && (number->real >= 0x1p63 || (int64_t)number->real != number->integer);
}
