#include "spelling.h"

#include <stdbool.h>
#include <string.h>

#define LONGEST_WORD 40

static int least(int a, int b) {
  return a < b ? a : b;
}

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
  int cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
  for (int i = 0; i <= a_length; i++) cost[i][0] = i;
  for (int j = 0; j <= b_length; j++) cost[0][j] = j;
  for (int i = 1; i <= a_length; i++)
    for (int j = 1; j <= b_length; j++) {
      cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                         cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  return cost[a_length][b_length];
}

void cli_guess_consider(cli_guess *guess, const char *name) {
  size_t typed = strlen(guess->word), length = strlen(name);
  if (typed > LONGEST_WORD || length > LONGEST_WORD) return;
  int distance = edit_distance(guess->word, (int)typed, name, (int)length);
  bool abbreviates = typed >= 3 && strncmp(guess->word, name, typed) == 0;
  if (abbreviates) distance = least(distance, 2);
  bool is_near = abbreviates || distance <= (typed < 6 ? 1 : 2);
  if (is_near && (!guess->nearest || distance < guess->distance)) {
    guess->nearest = name;
    guess->distance = distance;
  }
}
