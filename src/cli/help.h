/* The help texts and the man page. Both come from the commands' tables, by the same code. */
#pragma once

#include "command.h"

/* A command's help, or with NULL the program's. */
void cli_print_help(const cli_command *command);

/* The man page, in roff. */
void cli_print_manual(void);

/* The program's version, and then the MPI and the HDF5 that it runs with, a line each. */
void cli_print_version(void);
