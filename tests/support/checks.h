/* cmocka, and assertions on statuses and messages. */
#pragma once

#include <inttypes.h>
#include <setjmp.h>
#include <shardeal/status.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof(__typeof__(*(array)))))

/* The `error` argument of the calls under test. */
extern shardeal_error failure;

/* Fails with a message, as printf would write it. The message is evaluated only then. */
#define require(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
_Noreturn __attribute__((format(printf, 3, 4))) void fail_at(const char *file, int line,
                                                             const char *format, ...);

#define assert_equal(actual, expected)                                                             \
  check_equal(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
void check_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected);

/* `failure` must hold each of the '&'-separated `words`. */
#define assert_status(status, expected, words)                                                     \
  check_status(__FILE__, __LINE__, status, expected, words)
#define assert_ok(status) assert_status(status, SHARDEAL_OK, "")
void check_status(const char *file, int line, shardeal_status status, shardeal_status expected,
                  const char *words);
