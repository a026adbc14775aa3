#include "import/xyz/elements.h"

#include "import/text/words.h"

enum { ELEMENTS = 119, SLOTS = 128 };

/* Two characters for each, by atomic number. */
static const char symbols[2 * SLOTS] =
    "X H HeLiBeB C N O F NeNaMgAlSiP S ClArK CaScTiV CrMnFeCoNiCu"
    "ZnGaGeAsSeBrKrRbSrY ZrNbMoTcRuRhPdAgCdInSnSbTeI XeCsBaLaCePr"
    "NdPmSmEuGdTbDyHoErTmYbLuHfTaW ReOsIrPtAuHgTlPbBiPoAtRnFrRaAc"
    "ThPaU NpPuAmCmBkCfEsFmMdNoLrRfDbSgBhHsMtDsRgCnNhFlMcLvTsOg";

static bool is_letter(char c) {
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

int xyz_atomic_number(const char *word) {
  if (text_is_digit(*word)) {
    int number = 0;
    for (; text_is_digit(*word) && number < ELEMENTS; word++) number = 10 * number + (*word - '0');
    return text_ends_word(*word) && number < ELEMENTS ? number : -1;
  }
  word += *word == '"';
  if (!is_letter(word[0]) || (is_letter(word[1]) && is_letter(word[2]))) return -1;
  char first = (char)(word[0] & ~0x20), second = (char)(is_letter(word[1]) ? word[1] | 0x20 : ' ');
  uint8_t found = 0; /* with no early exit, the loop is a few vector instructions */
  for (uint8_t number = 0; number < (uint8_t)SLOTS; number++)
    found |= (uint8_t)(-((symbols[2 * number] == first) & (symbols[2 * number + 1] == second)) &
                       (number + 1));
  return found - 1;
}
