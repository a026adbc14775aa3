/* What libFuzzer calls, and what its targets share. */
#pragma once

#include <shardeal/status.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds, const char *promise) {
  if (holds) return;
  fprintf(stderr, "broken: %s\n", promise);
  abort();
}

static inline void require_message(shardeal_status status, const shardeal_error *error) {
  require(status >= 0 || *error->message, "a failure has a message");
  for (const char *c = error->message; status < 0 && *c; c++)
    require((unsigned char)*c >= ' ', "a message is one line of plain text");
}

/* The caller frees it. */
static inline char *copy_as_text(const uint8_t *data, size_t size) {
  char *text = calloc(size + 1, 1);
  if (!text) abort();
  return memcpy(text, data, size);
}
