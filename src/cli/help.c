#include "help.h"

#include "arguments.h"
#include "environment.h"
#include "import/formats/table.h"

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
  void (*heading)(const char *title);
  void (*line)(const char *text, int length); /* of a paragraph; verbatim if it starts with ' ' */
  void (*entry)(const char *term, const char *meaning);
} style;

/* Prints words from `column` on, going on at `indent` where the line is full. */
static void wrap(const char *text, int length, int column, int indent) {
  for (const char *end = text + length; text < end; text++) {
    int word = (int)strcspn(text, " \n");
    if (column > indent && column + 1 + word > PAGE_WIDTH) column = printf("\n") - 1;
    int gap = column <= indent ? indent - column : 1;
    printf("%*s%.*s", gap, "", word, text);
    column += gap + word;
    text += word;
  }
  putchar('\n');
}

static void text_heading(const char *title) {
  printf("\n%s:\n", title);
}

static void text_line(const char *text, int length) {
  if (*text == ' ')
    printf("%.*s\n", length, text);
  else
    wrap(text, length, 0, 0);
}

static void text_entry(const char *term, const char *meaning) {
  int column = printf("  %s", term);
  if (column + 2 > TERM_WIDTH) {
    putchar('\n');
    column = 0;
  }
  wrap(meaning, (int)strlen(meaning), column, TERM_WIDTH);
}

static void roff_text(const char *text, int length) {
  printf("\\&"); /* so that a leading dot or quote starts no request */
  for (int i = 0; i < length; i++) switch (text[i]) {
    case '\\': printf("\\e"); break;
    case '-': printf("\\-"); break;
    case '\'': printf("\\(aq"); break;
    default: putchar(text[i]);
    }
  putchar('\n');
}

static void roff_heading(const char *title) {
  printf(".SS \"%s\"\n", title);
}

static void roff_line(const char *text, int length) {
  if (length == 0) {
    puts(".PP");
    return;
  }
  if (*text == ' ') puts(".nf");
  roff_text(text, length);
  puts(*text == ' ' ? ".fi" : ".br");
}

static void roff_entry(const char *term, const char *meaning) {
  printf(".TP\n.B\n");
  roff_text(term, (int)strlen(term));
  roff_text(meaning, (int)strlen(meaning));
}

static const style as_text = {text_heading, text_line, text_entry};
static const style as_roff = {roff_heading, roff_line, roff_entry};

static void put_lines(const style *page, const char *indent, const char *text) {
  while (*text) {
    char line[SHARDEAL_MESSAGE_SIZE];
    size_t length = strcspn(text, "\n");
    snprintf(line, sizeof line, "%s%.*s", indent, (int)length, text);
    page->line(line, (int)strlen(line));
    text += length + (text[length] == '\n');
  }
}

static void put_option(const style *page, const cli_option *option) {
  char term[256], letter[8] = "";
  if (option->letter) snprintf(letter, sizeof letter, "-%c, ", option->letter);
  snprintf(term, sizeof term, "%s--%s%s%s", letter, option->name, option->value ? " " : "",
           option->value ? option->value : "");
  page->entry(term, option->help);
}

static void put_options(const style *page, const cli_option *table) {
  for (; table && table->name; table++) put_option(page, table);
}

static void put_sampler_options(const style *page) {
  const char *topic = "";
  const shardeal_option_info *option;
  for (int i = 0; (option = shardeal_option_at(i)); i++) {
    if (strcmp(topic, option->topic) != 0) {
      char title[64];
      topic = option->topic;
      snprintf(title, sizeof title, "Sampler options, %s", topic);
      page->heading(title);
    }
    put_option(page, &(cli_option){option->name, option->value, .help = option->help});
  }
}

static void put_formats(const style *page) {
  const importer *format;
  for (int f = 0; (format = import_formats[f]); f++) {
    char title[64];
    snprintf(title, sizeof title, "Format %s", format->name);
    page->heading(title);
    put_lines(page, "  ", format->summary);
    for (const import_option *option = format->options; option->name; option++)
      put_option(page, &(cli_option){option->name, option->value, .help = option->help});
  }
}

static void put_usage(const style *page, const char *lead, const cli_command *command) {
  char usage[512];
  snprintf(usage, sizeof usage, "%sshardeal %s %s", lead, command->name, command->operands);
  for (const cli_option *option = command->options; option && option->name; option++) {
    if (!option->required) continue;
    size_t used = strlen(usage);
    if (option->letter)
      snprintf(usage + used, sizeof usage - used, " -%c %s", option->letter, option->value);
    else
      snprintf(usage + used, sizeof usage - used, " --%s %s", option->name, option->value);
  }
  size_t used = strlen(usage);
  snprintf(usage + used, sizeof usage - used, "%s [options]",
           command->takes_sampler_options ? " [sampler options]" : "");
  put_lines(page, "", usage);
}

static void put_command(const style *page, const cli_command *command) {
  put_usage(page, "Usage: ", command);
  put_lines(page, "", "\n");
  put_lines(page, "", command->description);
  if (command->examples) {
    page->heading("Examples");
    put_lines(page, "  ", command->examples);
  }
  page->heading("Options");
  put_options(page, command->options);
  const shardeal_option_info *option;
  for (int i = 0; !command->takes_sampler_options && (option = shardeal_option_at(i)); i++)
    if (cli_takes(command, option))
      put_option(page, &(cli_option){option->name, option->value, .help = option->help});
  put_options(page, cli_common_options);
  if (!command->takes_format_options) return;
  put_option(page, &cli_from_option);
  if (strcmp(command->name, "pack") == 0)
    put_formats(page);
  else
    put_lines(page, "",
              "\nInputs of other formats than HDF5 are packed into the cache. See 'shardeal "
              "pack --help' for their options.");
}

static void put_program(const style *page) {
  put_lines(page, "", introduction);
  page->heading("Commands");
  const cli_command *command;
  for (int i = 0; (command = cli_command_at(i)); i++) page->entry(command->name, command->summary);
  page->heading("Without a command");
  page->entry("--help [COMMAND]", "show the program's help, or a command's");
  page->entry("--version", "show the version, and those of MPI and HDF5");
  page->entry("--manual", "print the man page, in roff");
  page->heading("Exit status, on every rank");
  page->entry("0", "success");
  page->entry("1", "bad data, or a failure");
  page->entry("2", "bad usage");
  page->entry("75", "stopped by a signal, with the state saved");
}

void cli_print_help(const cli_command *command) {
  if (command) {
    put_command(&as_text, command);
    if (command->takes_sampler_options) put_sampler_options(&as_text);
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
  put_sampler_options(&as_roff);
  puts(".SH ENVIRONMENT");
  for (const cli_variable *variable = cli_variables; variable->names; variable++)
    roff_entry(variable->names, variable->meaning);
  puts(".SH SEE ALSO\n.BR mpirun (1),\n.BR srun (1)");
}
