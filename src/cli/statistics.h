/* `statistics` gathers what it finds as JSON. It prints that either as it is or for people, and the
 * commands that sample take tables from it. */
#pragma once

#include "output.h"

void cli_statistics_print(const cli_call *call, json_t *report);

/* As shardeal_options_set. But where references, normalize or lookup name a file of statistics in
 * place of a table, they get the table from it. */
shardeal_status cli_set_option_with_tables(shardeal_options *options, const char *name,
                                           const char *value, shardeal_error *error);

/* Once all options are set. Refuses a file's mean for a field from which references are taken. */
shardeal_status cli_check_tables(const cli_call *call, shardeal_error *error);
