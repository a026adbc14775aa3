/* Reading runs of rows from one file, in native byte order. Messages start with the path. */
#pragma once

#include "cluster/team.h"
#include "hdf5/place.h"
#include "hdf5/virtual.h"

#include <shardeal/foreign.h>

typedef struct shd_reader shd_reader;

/* `schema` is the file's catalog, and must outlive the reader; fields and levels go by its numbers.
 * Without a team this is local, and uses HDF5's POSIX driver. With one it is collective and agreed,
 * as is closing, and uses the MPI-IO driver if that is safe for the path on every rank. */
shardeal_status shd_reader_open(const char *path, const shardeal_schema *schema, shd_team *team,
                                shd_reader **reader, shardeal_error *error);
void shd_reader_close(shd_reader *reader);

/* Local, before any read. Rows then come decoded, in the schema's types. */
void shd_reader_decode(shd_reader *reader, bool fills_unwritten);

/* Of the file, until the reader is closed. */
int shd_reader_descriptor(const shd_reader *reader);

/* Local. A hash of a file's size and of a few stretches, which tells most versions apart. */
shardeal_status shd_file_version(int descriptor, uint64_t *hash, shardeal_error *error);

/* Local. `number` counts the fields, and then the levels for their offsets. An array that can't be
 * opened has no places, and reading it fails. */
shardeal_status shd_reader_visit_places(shd_reader *reader, int number, shd_place_visitor visitor,
                                        shardeal_error *error);

/* Local. `number` is as above. `decoding` is set only if it would change a value. */
shd_place shd_reader_place(shd_reader *reader, int number, shardeal_decoding *decoding);

/* Local. The rows that are inflated together to read one of them; 0 if a field isn't compressed. */
int64_t shd_reader_inflated_rows(shd_reader *reader, int field);

/* Local. Reads `count` entries of a level's offsets, unchecked. An entry past INT64_MAX reads as
 * INT64_MAX. */
shardeal_status shd_reader_offsets(shd_reader *reader, int level, int64_t first, int64_t count,
                                   int64_t *offsets, shardeal_error *error);

/* Reads `count` rows of a field. With a team it is collective: all ranks name the same field, and
 * one that needs nothing, or that has failed, passes a count of 0 (and may pass NULL). The result
 * is this rank's own: the caller agrees on it. Any size works, also past 2 GiB. */
shardeal_status shd_reader_rows(shd_reader *reader, int field, int64_t first, int64_t count,
                                void *rows, shardeal_error *error);

/* The same, but local also with a team. */
shardeal_status shd_reader_rows_alone(shd_reader *reader, int field, int64_t first, int64_t count,
                                      void *rows, shardeal_error *error);

/* Local. Tells the system that these rows will be read soon, where their place in the file is
 * known. It doesn't wait, and can't fail. */
void shd_reader_announce(shd_reader *reader, int field, int64_t first, int64_t count);
