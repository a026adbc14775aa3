#include "output.h"

#include "import/text/words.h"
#include "launch/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void cli_add(cli_text *to, const char *format, ...) {
  size_t used = strlen(to->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(to->text + used, sizeof to->text - used, format, arguments);
  va_end(arguments);
}

/* Control characters, and those that turn the direction of the text after them. */
static bool is_control(uint32_t code) {
  return code < ' ' || (code >= 0x7F && code <= 0x9F) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

static cli_text clean(const char *text, bool keep_controls) {
  cli_text result;
  size_t used = 0;
  while (*text && used + 4 < sizeof result.text) {
    uint32_t code;
    size_t length = text_measure_character(text, &code);
    if (length && (keep_controls || !is_control(code))) {
      memcpy(result.text + used, text, length);
      used += length;
    } else {
      result.text[used++] = '?';
    }
    text += length ? length : 1;
  }
  result.text[used] = '\0';
  return result;
}

cli_text cli_plain(const char *text) {
  return clean(text, false);
}

cli_text cli_count(int64_t count) {
  char digits[24];
  int length = snprintf(digits, sizeof digits, "%" PRId64, count);
  cli_text result = {""};
  for (int i = 0; i < length; i++)
    cli_add(&result, "%s%c", i > (count < 0) && (length - i) % 3 == 0 ? "," : "", digits[i]);
  return result;
}

/* About three digits, in the largest unit that leaves at least 1. `units` ends with NULL. */
static cli_text in_units(double value, double factor, const char *const *units) {
  int unit = 0;
  for (; value >= factor && units[unit + 1]; unit++) value /= factor;
  int decimals = unit == 0 ? 0 : (value < 99.95) + (value < 9.995);
  cli_text result;
  snprintf(result.text, sizeof result.text, "%.*f%s", decimals, value, units[unit]);
  return result;
}

cli_text cli_rounded(double count) {
  return in_units(count, 1000, (const char *const[]){"", " k", " M", " G", NULL});
}

cli_text cli_bytes(double bytes) {
  return in_units(bytes, 1024, (const char *const[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
}

cli_text cli_duration(double seconds) {
  if (seconds < 100)
    return in_units(seconds * 1e9, 1000, (const char *const[]){" ns", " us", " ms", " s", NULL});
  int64_t whole = seconds < 1e15 ? (int64_t)seconds : INT64_MAX;
  cli_text result;
  snprintf(result.text, sizeof result.text, "%" PRId64 ":%02d:%02d", whole / 3600,
           (int)(whole / 60 % 60), (int)(whole % 60));
  return result;
}

void cli_print(const cli_call *call, const char *format, ...) {
  if (call->rank != 0) return;
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
}

void cli_say(const cli_call *call, const char *format, ...) {
  if (call->rank != 0) return;
  cli_text line;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line.text, sizeof line.text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "%sshardeal: %s\n", shl_clear_line(), cli_plain(line.text).text);
}

json_t *cli_json_string(const char *text) {
  json_t *string = json_string(text);
  return string ? string : json_string(clean(text, true).text);
}

shardeal_status cli_print_json(const cli_call *call, json_t *value, shardeal_error *error) {
  if (!value) return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the JSON output");
  if (call->rank == 0) { /* cli_finish_output reports a failure to write */
    json_dumpf(value, stdout, JSON_ENSURE_ASCII | JSON_PRESERVE_ORDER);
    putchar('\n');
  }
  json_decref(value);
  return SHARDEAL_OK;
}

shardeal_status cli_fail_io(shardeal_error *error, const char *action, const char *path) {
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "can't %s '%s': %s", action, path,
                       strerror(errno));
}

shardeal_status cli_finish_output(shardeal_error *error) {
  errno = EIO; /* stands for the cause of an earlier failure, which stdio doesn't keep */
  if (fflush(stdout) == 0 && !ferror(stdout)) return SHARDEAL_OK;
  int cause = errno;
  struct pollfd end = {.fd = STDOUT_FILENO};
  if (cause == EPIPE || (poll(&end, 1, 0) == 1 && (end.revents & (POLLERR | POLLHUP))))
    return shardeal_fail(error, SHARDEAL_ERROR_IO, "%s", "");
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "can't write to stdout: %s", strerror(cause));
}
