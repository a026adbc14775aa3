#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Names come from users' files, and must not steer the terminal that shows the message. */
static void copy_as_plain_text(const char *text, char *plain) {
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    bool wide_control = at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F; /* U+0080 to U+009F */
    at += wide_control;
    *plain++ = (char)(wide_control || *at < ' ' || *at == 0x7F ? '?' : *at);
  }
  *plain = '\0';
}

#undef shardeal_fail

shardeal_status shardeal_fail(shardeal_error *error, shardeal_status status, const char *format,
                              ...) {
  if (!error) return status;
  char text[SHARDEAL_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  copy_as_plain_text(text, error->message);
  return status;
}

int shd_signature_length(const shardeal_error *error) {
  if (strncmp(error->message, "rank ", 5) != 0) return 0;
  size_t digits = strspn(error->message + 5, "0123456789");
  return digits > 0 && strncmp(error->message + 5 + digits, ": ", 2) == 0 ? (int)digits + 7 : 0;
}

shardeal_status shd_in_context(shardeal_error *error, shardeal_status status, const char *format,
                               ...) {
  if (!error || status >= SHARDEAL_OK) return status;
  char context[SHARDEAL_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  int signature = shd_signature_length(error);
  return shardeal_fail(error, status, "%.*s%s: %s", signature, error->message, context,
                       error->message + signature);
}

shardeal_status shd_fail_errno(shardeal_error *error, int code, const char *format, ...) {
  char what[SHARDEAL_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  return shardeal_fail(error, code == ENOMEM ? SHARDEAL_ERROR_MEMORY : SHARDEAL_ERROR_IO, "%s: %s",
                       what, strerror(code));
}

const char *shardeal_status_name(shardeal_status status) {
  switch (status) {
  case SHARDEAL_OK: return "success";
  case SHARDEAL_END: return "end of the run";
  case SHARDEAL_STOPPED: return "stopped on request";
  case SHARDEAL_NEED_SAMPLES: return "more samples needed";
  case SHARDEAL_ERROR_ARGUMENT: return "bad argument";
  case SHARDEAL_ERROR_MISMATCH: return "arguments differ between ranks";
  case SHARDEAL_ERROR_DATA: return "bad data";
  case SHARDEAL_ERROR_IO: return "input or output failed";
  case SHARDEAL_ERROR_MEMORY: return "not enough memory";
  case SHARDEAL_ERROR_MPI: return "MPI failed";
  case SHARDEAL_ERROR_STATE: return "bad saved state";
  case SHARDEAL_ERROR_CALLBACK: return "a callback failed";
  case SHARDEAL_ERROR_CLOSED: return "closed by another rank";
  case SHARDEAL_ERROR_TIMEOUT: return "timed out";
  }
  return "unknown status";
}

#define DOTTED(major, minor, patch) SHD_AS_TEXT(major) "." SHD_AS_TEXT(minor) "." SHD_AS_TEXT(patch)

const char *shardeal_version(void) {
  return DOTTED(SHARDEAL_VERSION_MAJOR, SHARDEAL_VERSION_MINOR, SHARDEAL_VERSION_PATCH);
}
