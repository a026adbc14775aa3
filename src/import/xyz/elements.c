#include "import/xyz/elements.h"

#include "import/text/words.h"

static const char symbols[][3] = {
    "X",  "H",  "He", "Li", "Be", "B",  "C",  "N",  "O",  "F",  "Ne", "Na", "Mg", "Al", "Si",
    "P",  "S",  "Cl", "Ar", "K",  "Ca", "Sc", "Ti", "V",  "Cr", "Mn", "Fe", "Co", "Ni", "Cu",
    "Zn", "Ga", "Ge", "As", "Se", "Br", "Kr", "Rb", "Sr", "Y",  "Zr", "Nb", "Mo", "Tc", "Ru",
    "Rh", "Pd", "Ag", "Cd", "In", "Sn", "Sb", "Te", "I",  "Xe", "Cs", "Ba", "La", "Ce", "Pr",
    "Nd", "Pm", "Sm", "Eu", "Gd", "Tb", "Dy", "Ho", "Er", "Tm", "Yb", "Lu", "Hf", "Ta", "W",
    "Re", "Os", "Ir", "Pt", "Au", "Hg", "Tl", "Pb", "Bi", "Po", "At", "Rn", "Fr", "Ra", "Ac",
    "Th", "Pa", "U",  "Np", "Pu", "Am", "Cm", "Bk", "Cf", "Es", "Fm", "Md", "No", "Lr", "Rf",
    "Db", "Sg", "Bh", "Hs", "Mt", "Ds", "Rg", "Cn", "Nh", "Fl", "Mc", "Lv", "Ts", "Og"};

enum { ELEMENTS = sizeof symbols / sizeof *symbols };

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
  int first = word[0] & ~0x20, second = is_letter(word[1]) ? word[1] | 0x20 : 0;
  for (int number = 0; number < ELEMENTS; number++)
    if (symbols[number][0] == first && symbols[number][1] == second) return number;
  return -1;
}
