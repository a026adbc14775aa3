#include "checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

shardeal_error failure;

void fail_at(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s:%d: ", file, line);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  fail();
  abort();
}

void check_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected) {
  if (actual != expected)
    fail_at(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

void check_status(const char *file, int line, shardeal_status status, shardeal_status expected,
                  const char *words) {
  if (status != expected)
    fail_at(file, line, "the status is '%s', not '%s' (%s): %s", shardeal_status_name(status),
            shardeal_status_name(expected), words, status < 0 ? failure.message : "");
  while (*words) {
    size_t length = strcspn(words, "&");
    if (!memmem(failure.message, strlen(failure.message), words, length))
      fail_at(file, line, "'%.*s' is not in the message: %s", (int)length, words, failure.message);
    words += length + (words[length] == '&');
  }
}
