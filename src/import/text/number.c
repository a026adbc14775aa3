/* A parser of our own: with strtod_l in its place, `pack` of XYZ takes about twice as long. */
#include "import/text/number.h"

#include "import/text/words.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  EXACT_DIGITS = 19,     /* that always fit 64 bits */
  DECIDING_DIGITS = 800, /* more than any tie between two doubles has */
  MAX_EXPONENT = 100000000
};

/* A number without its sign: its digits, as an integer, times 10 to the power of `scale`. */
typedef struct decimal {
  const char *first, *end; /* the digits, and perhaps a point among them */
  uint64_t digits;         /* their value, if there are at most EXACT_DIGITS */
  int64_t count;           /* of the digits, which may leave out leading zeros */
  int64_t scale;
} decimal;

/* strtod's result, from a spelling that needs no point and so no locale. */
static double round_slowly(const decimal *number) {
  char text[DECIDING_DIGITS + 32];
  int length = 0;
  int64_t count = 0;
  bool rest = false;
  for (const char *c = number->first; c < number->end; c++) {
    if (*c == '.' || (*c == '0' && length == 0)) continue;
    count++;
    if (length < DECIDING_DIGITS)
      text[length++] = *c;
    else
      rest |= *c != '0';
  }
  if (rest) text[length++] = '1';
  snprintf(text + length, sizeof text - (size_t)length, "e%lld",
           (long long)(number->scale + count - length));
  return strtod(text, NULL);
}

#ifdef __SIZEOF_INT128__
/* digits / 10^places, for up to 22 places. The quotient by 5^places keeps 63 bits or more, and its
 * last bit records any remainder, so converting it is the only rounding. */
static double divide_exactly(uint64_t digits, int places) {
  __extension__ typedef unsigned __int128 uint128;
  uint64_t divisor = 1;
  for (uint64_t square = 5, rest = (uint64_t)places; rest; rest >>= 1, square *= square)
    if (rest & 1) divisor *= square;
  int shift = __builtin_clzll(digits) + 63 - __builtin_clzll(divisor);
  uint128 dividend = (uint128)digits << shift;
  uint64_t quotient = (uint64_t)(dividend / divisor);
  quotient |= (uint128)quotient * divisor != dividend;
  return ldexp((double)quotient, -shift - places);
}
#endif

static inline double round_to_double(const decimal *number) {
  static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  int64_t scale = number->scale;
  if (number->count == 0) return 0;
  if (number->count > EXACT_DIGITS || scale < -22 || scale > 22) return round_slowly(number);
  /* Both operands are exact here, so the one operation rounds correctly. */
  if (FLT_EVAL_METHOD == 0 && number->digits <= (uint64_t)1 << 53)
    return scale < 0 ? (double)(int64_t)number->digits / powers[-scale]
                     : (double)(int64_t)number->digits * powers[scale];
#ifdef __SIZEOF_INT128__
  if (scale <= 0) return divide_exactly(number->digits, (int)-scale);
#endif
  return round_slowly(number);
}

static const char *scan_digits(const char *text, decimal *number) {
  if (number->count == 0)
    while (*text == '0') text++;
  const char *first = text;
  uint64_t digits = number->digits;
  for (; text_is_digit(*text); text++) digits = digits * 10 + (uint64_t)(*text - '0');
  number->digits = digits;
  number->count += text - first;
  return text;
}

/* Returns `text` if no exponent starts there. */
static const char *scan_exponent(const char *text, decimal *number) {
  const char *c = text;
  /* Fortran writes a sign, and names such as 1d23 have none. */
  if (*c == 'e' || *c == 'E' || ((*c == 'd' || *c == 'D') && (c[1] == '-' || c[1] == '+')))
    c++;
  else if (c[0] == '*' && c[1] == '^')
    c += 2;
  else
    return text;
  bool negative = *c == '-';
  if (*c == '-' || *c == '+') c++;
  if (!text_is_digit(*c)) return text;
  int64_t exponent = 0;
  for (; text_is_digit(*c); c++)
    if (exponent < MAX_EXPONENT) exponent = exponent * 10 + (*c - '0');
  number->scale += negative ? -exponent : exponent;
  return c;
}

static const char *scan_special(const char *text, bool negative, text_number *number) {
  bool is_nan = strncasecmp(text, "nan", 3) == 0;
  if (!is_nan && strncasecmp(text, "inf", 3) != 0) return NULL;
  *number = (text_number){.real = is_nan ? NAN : negative ? -INFINITY : INFINITY};
  return text + (strncasecmp(text, "infinity", 8) == 0 ? 8 : 3);
}

const char *text_scan_number(const char *text, text_number *number) {
  bool negative = *text == '-';
  text += negative || *text == '+';
  if (*text == '\xe2' && !negative && strncmp(text, "\xe2\x88\x92", 3) == 0) {
    negative = true;
    text += 3;
  }
  if (!text_is_digit(text[*text == '.'])) return scan_special(text, negative, number);

  decimal parts = {.first = text};
  const char *point = parts.end = scan_digits(text, &parts);
  if (*point == '.') {
    parts.end = scan_digits(point + 1, &parts);
    parts.scale = point + 1 - parts.end;
  }
  const char *end = scan_exponent(parts.end, &parts);
  double real = round_to_double(&parts);
  number->real = negative ? -real : real;
  number->is_integer =
      end == point && parts.count <= EXACT_DIGITS && parts.digits <= (uint64_t)INT64_MAX + negative;
  number->integer = (int64_t)(negative ? -parts.digits : parts.digits);
  return isinf(real) ? NULL : end;
}

const char *text_scan_number_word(const char *text, text_number *number) {
  const char *end = text_scan_number(text, number);
  return end && text_ends_word(*end) ? end : NULL;
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The first byte is the lowest. */
static uint64_t load_eight(const char *text) {
  uint64_t bytes;
  memcpy(&bytes, text, sizeof bytes);
  return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? bytes : __builtin_bswap64(bytes);
}

static int count_zero_bytes(uint64_t bytes) {
  return bytes ? __builtin_ctzll(bytes) / 8 : 8;
}

/* Eight digits, each a byte from 0 to 9, as a number. */
static uint64_t join_digits(uint64_t bytes) {
  bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ffU;
  bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffffU;
  return (uint32_t)(bytes * 10000 + (bytes >> 32));
}

/* Appends a run of digits to *digits, with few branches on its length, which is hard to predict. */
static inline const char *scan_digits_by_eight(const char *text, uint64_t *digits) {
  static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
  do {
    uint64_t bytes = load_eight(text) ^ EACH_BYTE('0');
    uint64_t others = (bytes | (bytes + EACH_BYTE(6))) & EACH_BYTE(0xf0);
    if (others) {
      int count = count_zero_bytes(others);
      *digits = *digits * tens[count] + join_digits(bytes << (56 - 8 * count) << 8);
      return text + count;
    }
    *digits = *digits * 100000000 + join_digits(bytes);
    text += 8;
  } while (text_is_digit(*text));
  return text;
}

const char *text_scan_padded(const char *text, text_number *number) {
  text += count_zero_bytes(load_eight(text) ^ EACH_BYTE(' '));
  text = text_skip_spaces(text);
  uint64_t negative = *text == '-', digits = 0, bits;
  const char *first = text + negative, *point = scan_digits_by_eight(first, &digits);
  const char *end = *point == '.' ? scan_digits_by_eight(point + 1, &digits) : first;
  int64_t count = end - first - 1;
  if (count < 1 || count > EXACT_DIGITS || !digits || !text_ends_word(*end))
    return text_scan_number_word(text, number);
  double real = round_to_double(&(decimal){first, end, digits, count, point + 1 - end});
  memcpy(&bits, &real, sizeof bits);
  bits |= negative << 63;
  memcpy(&number->real, &bits, sizeof bits);
  number->is_integer = false;
  return end;
}

bool text_make_integer(text_number *number) {
  if (number->is_integer) return true;
  if (!(fabs(number->real) < 0x1p53) || number->real != floor(number->real)) return false;
  number->integer = (int64_t)number->real;
  return true;
}

bool text_is_huge_integer(const char *text) {
  text_number number;
  const char *end = text_scan_number(text, &number);
  return end && !number.is_integer && end == text + strspn(text, "+-0123456789");
}
