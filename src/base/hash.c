#include "base/hash.h"

#include <endian.h>
#include <string.h>

uint64_t shd_hash_bytes(uint64_t hash, const void *bytes, size_t count) {
  const unsigned char *at = bytes;
  for (size_t done = 0; done < count; done += 8) {
    uint64_t word = 0;
    if (count - done >= 8)
      memcpy(&word, at + done, 8);
    else
      memcpy(&word, at + done, count - done);
    hash = shd_hash(hash, le64toh(word));
  }
  return shd_hash(hash, count);
}

uint64_t shd_hash_text(uint64_t hash, const char *text) {
  return text ? shd_hash_bytes(hash, text, strlen(text)) : shd_hash(hash, UINT64_MAX);
}
