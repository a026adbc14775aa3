/* One type for the values of several files or parts. */
#ifndef SHD_WIDENING_H
#define SHD_WIDENING_H

#include <shardeal/type.h>

/* The narrowest type that holds the values of both, as far as there is one. */
shardeal_type shd_type_holding(shardeal_type a, shardeal_type b);

/* Converts values to such a type. A value that would change is an error. */
shardeal_status shd_widen_values(const void *values, shardeal_type from, void *wide,
                                 shardeal_type to, int64_t count, shardeal_error *error);

#endif
