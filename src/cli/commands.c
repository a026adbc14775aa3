#include "command.h"

extern const cli_command cli_generate, cli_pack, cli_inspect, cli_show, cli_statistics, cli_run,
    cli_plan, cli_cache;

/* In the order in which the help lists them. */
static const cli_command *const commands[] = {
    &cli_generate, &cli_pack, &cli_inspect, &cli_show, &cli_statistics,
    &cli_run,      &cli_plan, &cli_cache,   NULL,
};

const cli_command *cli_command_at(int number) {
  return commands[number];
}
