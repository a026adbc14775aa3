/* A naive collate, written from the manual: it works out each element of a batch by itself. */
#pragma once

#include "synthetic.h"

/* Checks every array of a batch, byte for byte, against what these options make of its ids. Takes
 * the batch's word for its ids, its count of filler and its drawn columns. */
void check_batch(const synthetic *data, const shardeal_options *options,
                 const shardeal_batch *batch);

/* NULL where the batch has no such array. */
const shardeal_array *find_array(const shardeal_batch *batch, shardeal_role role, const char *name);

/* Same type, shape and bytes. */
void assert_same_array(const shardeal_array *actual, const shardeal_array *expected);

/* Same arrays, same bytes, same marks. */
void assert_same_arrays(const shardeal_batch *actual, const shardeal_batch *expected);

/* The stored values of a field in the order of their dense ids, 0 first. */
const number *dense_ids(const synthetic *data, int field, int64_t *count);

/* In an option such as "a=1,b", what follows "KEY=". "" for a bare key; NULL without the key. */
const char *option_entry(const shardeal_options *options, const char *option, const char *key);
