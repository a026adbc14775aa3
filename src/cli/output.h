/* What the program prints: results to stdout and messages to stderr, from rank 0 alone. */
#pragma once

#include "command.h"

#include <jansson.h>

/* Short text, returned by value: printf("%s", cli_bytes(n).text). */
typedef struct cli_text {
  char text[SHARDEAL_MESSAGE_SIZE];
} cli_text;

/* Appends as much as there is room for. */
__attribute__((format(printf, 2, 3))) void cli_add(cli_text *to, const char *format, ...);

/* A name or path that can't steer a terminal: '?' stands for control characters and bad UTF-8. */
cli_text cli_plain(const char *text);
cli_text cli_count(int64_t count);     /* "130,000" */
cli_text cli_rounded(double count);    /* "4.21 M" */
cli_text cli_bytes(double bytes);      /* "1.50 GiB" */
cli_text cli_duration(double seconds); /* "12.0 ms", "3.20 s", "1:05:00" */

/* Results. Pass names from users' files through cli_plain. */
__attribute__((format(printf, 2, 3))) void cli_print(const cli_call *call, const char *format, ...);

/* One line on stderr, as plain text, after "shardeal: ". */
__attribute__((format(printf, 2, 3))) void cli_say(const cli_call *call, const char *format, ...);

/* A JSON string of any bytes: '?' stands for bad UTF-8. */
json_t *cli_json_string(const char *text);
/* Prints a value as one line of ASCII, and takes its reference. NULL is a failure to make it. */
shardeal_status cli_print_json(const cli_call *call, json_t *value, shardeal_error *error);

/* Fails with SHARDEAL_ERROR_IO and the message "can't ACTION 'PATH': " followed by errno's text. */
shardeal_status cli_fail_io(shardeal_error *error, const char *action, const char *path);

static inline bool cli_shows_progress(const cli_call *call) {
  return call->rank == 0 && !call->quiet;
}

/* Flushes stdout. If its reader has gone, as `head` does, this fails with an empty message. */
shardeal_status cli_finish_output(shardeal_error *error);
