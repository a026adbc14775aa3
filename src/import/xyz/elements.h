#ifndef IMPORT_XYZ_ELEMENTS_H
#define IMPORT_XYZ_ELEMENTS_H

/* The atomic number that a word stands for, or -1. The word is a number, or a symbol in any case,
 * perhaps with a tag that starts with no letter, as in C12 or Fe3+. "X" is 0. */
int xyz_atomic_number(const char *word);

#endif
