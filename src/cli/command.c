#include "command.h"

#include "import/names.h"
#include "spelling.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *cli_value_at(const cli_call *call, const char *name, int use) {
  return import_value_at(call->settings, name, use);
}

const char *cli_value(const cli_call *call, const char *name) {
  return import_value(call->settings, name);
}

bool cli_flag(const cli_call *call, const char *name) {
  return cli_value(call, name) != NULL;
}

shardeal_status cli_integer(const cli_call *call, const char *name, int64_t least, int64_t most,
                            int64_t *value, shardeal_error *error) {
  const char *text = cli_value(call, name);
  if (!text) return SHARDEAL_OK;
  char *end;
  errno = 0;
  long long number = strtoll(text, &end, 10);
  if (errno || end == text || *end || number < least || number > most)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "--%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                         name, least, most, text);
  *value = number;
  return SHARDEAL_OK;
}

shardeal_status cli_unsigned(const cli_call *call, const char *name, uint64_t *value,
                             shardeal_error *error) {
  const char *text = cli_value(call, name);
  if (!text) return SHARDEAL_OK;
  char *end;
  errno = 0;
  unsigned long long number = strtoull(text, &end, 10);
  if (errno || !isdigit((unsigned char)*text) || *end)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "--%s needs a whole number from 0 to 2^64 - 1, not '%s'", name, text);
  *value = number;
  return SHARDEAL_OK;
}

shardeal_status cli_real(const cli_call *call, const char *name, double least, double most,
                         double *value, shardeal_error *error) {
  const char *text = cli_value(call, name);
  if (!text) return SHARDEAL_OK;
  char *end;
  double number = strtod(text, &end);
  if (end == text || *end || !(number >= least && number <= most))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "--%s needs a number from %g to %g, not '%s'", name, least, most, text);
  *value = number;
  return SHARDEAL_OK;
}

shardeal_status cli_choose(const char *what, const char *word, const char *const *names,
                           int *choice, shardeal_error *error) {
  cli_guess guess = {.word = word};
  name_listing all = {0};
  for (*choice = 0; names[*choice]; ++*choice) {
    if (strcmp(word, names[*choice]) == 0) return SHARDEAL_OK;
    cli_guess_consider(&guess, names[*choice]);
    name_list(&all, "%s", names[*choice]);
  }
  *choice = 0;
  if (guess.nearest)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown %s '%s'; did you mean '%s'?",
                         what, word, guess.nearest);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown %s '%s'; choose from %s", what,
                       word, all.text);
}

shardeal_status cli_reduce(const cli_call *call, shardeal_status status, double *values,
                           int64_t count, shardeal_reduction reduction, shardeal_error *error) {
  return shardeal_reduce(call->comm, status, values, SHARDEAL_FLOAT64, count, reduction,
                         call->options, error);
}

shardeal_status cli_agree(const cli_call *call, shardeal_status status, shardeal_error *error) {
  if (call->ranks == 1 || status == SHARDEAL_ERROR_TIMEOUT) return status;
  shardeal_error own = {""};
  if (status < 0) own = *error;
  shardeal_status agreed = shardeal_agree(call->comm, status, call->options, error);
  if (agreed >= 0 || agreed == SHARDEAL_ERROR_TIMEOUT) return agreed;

  const char *cause = strstr(error->message, ": "); /* after "rank R" */
  double shared = status == agreed && cause && strcmp(cause + 2, own.message) == 0;
  status = cli_reduce(call, SHARDEAL_OK, &shared, 1, SHARDEAL_MIN, error);
  if (status) return status;
  if (shared > 0) *error = own;
  return agreed;
}
