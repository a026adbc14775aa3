#include "import/names.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

plain_name name_plain(const char *name) {
  plain_name plain = {"_"};
  if (strcmp(name, ".") == 0) return plain;
  size_t length = strnlen(name, sizeof plain.text - 1);
  while (length > 0 && (name[length] & 0xC0) == 0x80) length--; /* to a character's start */
  memcpy(plain.text, name, length);
  for (char *c = plain.text; *c; c++)
    if ((unsigned char)*c < ' ' || strchr("/,=\x7f", *c)) *c = '_';
  return plain;
}

void name_list(name_listing *listing, const char *format, ...) {
  enum { ENTRY = 120, TAIL = 40 };
  char *end = listing->text + listing->length;
  size_t room = sizeof listing->text - listing->length;
  listing->count++;
  if (room < ENTRY + TAIL) {
    snprintf(end, room, " and %" PRId64 " more", listing->count - listing->shown);
    return;
  }
  char entry[ENTRY];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(entry, sizeof entry, format, arguments);
  va_end(arguments);
  listing->length += (size_t)snprintf(end, room, "%s%s", listing->shown++ ? ", " : "", entry);
}
