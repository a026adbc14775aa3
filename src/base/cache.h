/* A pass's entry in the cache. All of it is local, and nothing fails: what can't be written is not
 * kept, and what is damaged, or not the user's own, is not found.
 *
 * NAME.pass has a checksum, and then the result. While processes work on it, NAME.pieces has the
 * same for each piece. The key is part of every checksum. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct shd_entry {
  char path[PATH_MAX - 16]; /* without an ending; empty if there is no cache */
  uint64_t key;
} shd_entry;

/* `data` and `pass` only name it for the user. `identity` is that of the data's source. */
void shd_entry_name(shd_entry *entry, const char *data, const char *pass, uint64_t identity,
                    uint64_t key);

/* Returns the checksum, or 0 if there is no such result. `result` may be changed even then. */
uint64_t shd_entry_read(const shd_entry *entry, void *result, int64_t bytes);

/* Removes the pieces too. */
void shd_entry_write(const shd_entry *entry, void *result, int64_t bytes);

/* Removes all that is kept about a source. */
void shd_entries_remove(uint64_t identity);

/* Opens the file of the pieces, or gives -1, which the calls below accept. */
int shd_entry_open_pieces(const shd_entry *entry);

typedef struct shd_entry_piece {
  int64_t number;
  int64_t first, bytes; /* among the bytes of all pieces */
  void *result;
} shd_entry_piece;

/* False if another process has the piece. A claim dies with its process. */
bool shd_entry_claim(int file, int64_t number);
void shd_entry_release(int file, int64_t number);

bool shd_entry_read_piece(const shd_entry *entry, int file, shd_entry_piece piece);
bool shd_entry_write_piece(const shd_entry *entry, int file, shd_entry_piece piece);
