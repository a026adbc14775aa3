#include "arguments.h"

#include "import/buffer.h"
#include "import/formats/table.h"
#include "spelling.h"
#include "statistics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BAD SHARDEAL_ERROR_ARGUMENT
#define LONGEST_NAME 127

const cli_option cli_common_options[] = {
    {.name = "quiet", .letter = 'q', .help = "show no progress", .own = true},
    {.name = "help", .letter = 'h', .help = "show the command's help", .own = true},
    {0},
};

const cli_option cli_from_option = {"from", "FORMAT",
                                    .help = "the inputs' format; by default it is detected"};

bool cli_takes(const cli_command *command, const shardeal_option_info *option) {
  return command->takes_sampler_options || (command->takes_scopes & option->scopes) ||
         (command->takes_timeout && strcmp(option->name, "timeout") == 0);
}

/* A command's own options, its formats', and the common ones, from 0. NULL after the last. */
static const cli_option *option_at(const cli_command *command, int number) {
  const cli_option *option;
  for (option = command->options; option && option->name; option++)
    if (number-- == 0) return option;
  if (command->takes_format_options && number-- == 0) return &cli_from_option;
  for (int f = 0; command->takes_format_options && import_formats[f]; f++)
    for (option = import_formats[f]->options; option->name; option++)
      if (number-- == 0) return option;
  return cli_common_options[number].name ? &cli_common_options[number] : NULL;
}

/* `value` is what is attached, as in --seed=1 and -oFILE; or NULL to take the next argument. */
static shardeal_status set_option(import_settings *uses, const cli_option *option,
                                  const char *value, char ***rest, shardeal_error *error) {
  const char *name = option->name, *syntax = option->value;
  /* A later value replaces an earlier one. For a list the user more likely meant both. */
  if (syntax && strchr(syntax, ',') && !option->repeats && import_value(*uses, name))
    return shardeal_fail(error, BAD, "--%s is given twice; give one list, separated by commas",
                         name);
  if (syntax && !value && **rest && strncmp(**rest, "--", 2) != 0) value = *(*rest)++;
  if (syntax && (!value || !*value))
    return shardeal_fail(error, BAD, "--%s needs a value: --%s %s", name, name, syntax);
  uses->items[uses->count++] = (import_setting){name, value ? value : "on"};
  return SHARDEAL_OK;
}

static shardeal_status parse_option(cli_call *call, const char *argument, char ***rest,
                                    shardeal_error *error) {
  bool is_long = argument[1] == '-';
  int length = (int)strcspn(argument, "=");
  const char *end = argument + (is_long ? length : 2), *value = *end ? end + (*end == '=') : NULL;
  char name[LONGEST_NAME + 1];
  snprintf(name, sizeof name, "%.*s", is_long ? length - 2 : LONGEST_NAME, argument + 1 + is_long);

  cli_guess guess = {.word = name};
  const cli_option *own;
  for (int i = 0; (own = option_at(call->command, i)); i++) {
    cli_guess_consider(&guess, own->name);
    if (is_long ? strcmp(name, own->name) == 0 : *name == own->letter) break;
  }
  const shardeal_option_info *info;
  for (int i = 0; (info = shardeal_option_at(i)); i++) {
    if (!cli_takes(call->command, info)) continue;
    cli_guess_consider(&guess, info->name);
    if (is_long && strcmp(name, info->name) == 0) break;
  }
  bool lacks_a_dash = !is_long && guess.nearest && guess.distance == 0;
  if (own && !info && !lacks_a_dash) {
    if (!own->value && value && !(own->is_on && strcmp(value, "off") == 0))
      return shardeal_fail(error, BAD, "--%s takes no value", own->name);
    return set_option(&call->settings, own, value, rest, error);
  }
  if (info) {
    shardeal_status status = set_option(
        &call->typed, &(cli_option){info->name, .value = info->value}, value, rest, error);
    return status ? status
                  : cli_set_option_with_tables(call->options, name, import_value(call->typed, name),
                                               error);
  }
  if (guess.nearest)
    return shardeal_fail(error, BAD, "unknown option %.*s; did you mean --%s?", length, argument,
                         guess.nearest);
  return shardeal_fail(error, BAD, "unknown option %.*s; see 'shardeal %s --help'", length,
                       argument, call->command->name);
}

static shardeal_status check_complete(const cli_call *call, shardeal_error *error) {
  const cli_command *command = call->command;
  if (call->operand_count < command->fewest_operands)
    return shardeal_fail(error, BAD, "%s needs %s; see 'shardeal %s --help'", command->name,
                         command->operands, command->name);
  if (call->operand_count > command->most_operands)
    return shardeal_fail(error, BAD, "unexpected argument '%s'; see 'shardeal %s --help'",
                         call->operands[command->most_operands], command->name);
  for (const cli_option *option = command->options; option && option->name; option++)
    if (option->required && !cli_flag(call, option->name))
      return shardeal_fail(error, BAD, "%s needs --%s %s", command->name, option->name,
                           option->value);
  return SHARDEAL_OK;
}

static shardeal_status parse_command_line(cli_call *call, int count, char **rest,
                                          shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  call->operands = (const char **)import_allocate(count, sizeof *call->operands, &status, error);
  call->settings.items = import_allocate(count, sizeof *call->settings.items, &status, error);
  call->typed.items = import_allocate(count, sizeof *call->typed.items, &status, error);
  if (!call->operands || !call->settings.items || !call->typed.items) return status;
  if (call->command->takes_sampler_options || call->command->takes_timeout ||
      call->command->takes_scopes)
    status = shardeal_options_create(&call->options, error);

  for (bool options_ended = false; !status && *rest;) {
    const char *argument = *rest++;
    if (options_ended || argument[0] != '-' || !argument[1])
      call->operands[call->operand_count++] = argument;
    else if (strcmp(argument, "--") == 0)
      options_ended = true;
    else
      status = parse_option(call, argument, &rest, error);
  }
  call->quiet = cli_flag(call, "quiet");
  if (!status) status = cli_check_tables(call, error);
  return status ? status : check_complete(call, error);
}

static shardeal_status find_command(const char *name, cli_call *call, shardeal_error *error) {
  cli_guess guess = {.word = name};
  for (int i = 0; (call->command = cli_command_at(i)); i++) {
    if (strcmp(name, call->command->name) == 0) return SHARDEAL_OK;
    cli_guess_consider(&guess, call->command->name);
  }
  cli_guess_consider(&guess, "--help");
  cli_guess_consider(&guess, "--version");
  if (guess.nearest)
    return shardeal_fail(error, BAD, "unknown command '%s'; did you mean '%s'?", name,
                         guess.nearest);
  return shardeal_fail(error, BAD, "unknown command '%s'; see 'shardeal --help'", name);
}

static bool asks_for_help(char **rest) {
  for (; *rest && strcmp(*rest, "--") != 0; rest++)
    if (strcmp(*rest, "--help") == 0 || strcmp(*rest, "-h") == 0) return true;
  return false;
}

shardeal_status cli_parse(int argc, char **argv, cli_call *call, cli_request *request,
                          shardeal_error *error) {
  *request = CLI_RUN;
  if (argc < 2) return shardeal_fail(error, BAD, "no command given; see 'shardeal --help'");
  const char *first = argv[1];
  if (strcmp(first, "--version") == 0 || strcmp(first, "--manual") == 0) {
    *request = strcmp(first, "--version") == 0 ? CLI_VERSION : CLI_MANUAL;
    return SHARDEAL_OK;
  }
  if (strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0) {
    *request = CLI_HELP;
    return argc > 2 && argv[2][0] != '-' ? find_command(argv[2], call, error) : SHARDEAL_OK;
  }
  if (asks_for_help(argv + 2)) *request = CLI_HELP;
  shardeal_status status = find_command(first, call, error);
  if (status || *request == CLI_HELP) return status;
  return parse_command_line(call, argc, argv + 2, error);
}

void cli_call_free(cli_call *call) {
  shardeal_options_destroy(call->options);
  free(call->settings.items);
  free(call->typed.items);
  free((void *)call->operands);
}

/* Collective. Fails, naming `kind` and `name`, unless all ranks have the same operands or, without
 * those, the same uses of the option `name`. */
static shardeal_status match(const cli_call *call, const char *kind, const char *name,
                             const char **operands, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  import_buffer words = {0}; /* with their terminators, so that "a","bc" differs from "ab","c" */
  const char *word;
  for (int i = 0; !status && (word = operands ? operands[i] : cli_value_at(call, name, i)); i++)
    status = import_buffer_append(&words, word, strlen(word) + 1, error);
  char what[LONGEST_NAME + 32];
  snprintf(what, sizeof what, "%s%s", kind, name);
  status = shardeal_match(call->comm, status, what, words.data, words.size, call->options, error);
  import_buffer_free(&words);
  return status;
}

shardeal_status cli_match_arguments(const cli_call *call, cli_request request,
                                    shardeal_error *error) {
  const cli_command *command = call->command;
  const char *asked[] = {(char[]){(char)('0' + request), '\0'}, command ? command->name : NULL,
                         NULL};
  shardeal_status status = match(call, "the command", "", asked, error);
  if (status || !command || request != CLI_RUN) return status;
  status = match(call, "the argument ", command->operands, call->operands, error);
  const cli_option *option;
  for (int i = 0; !status && (option = option_at(command, i)); i++)
    if (!option->own) status = match(call, "--", option->name, NULL, error);
  return status;
}
