/* The argument parser. It works from the commands' tables, and needs no MPI. */
#pragma once

#include "command.h"

typedef enum cli_request { CLI_RUN, CLI_HELP, CLI_VERSION, CLI_MANUAL } cli_request;

/* The options that every command takes. Ends with {0}. */
extern const cli_option cli_common_options[];
/* That of every command which takes the formats' options. */
extern const cli_option cli_from_option;

/* Fills in a call that starts out empty. Free it with cli_call_free, also after a failure. */
shardeal_status cli_parse(int argc, char **argv, cli_call *call, cli_request *request,
                          shardeal_error *error);
void cli_call_free(cli_call *call);

/* Collective. Fails if the ranks were asked for different things. The sampler options are left to
 * the library, which knows those that may differ. */
shardeal_status cli_match_arguments(const cli_call *call, cli_request request,
                                    shardeal_error *error);

/* Whether a command takes one of the library's options. */
bool cli_takes(const cli_command *command, const shardeal_option_info *option);
