#include "import/text/words.h"

#include <string.h>

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xc2\xa0"

int text_count_words(const char *text) {
  int count = 0;
  for (text = text_skip_spaces(text); *text; text = text_next_word(text)) count++;
  return count;
}

int text_shown(const char *word) {
  ptrdiff_t length = text_skip_word(word) - word;
  return length < 40 ? (int)length : 40;
}

char *text_trim(char *text) {
  while (text_is_space(*text) || strncmp(text, NO_BREAK_SPACE, 2) == 0)
    text += text_is_space(*text) ? 1 : 2;
  char *end = text + strlen(text);
  while (end > text &&
         (text_is_space(end[-1]) || (end - text > 1 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0)))
    end -= text_is_space(end[-1]) ? 1 : 2;
  *end = '\0';
  return text;
}

static bool is_among(const char *text, const char *list,
                     int (*compare)(const char *, const char *, size_t)) {
  for (size_t length = strlen(text);; list++) {
    size_t size = strcspn(list, "|");
    if (size == length && compare(text, list, size) == 0) return true;
    list += size;
    if (!*list) return false;
  }
}

bool text_is_among(const char *text, const char *list) {
  return is_among(text, list, strncasecmp);
}

bool text_is_exactly_among(const char *text, const char *list) {
  return is_among(text, list, strncmp);
}

int text_compare_naturally(const char *a, const char *b) {
  int by_bytes = strcmp(a, b);
  for (const char *start = a; *a && *b;) {
    if (!strspn(a, DIGITS) || !strspn(b, DIGITS)) {
      if (*a != *b) break;
      a++, b++;
      continue;
    }
    bool is_negative = a - start >= 2 && strncmp(a - 2, "=-", 2) == 0;
    a += strspn(a, "0");
    b += strspn(b, "0");
    size_t digits = strspn(a, DIGITS), others = strspn(b, DIGITS);
    int order = digits == others ? strncmp(a, b, digits) : (digits > others) - (digits < others);
    if (order) return is_negative ? -order : order;
    a += digits, b += digits;
  }
  return *a == *b ? by_bytes : (unsigned char)*a - (unsigned char)*b;
}

size_t text_measure_character(const char *text, uint32_t *code) {
  static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
  uint32_t value = (unsigned char)*text;
  size_t size = value < 0x80 ? 1 : value < 0xe0 ? 2 : value < 0xf0 ? 3 : 4;
  if (size > 1) value -= 0xff00u >> size & 0xff; /* a byte that begins nothing wraps around */
  for (size_t i = 1; i < size; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    value = value << 6 | (text[i] & 0x3f);
  }
  *code = value;
  return value >= LEAST[size] && value <= 0x10ffff && value >> 11 != 0xd800 >> 11 ? size : 0;
}

bool text_is_utf8(const char *text) {
  for (size_t size; *text; text += size)
    if (!(size = text_measure_character(text, &(uint32_t){0}))) return false;
  return true;
}
