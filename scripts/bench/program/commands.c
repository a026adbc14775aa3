/* In place of the installed program's list: the benchmark, and the commands that its scripts call.
 */
#include "command.h"

extern const cli_command cli_generate, cli_pack, cli_inspect, cli_run, cli_plan, cli_bench;

static const cli_command *const commands[] = {
    &cli_generate, &cli_pack, &cli_inspect, &cli_run, &cli_plan, &cli_bench, NULL,
};

const cli_command *cli_command_at(int number) {
  return commands[number];
}
