/* Finding the name that a misspelt word stands for. */
#ifndef CLI_SPELLING_H
#define CLI_SPELLING_H

typedef struct cli_guess {
  const char *word;
  const char *nearest; /* NULL while no name is near enough */
  int distance;
} cli_guess;

void cli_guess_consider(cli_guess *guess, const char *name);

#endif
