#include "base/hash.h"

#include <string.h>

uint64_t shd_hash_bytes(uint64_t hash, const void *bytes, size_t count) {
  const unsigned char *at = bytes;
  for (size_t done = 0; done < count; done += 8) {
    uint64_t word = 0;
    for (size_t i = 0; i < 8 && done + i < count; i++) word |= (uint64_t)at[done + i] << (8 * i);
    hash = shd_hash(hash, word);
  }
  return shd_hash(hash, count);
}

uint64_t shd_hash_text(uint64_t hash, const char *text) {
  return text ? shd_hash_bytes(hash, text, strlen(text)) : shd_hash(hash, UINT64_MAX);
}
