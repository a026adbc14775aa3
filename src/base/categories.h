/* The names of a field's codes. A list never changes, and copies of the field share it. */
#pragma once

#include "base/schema.h"

void shd_categories_retain(const shardeal_field *field);
void shd_categories_release(shardeal_field *field);

/* Copies a list in place of the field's. */
shardeal_status shd_categories_set(shardeal_field *field, const char *const *names, int64_t count,
                                   shardeal_error *error);

/* The names lie one after the other from categories[0] on, each with its '\0'. */
int64_t shd_categories_bytes(const shardeal_field *field);

/* Whether `all` has the other field's names, at the same codes. */
bool shd_categories_cover(const shardeal_field *all, const shardeal_field *field);

/* Adds the other field's names. Lists that are both sorted give a sorted one, as packing their
 * sources together would. Otherwise new names come last. */
shardeal_status shd_categories_merge(shardeal_field *all, const shardeal_field *field,
                                     shardeal_error *error);

/* Sets codes[c] to the code that `all` has for the field's code c, or to -1. */
shardeal_status shd_categories_recode(const shardeal_field *all, const shardeal_field *field,
                                      int64_t *codes, shardeal_error *error);
