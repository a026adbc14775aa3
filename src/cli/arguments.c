#include "arguments.h"

#include "import/buffer.h"
#include "import/formats/table.h"
#include "spelling.h"
#include "statistics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 127

const cli_option cli_common_options[] = {
    {.name = "quiet", .letter = 'q', .help = "show no progress"},
    {.name = "help", .letter = 'h', .help = "show the command's help"},
    {0},
};

const cli_option cli_from_option = {"from", "FORMAT",
                                    .help = "the inputs' format; by default it is detected"};

/* An argument that starts with a dash, taken apart. */
typedef struct option_word {
  char name[LONGEST_NAME + 1]; /* "" for a letter */
  char letter;
  const char *value; /* what is attached, as in --seed=1 and -oFILE; or NULL */
} option_word;

static option_word split_option(const char *argument) {
  option_word word = {0};
  if (argument[1] != '-') {
    word.letter = argument[1];
    word.value = argument[2] ? argument + 2 + (argument[2] == '=') : NULL;
    return word;
  }
  const char *name = argument + 2;
  size_t length = strcspn(name, "=");
  snprintf(word.name, sizeof word.name, "%.*s", (int)length, name);
  word.value = name[length] ? name + length + 1 : NULL;
  return word;
}

/* A command's own options and then its formats', numbered from 0. False after the last. */
static bool option_at(const cli_command *command, int number, cli_option *found) {
  for (const cli_option *option = command->options; option && option->name; option++)
    if (number-- == 0) {
      *found = *option;
      return true;
    }
  if (!command->takes_format_options) return false;
  *found = cli_from_option;
  if (number-- == 0) return true;
  for (const importer *const *format = import_formats; *format; format++)
    for (const import_option *option = (*format)->options; option->name; option++)
      if (number-- == 0) {
        *found = (cli_option){option->name, option->value, option->help, .repeats = option->repeats,
                              .is_on = option->is_on};
        return true;
      }
  return false;
}

static bool is_meant(const cli_option *option, const option_word *word, cli_guess *guess) {
  cli_guess_consider(guess, option->name);
  return word->letter ? word->letter == option->letter : strcmp(word->name, option->name) == 0;
}

static bool find_option(const cli_command *command, const option_word *word, cli_guess *guess,
                        cli_option *found) {
  for (int i = 0; option_at(command, i, found); i++)
    if (is_meant(found, word, guess)) return true;
  for (int i = 0; (*found = cli_common_options[i]).name; i++)
    if (is_meant(found, word, guess)) return true;
  return false;
}

bool cli_takes(const cli_command *command, const shardeal_option_info *option) {
  return command->takes_sampler_options || (command->takes_scopes & option->scopes) ||
         (command->takes_timeout && strcmp(option->name, "timeout") == 0);
}

static const shardeal_option_info *find_sampler_option(const cli_command *command,
                                                       const option_word *word, cli_guess *guess) {
  const shardeal_option_info *option;
  for (int i = 0; (option = shardeal_option_at(i)); i++) {
    if (!cli_takes(command, option)) continue;
    if (strcmp(word->name, option->name) == 0) return option;
    cli_guess_consider(guess, option->name);
  }
  return NULL;
}

/* Takes the value from the word itself or from the next argument. */
static shardeal_status take_value(const char *name, const char *syntax, option_word *word,
                                  char ***rest, shardeal_error *error) {
  if (syntax && !word->value && **rest && strncmp(**rest, "--", 2) != 0) word->value = *(*rest)++;
  if (syntax && (!word->value || !*word->value))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "--%s needs a value: --%s %s", name, name,
                         syntax);
  if (!word->value) word->value = "on";
  return SHARDEAL_OK;
}

/* A later value replaces an earlier one. For a list the user more likely meant both. */
static shardeal_status refuse_second_list(const char *name, const char *syntax, bool given,
                                          shardeal_error *error) {
  if (!given || !syntax || !strchr(syntax, ',')) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "--%s is given twice; give one list, separated by commas", name);
}

static shardeal_status set_option(cli_call *call, const cli_option *option, option_word *word,
                                  char ***rest, shardeal_error *error) {
  bool is_off = option->is_on && word->value && strcmp(word->value, "off") == 0;
  if (!option->value && word->value && !is_off)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "--%s takes no value", option->name);
  bool given = !option->repeats && cli_flag(call, option->name);
  shardeal_status status = refuse_second_list(option->name, option->value, given, error);
  if (!status) status = take_value(option->name, option->value, word, rest, error);
  if (!status)
    call->settings.items[call->settings.count++] = (import_setting){option->name, word->value};
  return status;
}

static shardeal_status set_sampler_option(cli_call *call, const shardeal_option_info *option,
                                          option_word *word, char ***rest, shardeal_error *error) {
  bool given = shardeal_options_get(call->options, option->name) != NULL;
  shardeal_status status = refuse_second_list(option->name, option->value, given, error);
  if (!status) status = take_value(option->name, option->value, word, rest, error);
  if (strcmp(option->name, "normalize") == 0) call->normalize = word->value;
  return status ? status
                : cli_set_option_with_tables(call->options, option->name, word->value, error);
}

static shardeal_status parse_option(cli_call *call, const char *argument, char ***rest,
                                    shardeal_error *error) {
  option_word word = split_option(argument);
  cli_guess guess = {.word = word.letter ? argument + 1 : word.name};
  cli_option option;
  bool is_own = find_option(call->command, &word, &guess, &option);
  const shardeal_option_info *sampler_option = find_sampler_option(call->command, &word, &guess);
  bool is_long_with_one_dash = word.letter && guess.nearest && guess.distance == 0;
  if (is_own && !is_long_with_one_dash && !sampler_option)
    return set_option(call, &option, &word, rest, error);
  if (sampler_option) return set_sampler_option(call, sampler_option, &word, rest, error);

  int length = (int)strcspn(argument, "=");
  if (guess.nearest)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown option %.*s; did you mean --%s?",
                         length, argument, guess.nearest);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "unknown option %.*s; see 'shardeal %s --help'", length, argument,
                       call->command->name);
}

static shardeal_status check_complete(const cli_call *call, shardeal_error *error) {
  const cli_command *command = call->command;
  if (call->operand_count < command->fewest_operands)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "%s needs %s; see 'shardeal %s --help'",
                         command->name, command->operands, command->name);
  if (call->operand_count > command->most_operands)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "unexpected argument '%s'; see 'shardeal %s --help'",
                         call->operands[command->most_operands], command->name);
  for (const cli_option *option = command->options; option && option->name; option++)
    if (option->required && !cli_flag(call, option->name))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "%s needs --%s %s", command->name,
                           option->name, option->value);
  return SHARDEAL_OK;
}

static shardeal_status parse_command_line(cli_call *call, size_t count, char **rest,
                                          shardeal_error *error) {
  call->operands = (const char **)calloc(count, sizeof *call->operands);
  call->settings.items = calloc(count, sizeof *call->settings.items);
  if (!call->operands || !call->settings.items)
    return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for the arguments");
  shardeal_status status = SHARDEAL_OK;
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
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "unknown command '%s'; did you mean '%s'?",
                         name, guess.nearest);
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "unknown command '%s'; see 'shardeal --help'", name);
}

static bool asks_for_help(char **rest) {
  for (; *rest && strcmp(*rest, "--") != 0; rest++)
    if (strcmp(*rest, "--help") == 0 || strcmp(*rest, "-h") == 0) return true;
  return false;
}

shardeal_status cli_parse(int argc, char **argv, cli_call *call, cli_request *request,
                          shardeal_error *error) {
  *request = CLI_RUN;
  if (argc < 2)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "no command given; see 'shardeal --help'");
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
  return parse_command_line(call, (size_t)argc, argv + 2, error);
}

void cli_call_free(cli_call *call) {
  shardeal_options_destroy(call->options);
  free(call->settings.items);
  free((void *)call->operands);
}

/* Collective. Fails, naming `kind` and `name`, unless all ranks have the same words. Empties them.
 */
static shardeal_status match(const cli_call *call, shardeal_status status, const char *kind,
                             const char *name, import_buffer *words, shardeal_error *error) {
  char what[LONGEST_NAME + 32];
  snprintf(what, sizeof what, "%s%s", kind, name);
  status = shardeal_match(call->comm, status, what, words->data, words->size, call->options, error);
  words->size = 0;
  return status;
}

/* With its terminator, so that "a","bc" differs from "ab","c". */
static shardeal_status add_word(import_buffer *words, const char *word, shardeal_error *error) {
  return import_buffer_append(words, word, strlen(word) + 1, error);
}

static shardeal_status match_run(const cli_call *call, import_buffer *words,
                                 shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; !status && i < call->operand_count; i++)
    status = add_word(words, call->operands[i], error);
  status = match(call, status, "the argument ", call->command->operands, words, error);
  cli_option option;
  for (int i = 0; !status && option_at(call->command, i, &option); i++) {
    if (option.own) continue;
    const char *value;
    for (int use = 0; !status && (value = cli_value_at(call, option.name, use)); use++)
      status = add_word(words, value, error);
    status = match(call, status, "--", option.name, words, error);
  }
  return status;
}

shardeal_status cli_match_arguments(const cli_call *call, cli_request request,
                                    shardeal_error *error) {
  import_buffer words = {0};
  shardeal_status status = import_buffer_append(&words, &request, sizeof request, error);
  if (!status && call->command) status = add_word(&words, call->command->name, error);
  status = match(call, status, "the command", "", &words, error);
  if (!status && call->command && request == CLI_RUN) status = match_run(call, &words, error);
  import_buffer_free(&words);
  return status;
}
