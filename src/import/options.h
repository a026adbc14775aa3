/* The options of the formats, and the values that the user gave them. */
#pragma once

#include <stdbool.h>

/* The commands' own options have this form too. */
typedef struct import_option {
  const char *name;  /* "label", for --label */
  const char *value; /* "COLUMN"; NULL for a flag */
  const char *help;
  bool repeats;   /* every use counts, not only the last */
  bool is_on;     /* a flag that holds by default, and that --NAME=off turns off */
  bool is_choice; /* `value` is "yes|no" or the like, and any other word is refused */
  char letter;    /* 'o', for -o; or 0 */
  bool required;  /* leaving it out is bad usage */
  bool own;       /* may differ between ranks */
} import_option;

/* One use of an option. */
typedef struct import_setting {
  const char *name;
  const char *value; /* "on" for a flag */
} import_setting;

/* In the order in which they were given. */
typedef struct import_settings {
  import_setting *items;
  int count;
} import_settings;

/* An option's last value, or NULL if it was not given. */
const char *import_value(import_settings settings, const char *name);

/* Whether that is this word, such as "off" for a flag. */
bool import_is(import_settings settings, const char *name, const char *word);

/* The value of an option's use number `use`, from 0. NULL after the last. */
const char *import_value_at(import_settings settings, const char *name, int use);
