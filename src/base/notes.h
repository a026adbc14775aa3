/* Things that the user should know. The library never prints, so it collects them. */
#pragma once

#include <stddef.h>

#define SHD_MAX_NOTES 32
#define SHD_NOTE_SIZE 1536

/* Starts out zeroed. It holds no pointers, so it can be broadcast. */
typedef struct shd_notes {
  _Atomic int count; /* one thread adds while others read */
  char text[SHD_MAX_NOTES][SHD_NOTE_SIZE];
} shd_notes;

/* Adds a note, unless it is there. The last slot is kept for saying that there were more. */
__attribute__((format(printf, 2, 3))) void shd_note(shd_notes *notes, const char *format, ...);

/* NULL for a number out of range. */
static inline const char *shd_note_at(const shd_notes *notes, int number) {
  return number >= 0 && number < notes->count ? notes->text[number] : NULL;
}
