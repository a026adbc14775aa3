/* The importers' numbers, against the C library's. */
#include "fuzz.h"
#include "import/text/number.h"
#include "import/text/words.h"

#include <errno.h>
#include <math.h>

static void compare_scanners(const char *text) {
  char *padded = calloc(strlen(text) + 1 + TEXT_PADDING, 1);
  if (!padded) abort();
  memcpy(padded, text, strlen(text) + 1);
  text_number plain = {0}, fast = {0};
  const char *end = text_scan_number_word(text_skip_spaces(padded), &plain);
  require(end == text_scan_padded(padded, &fast), "both scanners stop at the same place");
  require(!end || isnan(plain.real) ||
              (plain.real == fast.real && signbit(plain.real) == signbit(fast.real) &&
               plain.is_integer == fast.is_integer),
          "both scanners find the same number");
  free(padded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = copy_as_text(data, size), *expected_end;
  compare_scanners(text);
  text_number number = {0};
  const char *end = text_scan_number(text, &number);
  if (!text[strspn(text, "0123456789+-.eE")]) {
    double expected = strtod(text, &expected_end);
    bool valid = expected_end > text && !isinf(expected);
    require(end == (valid ? expected_end : NULL), "a number ends where strtod says");
    require(!end || (number.real == expected && signbit(number.real) == signbit(expected)),
            "a number rounds as strtod does");
    errno = 0;
    long long integer = strtoll(text, &expected_end, 10);
    require(!end || number.is_integer == (!errno && expected_end == end), "integers are known");
    require(!end || !number.is_integer || number.integer == integer, "an integer is exact");
  }
  free(text);
  return 0;
}
