/* Prints the first way in which the compiler's arithmetic departs from IEEE 754. */
#include <math.h>
#include <stdio.h>

static volatile double inputs[] = {1 + 0x1p-30, 0x1p60, 0x1p-1022, 3, 0};

static const char *find_departure(void) {
  double near_one = inputs[0], large = inputs[1], tiny = inputs[2], three = inputs[3];
  volatile double half_of_tiny = tiny / 2, product = near_one * inputs[0];
  if (!isnan(inputs[4] / inputs[4])) return "assumes that there is no NaN";
  if ((near_one + large) - large != 0) return "reorders sums, or keeps extra digits";
  if (near_one * near_one - product != 0) return "fuses products with sums";
  if (three / 10 != 0.3) return "multiplies in place of dividing";
  if (half_of_tiny == 0) return "flushes tiny numbers to zero";
  return NULL;
}

int main(void) {
  const char *departure = find_departure();
  if (departure) printf("inexact: %s\n", departure);
  return 0;
}
