/* What a command is, and what it gets from the program's frame.
 *
 * The frame parses the arguments, starts MPI, runs the command on every rank, prints its error
 * once, and exits on every rank with 0, with 2 for SHARDEAL_ERROR_ARGUMENT, with 75 for
 * SHARDEAL_STOPPED, or with 1. */
#pragma once

#include "import/options.h"

#include <limits.h>
#include <shardeal/shardeal.h>

#define CLI_ANY_NUMBER INT_MAX

typedef import_option cli_option;
typedef struct cli_call cli_call;

/* What processes do that a launcher has started and MPI hasn't joined. */
typedef enum cli_among_workers {
  CLI_EACH_RUNS,
  CLI_EACH_SHARES, /* through the option as-rank */
  CLI_FIRST_WRITES /* and the others fail */
} cli_among_workers;

typedef struct cli_command {
  const char *name;
  const char *operands; /* "FILE..." */
  int fewest_operands, most_operands;
  const char *summary; /* a few words, in lower case, for the list of commands */
  /* Lines are wrapped, except those that start with a space. */
  const char *description;
  const char *examples;       /* one command a line; or NULL */
  const cli_option *options;  /* ends with {0}; or NULL */
  bool takes_sampler_options; /* all that shardeal_option_at lists */
  bool takes_timeout;         /* that one of them alone */
  unsigned takes_scopes;      /* or those with one of these */
  bool takes_format_options;  /* those of each format that pack reads */
  bool catches_signals;       /* see signals.h */
  cli_among_workers among_workers;
  /* What to ask of MPI_Init_thread. NULL stands for MPI_THREAD_MULTIPLE. */
  int (*thread_level)(const cli_call *call);
  /* Collective. The frame agrees on the result, so the last step may fail on one rank alone. */
  shardeal_status (*run)(const cli_call *call, shardeal_error *error);
} cli_command;

/* The operands and the command's options are the same on all ranks. */
struct cli_call {
  const cli_command *command;
  MPI_Comm comm;
  int rank, ranks;
  const char **operands; /* end with NULL */
  int operand_count;
  import_settings settings;  /* the uses of its own options, and of the formats' */
  shardeal_options *options; /* the sampler options; NULL for a command that takes none */
  import_settings typed;     /* the uses of those, before any table is read from its file */
  bool quiet;                /* no progress bars */
};

/* The program's commands, numbered from 0. NULL after the last. */
const cli_command *cli_command_at(int number);

/* An option's last value, or NULL if it was not given. */
const char *cli_value(const cli_call *call, const char *name);
/* The value of an option's use number `use`, from 0. NULL after the last. */
const char *cli_value_at(const cli_call *call, const char *name, int use);
bool cli_flag(const cli_call *call, const char *name);

/* Numbers. *value stays as it is if the option was not given. A bad one is bad usage. */
shardeal_status cli_integer(const cli_call *call, const char *name, int64_t least, int64_t most,
                            int64_t *value, shardeal_error *error);
shardeal_status cli_unsigned(const cli_call *call, const char *name, uint64_t *value,
                             shardeal_error *error);
shardeal_status cli_real(const cli_call *call, const char *name, double least, double most,
                         double *value, shardeal_error *error);

/* Sets *choice to the place of `word` in `names`, which ends with NULL. Another word is bad usage,
 * and the message calls it a `what`, such as "workload". */
shardeal_status cli_choose(const char *what, const char *word, const char *const *names,
                           int *choice, shardeal_error *error);

/* Collective. shardeal_reduce for doubles, among the call's ranks and with its time-out. */
shardeal_status cli_reduce(const cli_call *call, shardeal_status status, double *values,
                           int64_t count, shardeal_reduction reduction, shardeal_error *error);

/* Collective. As shardeal_agree, but a failure that all ranks share names no rank, and a time-out
 * is returned without waiting for anyone. */
shardeal_status cli_agree(const cli_call *call, shardeal_status status, shardeal_error *error);
