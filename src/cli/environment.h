/* The environment variables that the library, the program and the Python package read. */
#pragma once

typedef struct cli_variable {
  const char *names, *meaning;
} cli_variable;

/* For the manual. The last has no names. */
extern const cli_variable cli_variables[];
