/* Every option's name, help, scopes, syntax and default, in one table. */
#pragma once

#include "base/settings.h"

#define SHD_OPTION_COUNT 79

/* A value's syntax, and the type of its member in shd_settings. */
typedef enum shd_syntax {
  SHD_SYNTAX_CHOICE,  /* int64_t: one of `words` */
  SHD_SYNTAX_COUNT,   /* int64_t: from `lowest` to `highest`, or words[0] for SHD_UNLIMITED */
  SHD_SYNTAX_SIZE,    /* int64_t */
  SHD_SYNTAX_SECONDS, /* double */
  SHD_SYNTAX_LENGTH,  /* double, above 0 */
  SHD_SYNTAX_SEED,    /* shd_seed; words[0] for a random one */
  SHD_SYNTAX_RANK_OF, /* shd_rank_of */
  SHD_SYNTAX_TEXT,    /* const char * */
  SHD_SYNTAX_LIST,    /* shd_list without values; `accepts` checks each name */
  SHD_SYNTAX_TABLES,  /* shd_tables, in this `form` */
  SHD_SYNTAX_PAIRS    /* shd_list; `accepts` checks each value, or NULL where there is none */
} shd_syntax;

typedef struct shd_option_rule {
  shardeal_option_info description;
  shd_syntax syntax;
  size_t member;        /* its offset in shd_settings */
  const char *fallback; /* the default's text */
  const char *words[4];
  int64_t lowest, highest;
  bool (*accepts)(const char *item);
  const char *expected; /* what `accepts` wants, for the message */
  const shd_table_form *form;
  bool is_own; /* may differ between ranks */
} shd_option_rule;

extern const shd_option_rule shd_option_rules[SHD_OPTION_COUNT];
