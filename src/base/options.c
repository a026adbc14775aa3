/* The options object: it keeps each option's text, and parses it by the table's rule. */
#include "base/hash.h"
#include "base/option_table.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct shardeal_options {
  shd_settings settings;
  char *texts[SHD_OPTION_COUNT];
  shd_failure failure; /* of the first setter that failed */
};

static int find_option(const char *name) {
  for (int number = 0; name && number < SHD_OPTION_COUNT; number++) {
    const char *known = shd_option_rules[number].description.name, *given = name;
    for (; *known && (*given == *known || (*given == '_' && *known == '-')); known++) given++;
    if (!*known && !*given) return number;
  }
  return -1;
}

static int find_word(const shd_option_rule *rule, const char *text) {
  for (int i = 0; i < (int)(sizeof rule->words / sizeof *rule->words) && rule->words[i]; i++)
    if (strcmp(rule->words[i], text) == 0) return i;
  return -1;
}

static shardeal_status expect(const char *expected, const char *text, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "expected %s, not '%s'", expected, text);
}

static shardeal_status parse_choice(const shd_option_rule *rule, const char *text, int64_t *value,
                                    shardeal_error *error) {
  int word = find_word(rule, text);
  if (word < 0)
    return expect(rule->description.value ? rule->description.value : "on|off", text, error);
  *value = word;
  return SHARDEAL_OK;
}

static shardeal_status parse_count(const shd_option_rule *rule, const char *text, int64_t *value,
                                   shardeal_error *error) {
  int64_t count = SHD_UNLIMITED;
  if (find_word(rule, text) < 0) {
    bool is_number = shd_parse_integer(text, &count);
    if (!is_number || count < rule->lowest || count > rule->highest) {
      bool too_high = count > rule->highest;
      char expected[96];
      snprintf(expected, sizeof expected, "a whole number of %" PRId64 " or %s%s%s",
               too_high ? rule->highest : rule->lowest, too_high ? "less" : "more",
               rule->words[0] ? ", or " : "", rule->words[0] ? rule->words[0] : "");
      return expect(expected, text, error);
    }
  }
  *value = count;
  return SHARDEAL_OK;
}

static shardeal_status parse_seconds(const char *text, double *value, shardeal_error *error) {
  double seconds = INFINITY;
  if (strcmp(text, "never") != 0 && !(shd_parse_real(text, &seconds) && seconds > 0))
    return expect("seconds above 0, or never", text, error);
  *value = seconds;
  return SHARDEAL_OK;
}

static shardeal_status parse_length(const char *text, double *value, shardeal_error *error) {
  double length;
  if (!shd_parse_real(text, &length) || !(length > 0) || !isnormal(length * length))
    return expect("a finite length above 0", text, error);
  *value = length;
  return SHARDEAL_OK;
}

static shardeal_status parse_seed(const shd_option_rule *rule, const char *text, shd_seed *value,
                                  shardeal_error *error) {
  shd_seed seed = {.random = find_word(rule, text) == 0};
  if (!seed.random && !shd_parse_unsigned(text, &seed.value))
    return expect("a whole number from 0 to 2^64 - 1", text, error);
  *value = seed;
  return SHARDEAL_OK;
}

static shardeal_status parse_place(const char *text, shd_rank_of *value, shardeal_error *error) {
  char *slash;
  shd_rank_of place = {.rank = strtoll(text, &slash, 10)};
  if (slash == text || *slash != '/' || !shd_parse_integer(slash + 1, &place.ranks) ||
      place.rank < 0 || place.rank >= place.ranks || place.ranks > INT_MAX)
    return expect("R/P with R from 0 to P - 1", text, error);
  *value = place;
  return SHARDEAL_OK;
}

static shardeal_status check_items(const shd_option_rule *rule, const shd_list *list,
                                   const char *text, shardeal_error *error) {
  bool has_values = rule->syntax == SHD_SYNTAX_PAIRS;
  if (list->count > SHARDEAL_MAX_FIELDS)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "it has more than %d items",
                         SHARDEAL_MAX_FIELDS);
  for (int i = 0; i < list->count; i++) {
    const char *name = list->names[i], *value = list->values[i];
    if (!*name) return expect("a list without empty items", text, error);
    if (rule->accepts && !rule->accepts(has_values ? value : name))
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "expected %s, not '%s%s%s'",
                           rule->expected, name, value ? "=" : "", value ? value : "");
    if (shd_list_find(list, name) != i)
      return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "'%s' is named twice", name);
  }
  return SHARDEAL_OK;
}

static shardeal_status parse_list(const shd_option_rule *rule, const char *text, shd_list *value,
                                  shardeal_error *error) {
  shd_list list;
  shardeal_status status = shd_list_parse(text, rule->syntax == SHD_SYNTAX_PAIRS, &list, error);
  if (!status) status = check_items(rule, &list, text, error);
  shd_list_free(status ? &list : value);
  if (!status) *value = list;
  return status;
}

static shardeal_status parse_tables(const shd_option_rule *rule, const char *text,
                                    shd_tables *value, shardeal_error *error) {
  shd_tables tables = {0};
  shardeal_status status = shd_tables_parse(&tables, rule->form, text, error);
  shd_tables_free(status ? &tables : value);
  if (!status) *value = tables;
  return status;
}

/* Leaves the member as it was if it fails. */
static shardeal_status parse(const shd_option_rule *rule, const char *text, void *member,
                             shardeal_error *error) {
  switch (rule->syntax) {
  case SHD_SYNTAX_CHOICE: return parse_choice(rule, text, member, error);
  case SHD_SYNTAX_COUNT: return parse_count(rule, text, member, error);
  case SHD_SYNTAX_SIZE:
    return shd_parse_size(text, member) ? SHARDEAL_OK
                                        : expect("a size such as 512M or 4G", text, error);
  case SHD_SYNTAX_SECONDS: return parse_seconds(text, member, error);
  case SHD_SYNTAX_LENGTH: return parse_length(text, member, error);
  case SHD_SYNTAX_SEED: return parse_seed(rule, text, member, error);
  case SHD_SYNTAX_RANK_OF: return parse_place(text, member, error);
  case SHD_SYNTAX_TABLES: return parse_tables(rule, text, member, error);
  case SHD_SYNTAX_TEXT:
    if (!*text) return expect("a name", text, error);
    *(const char **)member = text;
    return SHARDEAL_OK;
  default: return parse_list(rule, text, member, error);
  }
}

/* For the options without a default. */
static void unset(const shd_option_rule *rule, void *member) {
  switch (rule->syntax) {
  case SHD_SYNTAX_LIST:
  case SHD_SYNTAX_PAIRS: shd_list_free(member); break;
  case SHD_SYNTAX_TABLES: shd_tables_free(member); break;
  case SHD_SYNTAX_LENGTH: *(double *)member = 0; break;
  case SHD_SYNTAX_TEXT: *(const char **)member = NULL; break;
  case SHD_SYNTAX_RANK_OF: *(shd_rank_of *)member = (shd_rank_of){0}; break;
  default: *(int64_t *)member = SHD_UNSET; break;
  }
}

static void *member_of(const shardeal_options *options, int number) {
  return (char *)&options->settings + shd_option_rules[number].member;
}

/* With NULL it frees what the option held, and can't fail. */
static shardeal_status assign(shardeal_options *options, int number, const char *value,
                              shardeal_error *error) {
  const shd_option_rule *rule = &shd_option_rules[number];
  void *member = member_of(options, number);
  shardeal_status status = SHARDEAL_OK;
  char *text = value ? shd_duplicate_text(value, &status, error) : NULL;
  if (!status && (text || rule->fallback))
    status = parse(rule, text ? text : rule->fallback, member, error);
  else if (!status)
    unset(rule, member);
  free(status ? text : options->texts[number]);
  if (!status) options->texts[number] = text;
  return status;
}

static void reset(shardeal_options *options) {
  for (int number = 0; number < SHD_OPTION_COUNT; number++) assign(options, number, NULL, NULL);
}

shardeal_status shardeal_options_create(shardeal_options **options, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *options = shd_allocate(1, sizeof **options, &status, error);
  if (*options) reset(*options);
  return status;
}

void shardeal_options_destroy(shardeal_options *options) {
  if (options) reset(options);
  free(options);
}

/* Ends a setter: it names the option in a failure, and remembers the first. */
static shardeal_status conclude(shardeal_options *options, const char *name, shd_failure *outcome,
                                shardeal_error *error) {
  int number = find_option(name);
  if (number < 0)
    outcome->status = shardeal_fail(&outcome->error, SHARDEAL_ERROR_ARGUMENT, "unknown option '%s'",
                                    name ? name : "");
  else
    shd_in_context(&outcome->error, outcome->status, "option %s",
                   shd_option_rules[number].description.name);
  if (outcome->status && !options->failure.status) options->failure = *outcome;
  return shd_recall(outcome, error);
}

shardeal_status shardeal_options_set(shardeal_options *options, const char *name, const char *value,
                                     shardeal_error *error) {
  shd_failure outcome = {0};
  int number = find_option(name);
  if (number >= 0) outcome.status = assign(options, number, value, &outcome.error);
  return conclude(options, name, &outcome, error);
}

/* NULL for an option that holds no arrays. */
static shd_tables *tables_of(const shardeal_options *options, int number) {
  return shd_option_rules[number].form ? member_of(options, number) : NULL;
}

static bool takes_tables(int number) {
  return number >= 0 && shd_option_rules[number].form && shd_option_rules[number].form->text;
}

shardeal_status shardeal_options_set_numbers(shardeal_options *options, const char *name,
                                             const double *numbers, int64_t count,
                                             shardeal_error *error) {
  shd_failure outcome;
  shd_tables list = {0};
  int number = find_option(name);
  outcome.status =
      number >= 0 && tables_of(options, number) && !takes_tables(number)
          ? shd_tables_add(&list, shd_option_rules[number].form,
                           &(shardeal_table){.numbers = numbers, .count = count}, &outcome.error)
          : shardeal_fail(&outcome.error, SHARDEAL_ERROR_ARGUMENT, "it takes no list of numbers");
  if (!outcome.status) {
    assign(options, number, NULL, NULL);
    *(shd_tables *)member_of(options, number) = list;
  }
  return conclude(options, name, &outcome, error);
}

shardeal_status shardeal_options_add_table(shardeal_options *options, const char *name,
                                           const shardeal_table *table, shardeal_error *error) {
  shd_failure outcome;
  int number = find_option(name);
  outcome.status =
      takes_tables(number)
          ? shd_tables_add(member_of(options, number), shd_option_rules[number].form, table,
                           &outcome.error)
          : shardeal_fail(&outcome.error, SHARDEAL_ERROR_ARGUMENT, "it takes no tables");
  return conclude(options, name, &outcome, error);
}

shardeal_status shardeal_options_set_int(shardeal_options *options, const char *name, int64_t value,
                                         shardeal_error *error) {
  char text[24];
  snprintf(text, sizeof text, "%" PRId64, value);
  return shardeal_options_set(options, name, text, error);
}

const char *shardeal_options_get(const shardeal_options *options, const char *name) {
  int number = find_option(name);
  if (!options || number < 0) return NULL;
  const shd_tables *tables = tables_of(options, number);
  return !options->texts[number] && tables && tables->count ? "" : options->texts[number];
}

void shardeal_options_set_schedule(shardeal_options *options, shardeal_schedule schedule,
                                   void *context) {
  options->settings.schedule_callback = schedule;
  options->settings.schedule_context = context;
}

void shardeal_options_set_hook(shardeal_options *options, shardeal_hook hook, void *context) {
  options->settings.hook = hook;
  options->settings.hook_context = context;
}

void shardeal_options_set_allocator(shardeal_options *options,
                                    void *(*allocate)(void *context, size_t bytes),
                                    void (*release)(void *context, void *memory), void *context) {
  options->settings.allocate = allocate;
  options->settings.release = release;
  options->settings.allocator_context = context;
}

void shardeal_options_set_progress(shardeal_options *options, shardeal_progress progress,
                                   void *context) {
  options->settings.progress = progress;
  options->settings.progress_context = context;
}

shardeal_status shd_options_check(const shardeal_options *options, shardeal_error *error) {
  return options && options->failure.status ? shd_recall(&options->failure, error) : SHARDEAL_OK;
}

static shardeal_status copy_option(const shardeal_options *from, shardeal_options *to, int number,
                                   shardeal_error *error) {
  const shd_tables *tables = tables_of(from, number);
  const char *text = from->texts[number];
  if (!tables) return assign(to, number, text, error);
  shardeal_status status = SHARDEAL_OK;
  if (text) to->texts[number] = shd_duplicate_text(text, &status, error);
  for (int t = 0; !status && t < tables->count; t++)
    status = shd_tables_add(member_of(to, number), shd_option_rules[number].form, &tables->items[t],
                            error);
  return status;
}

shardeal_status shd_options_copy(const shardeal_options *options, shardeal_options **copy,
                                 shardeal_error *error) {
  *copy = NULL;
  shardeal_status status = shd_options_check(options, error);
  if (!status) status = shardeal_options_create(copy, error);
  if (status || !options) return status;
  for (int number = 0; !status && number < SHD_OPTION_COUNT; number++)
    status = copy_option(options, *copy, number, error);
  const shd_settings *from = &options->settings;
  shardeal_options_set_schedule(*copy, from->schedule_callback, from->schedule_context);
  shardeal_options_set_hook(*copy, from->hook, from->hook_context);
  shardeal_options_set_allocator(*copy, from->allocate, from->release, from->allocator_context);
  shardeal_options_set_progress(*copy, from->progress, from->progress_context);
  return status;
}

const shd_settings *shd_settings_of(const shardeal_options *options) {
  return &options->settings;
}

double shd_options_timeout(const shardeal_options *options) {
  return options ? options->settings.timeout : SHD_DEFAULT_TIMEOUT;
}

const char *shd_options_common_text(const shardeal_options *options, int number) {
  const shd_option_rule *rule = &shd_option_rules[number];
  if (rule->is_own) return NULL;
  const shd_tables *tables = tables_of(options, number);
  if (options->texts[number]) return options->texts[number];
  return tables && tables->count ? "an array" : rule->fallback;
}

uint64_t shd_options_common_hash(const shardeal_options *options, int number) {
  const shd_tables *tables = tables_of(options, number);
  return tables ? shd_tables_hash(tables)
                : shd_hash_text(0, shd_options_common_text(options, number));
}

int64_t shd_item_integer(const char *text) {
  int64_t value = 0;
  shd_parse_integer(text, &value);
  return value;
}

double shd_item_real(const char *text) {
  double value = 0;
  shd_parse_real(text, &value);
  return value;
}
