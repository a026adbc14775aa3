/* Reading attributes of other people's files. */
#pragma once

#include "hdf5/calls.h"

/* Sets *text to a copy of a string attribute, of fixed or variable length, or to NULL if there is
 * none. Anything but one string is SHARDEAL_ERROR_DATA. */
shardeal_status shd_attribute_text(hid_t object, const char *name, char **text,
                                   shardeal_error *error);

/* The same, but anything else counts as none: another program's attribute needn't be a string,
 * whatever its name. */
shardeal_status shd_attribute_text_if_any(hid_t object, const char *name, char **text,
                                          shardeal_error *error);

/* Leaves *value alone if there is no such attribute. Anything but one number is
 * SHARDEAL_ERROR_DATA. */
shardeal_status shd_attribute_number(hid_t object, const char *name, double *value,
                                     shardeal_error *error);

/* An attribute that may hold any count of numbers. The caller sets the first two members. */
typedef struct shd_numbers {
  double *values; /* left alone if there are more than `most` */
  int most;
  bool exists;
  int64_t count; /* 0 for anything but numbers */
  bool is_float;
  bool is_wide; /* float32 doesn't hold every value of its type */
} shd_numbers;

shardeal_status shd_attribute_numbers(hid_t object, const char *name, shd_numbers *numbers,
                                      shardeal_error *error);
