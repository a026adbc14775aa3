#include "import/columns/forms.h"
#include "import/names.h"

#include <inttypes.h>
#include <shardeal/meaning.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EMPTY "these are empty in every sample, and are left out"

/* What is filled in may make so many elements, and beyond that this multiple of the input's. */
enum { FREE_ELEMENTS = 1 << 25, MOST_GROWTH = 500 };

typedef struct settler {
  column_survey *survey;
  column_slot *slots;
  import_job *job;
  import_settings settings;
  column_draft *drafts;              /* by key */
  int order[COLUMN_MAX_KEYS], count; /* the keys that are stored */
  int labels;                        /* the uses of --label */
  import_tally taken;                /* the names of fields */
  name_listing renamed, coded, partial;
  shardeal_error *error;
} settler;

void column_fields_free(column_fields *fields) {
  column_survey_free(&fields->survey);
  free(fields->slots);
}

/* The stored key of this name, or -1. */
static int find_key(const settler *self, const char *name, size_t length) {
  for (int i = 0; i < self->count; i++) {
    const char *own = self->drafts[self->order[i]].key.name;
    if (strncmp(own, name, length) == 0 && !own[length]) return self->order[i];
  }
  return -1;
}

static const char *remark_name(const import_tally *remarks, int64_t number) {
  return strchr(tally_text(remarks, number), '\1') + 1;
}

/* The first reason why a name is left out, up to a \1; or NULL. */
static const char *find_reason(const settler *self, const char *name, size_t length) {
  const import_tally *remarks = &self->survey->remarks;
  for (int64_t i = 0; i < remarks->count; i++)
    if (tally_group(remarks, i) == COLUMN_LEFT_OUT && strlen(remark_name(remarks, i)) == length &&
        strncmp(remark_name(remarks, i), name, length) == 0)
      return tally_text(remarks, i);
  return NULL;
}

/* A structure's own come first. */
static shardeal_status list_keys(settler *self) {
  static const char *const firsts[] = {"z", "pos", "cell", "pbc", NULL};
  bool is_listed[COLUMN_MAX_KEYS] = {false};
  int count = (int)self->survey->keys.count;
  for (int key = 0; key < count; key++)
    self->drafts[key] = (column_draft){.key = column_survey_key(self->survey, key),
                                       .facts = column_facts_of(self->survey, key)};
  for (size_t turn = 0; turn < sizeof firsts / sizeof *firsts; turn++)
    for (int key = 0; key < count; key++) {
      const column_key *own = &self->drafts[key].key;
      bool is_next =
          !firsts[turn] || (own->place != COLUMN_KEY && !strcmp(own->name, firsts[turn]));
      if (is_listed[key] || !is_next || !self->drafts[key].facts->samples) continue;
      is_listed[key] = true;
      self->order[self->count++] = key;
    }
  shardeal_status status = SHARDEAL_OK;
  for (int key = 0; !status && key < count; key++) {
    const char *name = self->drafts[key].key.name;
    if (find_key(self, name, strlen(name)) < 0 && !find_reason(self, name, strlen(name)))
      status = column_survey_remark(self->survey, COLUMN_LEFT_OUT, EMPTY, name, self->error);
  }
  return status;
}

/* The name in the input that a setting speaks of, or NULL. --field is FIELD=NAME[:AXES]. */
static const char *named_by(import_setting setting, size_t *length) {
  const char *name = setting.value, *sign = strchr(name, '=');
  *length = strlen(name);
  if (!strcmp(setting.name, "label") || !strcmp(setting.name, "drop") ||
      !strcmp(setting.name, "category") || !strcmp(setting.name, "levels"))
    return name;
  if (strcmp(setting.name, "field") != 0 || !sign) return NULL;
  *length = strchr(sign, ':') ? (size_t)(strrchr(sign, ':') - sign - 1) : strlen(sign + 1);
  return sign + 1;
}

static shardeal_status check_named(const settler *self, import_setting setting) {
  size_t length;
  const char *name = named_by(setting, &length);
  if (!name || find_key(self, name, length) >= 0) return SHARDEAL_OK;
  const char *reason = find_reason(self, name, length);
  if (reason && strcmp(setting.name, "drop") == 0) return SHARDEAL_OK;
  if (self->job->request->keeps_text && strcmp(setting.name, "category") == 0) return SHARDEAL_OK;
  if (reason)
    return shardeal_fail(self->error, SHARDEAL_ERROR_DATA, "'%.*s' can't be stored; %.*s",
                         (int)length, name, (int)strcspn(reason, "\1"), reason);
  name_listing known = {0};
  const import_tally *remarks = &self->survey->remarks;
  for (int i = 0; i < self->count; i++)
    name_list(&known, "%s", self->drafts[self->order[i]].key.name);
  for (int64_t i = 0; i < remarks->count; i++)
    if (tally_group(remarks, i) == COLUMN_LEFT_OUT &&
        find_key(self, remark_name(remarks, i), strlen(remark_name(remarks, i))) < 0)
      name_list(&known, "%s", remark_name(remarks, i));
  return shardeal_fail(self->error, SHARDEAL_ERROR_ARGUMENT,
                       "unknown name '%.*s'; the names are: %s", (int)length, name, known.text);
}

/* Sets `unique` to a name that no other field has, and that a file can hold. */
static shardeal_status take_name(settler *self, const char *name, char *unique) {
  bool is_literal = self->survey->is_literal;
  plain_name plain = name_plain(name);
  snprintf(unique, SHARDEAL_MAX_NAME + 1, "%s", is_literal ? name : plain.text);
  if (is_literal && tally_find(&self->taken, 0, unique) >= 0)
    return shardeal_fail(
        self->error, SHARDEAL_ERROR_DATA,
        "field '%s' has a name that is taken, as edge_index is by a cutoff; or its "
        "level differs between samples: then name it in `levels`",
        name);
  for (int n = 2; tally_find(&self->taken, 0, unique) >= 0; n++)
    snprintf(unique, SHARDEAL_MAX_NAME + 1, "%s_%d", plain.text, n);
  if (strcmp(unique, name) != 0) name_list(&self->renamed, "%.50s as %.50s", name, unique);
  shardeal_status status = SHARDEAL_OK;
  tally_add(&self->taken, 0, unique, &status, self->error);
  return status;
}

/* --field renames a key, and --label makes it y or a column of that. */
static shardeal_status name_fields(settler *self) {
  shardeal_status status = SHARDEAL_OK;
  for (int i = 0; i < self->settings.count; i++) {
    import_setting setting = self->settings.items[i];
    size_t length;
    const char *name = named_by(setting, &length);
    int key = name ? find_key(self, name, length) : -1;
    if (key >= 0 && strcmp(setting.name, "field") == 0)
      snprintf(self->drafts[key].name, sizeof self->drafts->name, "%.*s",
               (int)(name - setting.value - 1), setting.value);
    if (key >= 0 && strcmp(setting.name, "label") == 0 && self->slots[key].part < 0)
      self->slots[key].part = self->labels++;
  }
  const char *reserved[] = {"offsets", "shardeal_strings", "edge_index", "edge_shift"};
  for (int i = 0; i < (self->job->request->cutoff > 0 ? 4 : 2); i++)
    tally_add(&self->taken, 0, reserved[i], &status, self->error);
  if (self->labels) tally_add(&self->taken, 0, "y", &status, self->error);
  for (int i = 0; !status && i < self->count; i++) {
    column_draft *draft = &self->drafts[self->order[i]], wish = *draft;
    if (self->labels == 1 && self->slots[self->order[i]].part == 0)
      memcpy(draft->name, "y", 2);
    else
      status = take_name(self, *wish.name ? wish.name : wish.key.name, draft->name);
  }
  return status;
}

static shardeal_status add_field(settler *self, const column_draft *draft, int *field) {
  const char *indexes = *draft->key.indexes ? draft->key.indexes : NULL, *given;
  size_t length = strlen(draft->name);
  for (int use = 0; (given = import_value_at(self->settings, "indexes", use)); use++)
    if (strncmp(given, draft->name, length) == 0 && given[length] == '=')
      indexes = given[length + 1] ? given + length + 1 : NULL;
  *field = shardeal_schema_field_count(self->job->schema);
  return shardeal_schema_add_field(self->job->schema, draft->name, draft->type,
                                   *draft->level ? draft->level : NULL, draft->ndim, draft->shape,
                                   indexes, self->error);
}

/* Several labels are the columns of y. Only NaN can mark one that a sample lacks. */
static shardeal_status add_labels(settler *self) {
  const char *names[COLUMN_MAX_KEYS];
  int64_t types = 0;
  for (int key = 0; key < self->survey->keys.count; key++) {
    const column_draft *draft = &self->drafts[key];
    column_slot *slot = &self->slots[key];
    if (slot->part < 0) continue;
    names[slot->part] = draft->key.name;
    if (self->labels > 1 && (*draft->level || draft->ndim))
      return shardeal_fail(self->error, SHARDEAL_ERROR_DATA,
                           "of several labels each is one number, but not '%s'", draft->name);
    bool has_gaps = draft->facts->samples < self->survey->samples;
    types |= 1 << draft->type | (has_gaps ? 1 << SHARDEAL_FLOAT16 : 0);
    if (self->labels > 1)
      slot->field = shardeal_schema_field_count(self->job->schema);
    else
      slot->part = -1;
  }
  column_draft y = {.key.indexes = "",
                    .name = "y",
                    .type = column_common_type(types),
                    .ndim = 1,
                    .shape = {self->labels}};
  shardeal_status status = self->labels > 1 ? add_field(self, &y, &(int){0}) : SHARDEAL_OK;
  return status ? status
                : import_keep_strings(self->job, "columns/y", names, self->labels, self->error);
}

static shardeal_status add_flag(settler *self, const column_draft *draft, column_slot *slot) {
  if (self->survey->is_alike)
    return shardeal_fail(self->error, SHARDEAL_ERROR_DATA,
                         "field '%s' is missing in %" PRId64 " of the %" PRId64
                         " samples; missing=\"fill\" fills it in",
                         draft->name, self->survey->samples - draft->facts->samples,
                         self->survey->samples);
  char name[SHARDEAL_MAX_NAME + 8];
  const char *slash = strrchr(draft->name, '/'), *base = slash ? slash + 1 : draft->name;
  snprintf(name, sizeof name, "%.*shas_%s", (int)(base - draft->name), draft->name, base);
  name_list(&self->partial, "%.80s (%" PRId64 ")", draft->name, draft->facts->samples);
  column_draft flag = {.key.indexes = "", .type = SHARDEAL_BOOL};
  shardeal_status status = take_name(self, name, flag.name);
  return status ? status : add_field(self, &flag, &slot->flag);
}

/* A column of the input is no flag, whatever its name, but a caller's own may be. */
static shardeal_status link_flags(const settler *self) {
  shardeal_schema *schema = self->job->schema;
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; !status && !self->survey->is_literal && f < shardeal_schema_field_count(schema);
       f++)
    status = shardeal_schema_set_presence(schema, shardeal_schema_field(schema, f)->name, NULL,
                                          self->error);
  for (int key = 0; !status && key < self->survey->keys.count; key++)
    if (self->slots[key].flag >= 0 && self->slots[key].part < 0)
      status = shardeal_schema_set_presence(
          schema, self->drafts[key].name,
          shardeal_schema_field(schema, self->slots[key].flag)->name, self->error);
  return status;
}

/* A label's are stored under its name in the input. */
static shardeal_status keep_categories(settler *self, int key) {
  const import_tally *labels = &self->survey->labels;
  const column_draft *draft = &self->drafts[key];
  name_list(&self->coded, "%.80s (%" PRId64 ")", draft->name,
            tally_start(labels, key + 1) - tally_start(labels, key));
  bool is_label = self->labels && strcmp(draft->name, "y") == 0;
  return tally_keep(labels, key, self->job, "categories",
                    is_label ? name_plain(draft->key.name).text : draft->name, self->error);
}

static shardeal_status set_units(const settler *self) {
  const import_tally *remarks = &self->survey->remarks;
  shardeal_schema *schema = self->job->schema;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; !status && i < remarks->count; i++) {
    const char *text = tally_text(remarks, i), *name = remark_name(remarks, i);
    int key = tally_group(remarks, i) == COLUMN_UNITS ? find_key(self, name, strlen(name)) : -1;
    if (key < 0 || self->slots[key].part >= 0 || self->slots[key].is_coded) continue;
    const shardeal_field *field = shardeal_schema_field(schema, self->slots[key].field);
    char units[SHARDEAL_MAX_NAME + 1];
    snprintf(units, sizeof units, "%.*s", (int)(name - 1 - text), text);
    status = *field->units
                 ? shardeal_fail(self->error, SHARDEAL_ERROR_DATA,
                                 "'%s' is in '%s' for some samples, and in '%s' for others", name,
                                 field->units, units)
                 : shardeal_schema_set_units(schema, field->name, units, self->error);
  }
  return status;
}

static shardeal_status add_fields(settler *self) {
  shardeal_status status = SHARDEAL_OK;
  const import_tally *remarks = &self->survey->remarks;
  for (int64_t i = 0; !status && i < remarks->count; i++)
    if (tally_group(remarks, i) == COLUMN_COUNTS)
      status = shardeal_schema_add_level(self->job->schema, remark_name(remarks, i), self->error);
  for (int i = 0; !status && i < self->count; i++) {
    const column_draft *draft = &self->drafts[self->order[i]];
    column_slot *slot = &self->slots[self->order[i]];
    slot->form = draft->form;
    slot->is_coded = draft->facts->has_labels;
    if (slot->part < 0 || self->labels == 1) status = add_field(self, draft, &slot->field);
    if (!status && slot->is_coded) status = keep_categories(self, self->order[i]);
  }
  if (!status && self->labels) status = add_labels(self);
  for (int i = 0; !status && i < self->count; i++)
    if (self->drafts[self->order[i]].facts->samples < self->survey->samples)
      status = add_flag(self, &self->drafts[self->order[i]], &self->slots[self->order[i]]);
  const char *given;
  for (int use = 0; !status && (given = import_value_at(self->settings, "indexes", use)); use++) {
    char name[SHARDEAL_MAX_NAME + 1];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(given, "="), given);
    if (shardeal_schema_find_field(self->job->schema, name) < 0)
      status =
          shardeal_fail(self->error, SHARDEAL_ERROR_ARGUMENT, "indexes: unknown field '%s'", name);
  }
  if (!status) status = set_units(self);
  return status ? status : link_flags(self);
}

static shardeal_status bound_growth(const settler *self, double *bytes) {
  double rows[SHARDEAL_MAX_LEVELS + 1] = {(double)self->survey->samples}; /* by level, plus 1 */
  double given = 0, made = 0, most = -1;
  const shardeal_schema *schema = self->job->schema;
  for (int i = 0; i < self->count; i++) {
    const column_facts *facts = self->drafts[self->order[i]].facts;
    int level = shardeal_schema_field(schema, self->slots[self->order[i]].field)->level;
    if (level >= 0 && rows[level + 1] < (double)facts->rows) rows[level + 1] = (double)facts->rows;
    given += (double)facts->elements;
  }
  const char *largest = "";
  for (int f = 0; f < shardeal_schema_field_count(schema); f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    double elements = rows[field->level + 1] * (double)field->row_elements;
    made += elements;
    *bytes += elements * (double)shardeal_type_size(field->type);
    if (elements > most) most = elements, largest = field->name;
  }
  if (made <= FREE_ELEMENTS || made <= MOST_GROWTH * given) return SHARDEAL_OK;
  return shardeal_fail(
      self->error, SHARDEAL_ERROR_DATA,
      "filling in what only some samples have would pass the limit of %d times the "
      "input; the largest field is '%s'",
      MOST_GROWTH, largest);
}

/* Each text becomes one note, which lists its names. */
static void tell_remarks(const settler *self) {
  const import_tally *remarks = &self->survey->remarks;
  name_listing names = {0};
  for (int64_t i = tally_start(remarks, COLUMN_LEFT_OUT); i < remarks->count; i++) {
    const char *text = tally_text(remarks, i), *name = remark_name(remarks, i);
    bool is_kept =
        tally_group(remarks, i) == COLUMN_LEFT_OUT && find_key(self, name, strlen(name)) >= 0;
    name_list(&names, "%s%s", name, is_kept ? " (in part)" : "");
    size_t length = (size_t)(name - text);
    if (i + 1 < remarks->count && strncmp(tally_text(remarks, i + 1), text, length) == 0) continue;
    bool advises = self->job->request->inputs.count && !strncmp(text, COLUMN_TEXT "\1", length);
    if (length > 1)
      import_note(self->job, "%.*s: %s%s", (int)length - 1, text, names.text,
                  advises ? "; --category NAME stores it as codes" : "");
    names = (name_listing){0};
  }
}

static void tell(const settler *self) {
  const import_job *job = self->job;
  tell_remarks(self);
  if (self->coded.count) import_note(job, "categories, stored as codes: %s", self->coded.text);
  if (self->partial.count)
    import_note(job,
                "only some of the %" PRId64 " samples have these; has_NAME marks them, and the "
                "others hold NaN, or 0 in an integer or bool field, or -1 for a category: %s",
                self->survey->samples, self->partial.text);
  if (self->renamed.count) import_note(job, "stored under another name: %s", self->renamed.text);
}

static shardeal_status list_texts(const import_tally *remarks, import_buffer *texts,
                                  shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  for (int64_t i = 0; !status && i < remarks->count; i++)
    if (strncmp(tally_text(remarks, i), COLUMN_TEXT "\1", sizeof COLUMN_TEXT) == 0)
      status = import_buffer_append(texts, remark_name(remarks, i),
                                    strlen(remark_name(remarks, i)) + 1, error);
  return status;
}

static shardeal_status draw_up(settler *self, double *bytes) {
  shardeal_status status = list_keys(self);
  for (int i = 0; !status && i < self->settings.count; i++)
    status = check_named(self, self->settings.items[i]);
  if (!status) status = list_texts(&self->survey->remarks, &self->job->texts, self->error);
  if (!status) status = name_fields(self);
  if (!status) status = column_choose_forms(self->survey, self->drafts, self->error);
  if (!status) status = add_fields(self);
  return status ? status : bound_growth(self, bytes);
}

/* A remark may say what became of the samples. */
static shardeal_status fail_empty(const import_job *job, const import_tally *remarks,
                                  shardeal_error *error) {
  shardeal_status status = import_fail_empty(job, error);
  for (int64_t i = tally_start(remarks, COLUMN_REMARK); error && i < remarks->count; i++) {
    const char *text = tally_text(remarks, i), *name = remark_name(remarks, i);
    shardeal_fail(error, status, "%s; %.*s: %s", error->message, (int)(name - 1 - text), text,
                  name);
  }
  return status;
}

static shardeal_status make_slots(column_fields *fields, int64_t count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  fields->slots = import_allocate(count, sizeof *fields->slots, &status, error);
  for (fields->count = 0; fields->slots && fields->count < count;)
    fields->slots[fields->count++] = (column_slot){.field = -1, .flag = -1, .part = -1};
  return status;
}

shardeal_status column_fields_settle(column_fields *fields, import_job *job, shardeal_status status,
                                     shardeal_error *error) {
  column_survey *survey = &fields->survey;
  status = column_survey_merge(survey, job, status, error);
  if (status) return status;
  if (survey->samples == 0) return fail_empty(job, &survey->remarks, error);
  fields->schema = job->schema;
  status = make_slots(fields, survey->keys.count, error);
  settler self = {survey,
                  fields->slots,
                  job,
                  job->request->settings,
                  .error = error,
                  .drafts =
                      import_allocate(survey->keys.count, sizeof(column_draft), &status, error)};
  if (self.drafts) status = draw_up(&self, &fields->bytes);
  status = import_agree(job, status, error);
  if (!status) status = tally_merge(&survey->remarks, job, error); /* which sorts the new ones in */
  if (!status) tell(&self);
  free(self.drafts);
  tally_free(&self.taken);
  if (status || self.count) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "there are no numbers to store");
}

shardeal_status column_fields_take(column_fields *fields, const shardeal_schema *schema,
                                   shardeal_error *error) {
  fields->schema = schema;
  shardeal_status status = make_slots(fields, shardeal_schema_field_count(schema), error);
  for (int f = 0; f < fields->count; f++) {
    const shardeal_field *field = shardeal_schema_field(schema, f);
    bool is_tensor = field->role == SHARDEAL_STRESS || field->role == SHARDEAL_VIRIAL;
    fields->slots[f].field = f;
    fields->slots[f].flag = field->presence;
    fields->slots[f].form = is_tensor && field->row_elements == 9               ? COLUMN_TENSOR
                            : field->role == SHARDEAL_FIXED || field->ndim == 0 ? COLUMN_REPEATED
                                                                                : COLUMN_EXACT;
  }
  return status;
}
