/* Words and names in a line of text. */
#pragma once

#include "import/names.h"

static inline bool text_is_space(char c) {
  return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

static inline bool text_is_digit(char c) {
  return c >= '0' && c <= '9';
}

static inline bool text_ends_word(char c) {
  return !c || text_is_space(c);
}

static inline const char *text_skip_spaces(const char *text) {
  while (text_is_space(*text)) text++;
  return text;
}

static inline const char *text_skip_word(const char *text) {
  while (!text_ends_word(*text)) text++;
  return text;
}

/* The start of the word after the one at `word`, or the end of the text. */
static inline const char *text_next_word(const char *word) {
  return text_skip_spaces(text_skip_word(word));
}

int text_count_words(const char *text);

/* How much of a word a message shows, for "%.*s". */
int text_shown(const char *word);

/* Cuts spaces, no-break spaces too, from both ends. */
char *text_trim(char *text);

/* Whether the text is one of a list's entries, which '|' separates. Case counts only in the
 * second form. */
bool text_is_among(const char *text, const char *list);
bool text_is_exactly_among(const char *text, const char *list);

/* As strcmp, but runs of digits compare as numbers. In "charge=-1" one has a sign. Bytes settle a
 * tie, as between "7" and "007". */
int text_compare_naturally(const char *a, const char *b);

/* The bytes of the character that the text starts with, or 0 if they are not UTF-8. */
size_t text_measure_character(const char *text, uint32_t *code);
bool text_is_utf8(const char *text);
