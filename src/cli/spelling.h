/* Finding the name that a misspelt word stands for. */
#pragma once

typedef struct cli_guess {
  const char *word;
  const char *nearest; /* NULL while no name is near enough */
  int distance;
} cli_guess;

void cli_guess_consider(cli_guess *guess, const char *name);
