#include "help.h"

#include "arguments.h"
#include "environment.h"
#include "import/formats/table.h"
#include "output.h"

#include <ctype.h>
#include <hdf5.h>
#include <stdio.h>
#include <string.h>

#define PAGE_WIDTH 80
#define TERM_WIDTH 28

static const char tagline[] = "exact, globally shuffled batches for every rank of an MPI job";
static const char introduction[] =
    "shardeal shuffles a data set in HDF5 files and deals it out as ready batches. It works alone, "
    "under mpirun and under srun. Results go to stdout, and messages to stderr.";

/* How the parts of a page are written. */
typedef struct style {
  void (*heading)(const char *title, const char *subject);
  void (*line)(const char *text); /* of a paragraph; verbatim if it starts with ' ' */
  void (*entry)(const char *term, const char *meaning);
} style;

/* Prints words from `column` on, going on at `indent` where the line is full. */
static void wrap(const char *text, int column, int indent) {
  for (int word; *text; text += word + (text[word] != '\0')) {
    word = (int)strcspn(text, " \n");
    if (column > indent && column + 1 + word > PAGE_WIDTH) column = printf("\n") - 1;
    column += printf("%*s%.*s", column <= indent ? indent - column : 1, "", word, text);
  }
  putchar('\n');
}

static void text_heading(const char *title, const char *subject) {
  printf("\n%s%s:\n", title, subject);
}

static void text_line(const char *text) {
  if (*text == ' ')
    puts(text);
  else
    wrap(text, 0, 0);
}

static void text_entry(const char *term, const char *meaning) {
  int column = printf("  %s", term);
  if (column + 2 > TERM_WIDTH) column = printf("\n") - 1;
  wrap(meaning, column, TERM_WIDTH);
}

static void roff_text(const char *before, const char *text, const char *after) {
  printf("%s\\&", before); /* so that a leading dot or quote starts no request */
  for (; *text; text++) switch (*text) {
    case '\\': printf("\\e"); break;
    case '-': printf("\\-"); break;
    case '\'': printf("\\(aq"); break;
    default: putchar(*text);
    }
  printf("\n%s", after);
}

static void roff_heading(const char *title, const char *subject) {
  printf(".SS \"%s%s\"\n", title, subject);
}

static void roff_line(const char *text) {
  if (!*text)
    puts(".PP");
  else if (*text == ' ')
    roff_text(".nf\n", text, ".fi\n");
  else
    roff_text("", text, ".br\n");
}

static void roff_entry(const char *term, const char *meaning) {
  roff_text(".TP\n.B\n", term, "");
  roff_text("", meaning, "");
}

static const style as_text = {text_heading, text_line, text_entry};
static const style as_roff = {roff_heading, roff_line, roff_entry};

static void put_lines(const style *page, const char *indent, const char *text) {
  for (size_t length; *text; text += length + (text[length] == '\n')) {
    cli_text line = {""};
    length = strcspn(text, "\n");
    cli_add(&line, "%s%.*s", indent, (int)length, text);
    page->line(line.text);
  }
}

static void put_option(const style *page, const cli_option *option) {
  cli_text term = {""};
  if (option->letter) cli_add(&term, "-%c, ", option->letter);
  cli_add(&term, "--%s", option->name);
  if (option->value) cli_add(&term, " %s", option->value);
  page->entry(term.text, option->help);
}

static void put_options(const style *page, const cli_option *table) {
  for (; table && table->name; table++) put_option(page, table);
}

/* The few that a command takes; or for NULL all of them, under their topics. */
static void put_sampler_options(const style *page, const cli_command *command) {
  const shardeal_option_info *option;
  for (int i = 0; (option = shardeal_option_at(i)); i++) {
    if (!command && (i == 0 || strcmp(option->topic, shardeal_option_at(i - 1)->topic) != 0))
      page->heading("Sampler options, ", option->topic);
    if (!command || cli_takes(command, option))
      put_option(page, &(cli_option){option->name, option->value, .help = option->help});
  }
}

static void put_usage(const style *page, const char *lead, const cli_command *command) {
  cli_text usage = {""};
  cli_add(&usage, "%sshardeal %s %s", lead, command->name, command->operands);
  for (const cli_option *option = command->options; option && option->name; option++)
    if (option->required && option->letter)
      cli_add(&usage, " -%c %s", option->letter, option->value);
    else if (option->required)
      cli_add(&usage, " --%s %s", option->name, option->value);
  cli_add(&usage, "%s [options]", command->takes_sampler_options ? " [sampler options]" : "");
  page->line(usage.text);
}

static void put_command(const style *page, const cli_command *command) {
  put_usage(page, "Usage: ", command);
  page->line("");
  put_lines(page, "", command->description);
  if (command->examples) {
    page->heading("Examples", "");
    put_lines(page, "  ", command->examples);
  }
  page->heading("Options", "");
  put_options(page, command->options);
  if (!command->takes_sampler_options) put_sampler_options(page, command);
  put_options(page, cli_common_options);
  if (!command->takes_format_options) return;
  put_option(page, &cli_from_option);
  if (strcmp(command->name, "pack") != 0) {
    put_lines(page, "",
              "\nInputs of other formats than HDF5 are packed into the cache. See 'shardeal "
              "pack --help' for their options.");
    return;
  }
  for (const importer *const *format = import_formats; *format; format++) {
    page->heading("Format ", (*format)->name);
    put_lines(page, "  ", (*format)->summary);
    put_options(page, (*format)->options);
  }
}

static void put_program(const style *page) {
  put_lines(page, "", introduction);
  page->heading("Commands", "");
  const cli_command *command;
  for (int i = 0; (command = cli_command_at(i)); i++) page->entry(command->name, command->summary);
  page->heading("Without a command", "");
  page->entry("--help [COMMAND]", "show the program's help, or a command's");
  page->entry("--version", "show the version, and those of MPI and HDF5");
  page->entry("--manual", "print the man page, in roff");
  page->heading("Exit status, on every rank", "");
  page->entry("0", "success");
  page->entry("1", "bad data, or a failure");
  page->entry("2", "bad usage");
  page->entry("75", "stopped by a signal, with the state saved");
}

void cli_print_help(const cli_command *command) {
  if (command) {
    put_command(&as_text, command);
    if (command->takes_sampler_options) put_sampler_options(&as_text, NULL);
  } else {
    printf("Usage: shardeal COMMAND [arguments]\n\n");
    put_program(&as_text);
  }
}

/* Both may be asked before MPI starts. MPICH's answer has many lines, and the first names it. */
void cli_print_version(void) {
  char mpi[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length;
  MPI_Get_library_version(mpi, &length);
  for (char *tab; (tab = strchr(mpi, '\t'));) *tab = ' ';
  unsigned major = 0, minor = 0, release = 0;
  H5get_libversion(&major, &minor, &release);
  printf("shardeal %s\nMPI: %.*s\nHDF5: %u.%u.%u\n", shardeal_version(), (int)strcspn(mpi, "\n"),
         mpi, major, minor, release);
}

void cli_print_manual(void) {
  const cli_command *command;
  printf(".TH SHARDEAL 1 \"\" \"shardeal %s\" \"User Commands\"\n.nh\n.ad l\n", shardeal_version());
  printf(".SH NAME\nshardeal \\- %s\n.SH SYNOPSIS\n", tagline);
  for (int i = 0; (command = cli_command_at(i)); i++) put_usage(&as_roff, "", command);
  puts(".SH DESCRIPTION");
  put_program(&as_roff);
  for (int i = 0; (command = cli_command_at(i)); i++) {
    printf(".SH SHARDEAL ");
    for (const char *letter = command->name; *letter; letter++) putchar(toupper(*letter));
    putchar('\n');
    put_command(&as_roff, command);
  }
  puts(".SH SAMPLER OPTIONS");
  put_sampler_options(&as_roff, NULL);
  puts(".SH ENVIRONMENT");
  for (const cli_variable *variable = cli_variables; variable->names; variable++)
    roff_entry(variable->names, variable->meaning);
  puts(".SH SEE ALSO\n.BR mpirun (1),\n.BR srun (1)");
}
