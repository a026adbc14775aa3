/* Failing with a message. */
#pragma once

#include <inttypes.h>
#include <shardeal/status.h>

#define SHD_TEXT_OF(macro) SHD_AS_TEXT(macro)
#define SHD_AS_TEXT(words) #words

/* The length of the "rank R: " that a message starts with, or 0. */
int shd_signature_length(const shardeal_error *error);

/* Puts "CONTEXT: " before the message of a failure, but after its rank. Passes any other status
 * through. */
__attribute__((format(printf, 3, 4))) shardeal_status
shd_in_context(shardeal_error *error, shardeal_status status, const char *format, ...);

/* Fails with "WHAT: " and the system's words for the errno value `code`. */
__attribute__((format(printf, 3, 4))) shardeal_status
shd_fail_errno(shardeal_error *error, int code, const char *format, ...);

/* The static analyzer can't see into other files, so it is told what this returns. */
#ifdef __clang_analyzer__
static inline shardeal_status shd_second(shardeal_status first, shardeal_status second) {
  (void)first;
  return second;
}
#define shardeal_fail(error, status, ...)                                                          \
  shd_second((shardeal_fail)(error, SHARDEAL_OK, __VA_ARGS__), status)
#endif

/* What a callback's result counts as. It can't claim the statuses that steer the library. */
static inline shardeal_status shd_callback_status(shardeal_status status) {
  return status > 0 || status == SHARDEAL_ERROR_TIMEOUT ? SHARDEAL_ERROR_CALLBACK : status;
}

/* A failure that is kept for later, or sent to other ranks. Zeroed, it is none. */
typedef struct shd_failure {
  shardeal_status status;
  shardeal_error error;
} shd_failure;

/* Returns the kept status, and gives its message if it is a failure. */
static inline shardeal_status shd_recall(const shd_failure *failure, shardeal_error *error) {
  return failure->status ? shardeal_fail(error, failure->status, "%s", failure->error.message)
                         : SHARDEAL_OK;
}
