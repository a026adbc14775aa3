#include "command.h"

/* In the order in which the help lists them. */
static const cli_command *const commands[] = {
    NULL,
};

const cli_command *cli_command_at(int number) {
  return commands[number];
}
