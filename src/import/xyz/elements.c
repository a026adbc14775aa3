#include "import/xyz/elements.h"

#include "import/text/number.h"
#include "import/text/words.h"

#include <shardeal/meaning.h>
#include <string.h>

/* The letters of the names that the PDB and force fields give to a protein's atoms, and to water's.
 */
#define PROTEIN_NAMES                                                                              \
  "CA|CB|CG|CD|CE|CZ|CH|HA|HB|HG|HD|HE|HZ|HH|HN|HO|HT|HW|ND|NE|NH|NZ|"                             \
  "OG|OD|OE|OH|OC|OT|OW|OXT|SG|SD"

enum { SLOTS = sizeof shardeal_element_symbols / 2 };

static bool is_letter(char c) {
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

int xyz_atomic_number(const char *word) {
  if (text_is_digit(*word)) {
    int number = 0;
    for (; text_is_digit(*word) && number < SHARDEAL_ELEMENT_COUNT; word++)
      number = 10 * number + (*word - '0');
    return text_ends_word(*word) && number < SHARDEAL_ELEMENT_COUNT ? number : -1;
  }
  word += *word == '"';
  if (!is_letter(word[0]) || (is_letter(word[1]) && is_letter(word[2]))) return -1;
  char first = (char)(word[0] & ~0x20), second = (char)(is_letter(word[1]) ? word[1] | 0x20 : ' ');
  const char *symbols = shardeal_element_symbols;
  uint8_t found = 0; /* with no early exit, the loop is a few vector instructions */
  for (uint8_t number = 0; number < (uint8_t)SLOTS; number++)
    found |= (uint8_t)(-((symbols[2 * number] == first) & (symbols[2 * number + 1] == second)) &
                       (number + 1));
  return found - 1;
}

shardeal_status xyz_labels_open(xyz_labels *labels, import_settings settings,
                                shardeal_error *error) {
  labels->naming = import_is(settings, "atom-names", "protein") ? XYZ_PROTEIN
                   : import_value(settings, "atom-names")       ? XYZ_SYMBOLS
                                                                : XYZ_UNSAID;
  for (const char *type = import_value(settings, "types"); type;) {
    int z = is_letter(*type) ? xyz_atomic_number(type) : -1;
    if (z < 0 || labels->type_count == XYZ_MAX_TYPES)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                           "--types takes up to %d symbols, such as Si,O, not '%s'", XYZ_MAX_TYPES,
                           import_value(settings, "types"));
    labels->types[labels->type_count++] = (uint8_t)z;
    type = strchr(type, ',');
    if (type) type = text_skip_spaces(type + 1);
  }
  return SHARDEAL_OK;
}

/* A charge, as in CA2+, marks an ion. */
static bool is_protein_name(const char *word) {
  if (word[0] < 'A' || word[1] < 'A' || word[1] > 'Z') return false;
  char letters[5] = "";
  for (size_t i = 0; i + 1 < sizeof letters && is_letter(word[i]); i++) letters[i] = word[i];
  return text_is_exactly_among(letters, PROTEIN_NAMES) && text_skip_word(word)[-1] != '+';
}

static shardeal_status read_type(const xyz_labels *labels, const char *word,
                                 const text_input *input, int64_t *z, shardeal_error *error) {
  text_number type;
  if (!text_scan_number_word(word, &type) || !type.is_integer || type.integer < 1 ||
      type.integer > labels->type_count)
    return text_fail(input, error,
                     "the atom type '%.*s' has no element; give those of the types 1, 2 and so on, "
                     "as in --types Si,O",
                     text_shown(word), word);
  *z = labels->types[type.integer - 1];
  return SHARDEAL_OK;
}

shardeal_status xyz_labels_read(const xyz_labels *labels, const char *word, bool has_types,
                                const text_input *input, int64_t *z, shardeal_error *error) {
  if (text_is_digit(*word) && (has_types || labels->type_count))
    return read_type(labels, word, input, z, error);
  const char *name = word + (*word == '"');
  bool is_name = labels->naming != XYZ_SYMBOLS && is_protein_name(name);
  *z = xyz_atomic_number(is_name ? (char[]){*name, '\0'} : word);
  if (!is_name || labels->naming == XYZ_PROTEIN) return SHARDEAL_OK;
  return text_fail(input, error,
                   "'%.*s' could name an atom of %c in a protein; give --atom-names protein, or "
                   "--atom-names elements if the labels are symbols in capitals",
                   text_shown(word), word, *name);
}
