/* The option rotate: each sample turns by a random rotation, a function of seed, epoch and id. */
#include "geometry/rotation.h"
#include "base/roles.h"
#include "derive/derivation.h"
#include "plan/random.h"

#define BAD SHARDEAL_ERROR_ARGUMENT

/* How one field turns: as items of `width` numbers. */
typedef struct turn {
  void (*rotate)(const shd_rotation *rotation, double *items, int64_t count);
  int width;
} turn;

typedef struct rotation {
  const shardeal_schema *schema;
  turn *turns; /* by field of the view; zeroed for one that is left alone */
  int field_count;
} rotation;

static bool is_asked(const shd_origin *origin) {
  return origin->settings->rotate.count > 0 &&
         (origin->settings->rotate.values[0] ||
          strcmp(origin->settings->rotate.names[0], "off") != 0);
}

/* One step's row: without the first axis, if the field is a window. */
static shardeal_field row_of(const shd_origin *origin, int number) {
  shardeal_field field = origin->view->fields[number];
  if (!origin->reach.count || !origin->from[number].offsets) return field;
  field.row_elements /= field.shape[0];
  memmove(field.shape, field.shape + 1, (size_t)--field.ndim * sizeof *field.shape);
  return field;
}

static int64_t last_axis(const shardeal_field *field) {
  return field->ndim > 0 ? field->shape[field->ndim - 1] : 0;
}

static shardeal_status choose_turn(const shardeal_field *field, shd_direction direction,
                                   turn *chosen, shardeal_error *error) {
  int64_t last = field->role ? field->row_elements : last_axis(field);
  bool is_matrix =
      last == 9 || (last == 3 && field->ndim > 1 && field->shape[field->ndim - 2] == 3);
  if (direction == SHD_SCALAR) return SHARDEAL_OK;
  if (!shardeal_type_is_float(field->type))
    return shardeal_fail(error, BAD, "field '%s' holds %s, and only floats can be rotated",
                         field->name, shardeal_type_name(field->type));
  if (direction == SHD_VECTOR && (last == 3 || field->role == SHARDEAL_CELL))
    *chosen = (turn){shd_rotate_vectors, 3};
  else if (direction == SHD_TENSOR && (is_matrix || last == 6))
    *chosen = is_matrix ? (turn){shd_rotate_tensors, 9} : (turn){shd_rotate_voigt, 6};
  else
    return shardeal_fail(
        error, BAD,
        "field '%s' is no %s: a vector's last axis has 3 numbers, and a tensor is 3 x 3, 9 or 6",
        field->name, direction == SHD_VECTOR ? "vector" : "tensor");
  return SHARDEAL_OK;
}

static bool may_have_direction(const shardeal_field *field) {
  if (field->role) return field->role == SHARDEAL_FIXED && field->row_elements == 3;
  int64_t size = field->row_elements <= 9 ? field->row_elements : last_axis(field);
  return shardeal_type_is_float(field->type) && (size == 3 || size == 6 || size == 9);
}

/* `named` is what the option says of the field, or NULL. */
static shardeal_status find_direction(const shardeal_field *field, const char *named,
                                      shd_direction *direction, shardeal_error *error) {
  shd_direction usual = shd_role_rules[field->role].direction;
  *direction = !named          ? usual
               : *named == 'v' ? SHD_VECTOR
               : *named == 't' ? SHD_TENSOR
                               : SHD_SCALAR;
  if (usual && *direction != usual && !field->is_spare)
    return shardeal_fail(error, BAD, "field '%s' has the role %s, and always turns as %s",
                         field->name, shd_role_rules[field->role].name,
                         usual == SHD_VECTOR ? "vectors do" : "a tensor does");
  if (named || !may_have_direction(field)) return SHARDEAL_OK;
  if (field->role)
    return shardeal_fail(
        error, BAD,
        "field '%s' fixes single axes, which can't be turned; leave it out, or add "
        "%s=scalar to keep it as it is",
        field->name, field->name);
  return shardeal_fail(error, BAD,
                       "field '%s' may have a direction; add %s=vector, %s=tensor or %s=scalar",
                       field->name, field->name, field->name, field->name);
}

static shardeal_status check_named(const shd_list *asked, const shardeal_schema *view,
                                   shardeal_error *error) {
  for (int i = 0, field; i < asked->count; i++) {
    if (!asked->values[i] && strcmp(asked->names[i], "on") == 0) continue;
    shardeal_status status = shd_schema_need_field(view, asked->names[i], &field, error);
    if (status) return status;
    if (!asked->values[i])
      return shardeal_fail(error, BAD, "say whether '%s' is a vector or a tensor: %s=vector",
                           asked->names[i], asked->names[i]);
  }
  for (int f = 0; f < view->field_count; f++)
    if (view->fields[f].role == SHARDEAL_POSITIONS) return SHARDEAL_OK;
  return shd_schema_need_role(view, SHARDEAL_POSITIONS, &(int){0}, error);
}

static shardeal_status describe(void *state, shd_delivered *delivered, shardeal_error *error) {
  rotation *self = state;
  const shd_list *asked = &delivered->origin.settings->rotate;
  const shardeal_schema *view = self->schema = delivered->origin.view;
  shardeal_status status = check_named(asked, view, error);
  self->turns =
      shd_allocate(self->field_count = view->field_count, sizeof *self->turns, &status, error);
  /* A mistake in what the option names is told before a field that it leaves open. */
  for (int is_named = 1; is_named >= 0; is_named--)
    for (int f = 0; !status && f < view->field_count; f++) {
      shardeal_field field = row_of(&delivered->origin, f);
      int item = shd_list_find(asked, field.name);
      if ((item >= 0) != is_named) continue;
      shd_direction direction;
      status = find_direction(&field, item < 0 ? NULL : asked->values[item], &direction, error);
      if (!status) status = choose_turn(&field, direction, &self->turns[f], error);
    }
  return status;
}

static shardeal_status derive(const void *state, shd_workspace *work, shd_sample *sample,
                              shardeal_error *error) {
  const rotation *self = state;
  shd_rotation drawn = shd_rotation_draw(
      shd_hash(shd_key(sample->seed, SHD_FOR_ROTATION, sample->epoch), (uint64_t)sample->id));
  shardeal_status status = SHARDEAL_OK;
  for (int f = 0; f < self->field_count; f++) {
    if (!self->turns[f].rotate) continue;
    const shardeal_field *field = &self->schema->fields[f];
    int64_t count = field->row_elements * shd_rows_on(sample, field->level);
    double *wide = shd_arena_convert(work->arena, sample->values[f], field->type, SHARDEAL_FLOAT64,
                                     count, &status, error);
    if (!wide) break;
    self->turns[f].rotate(&drawn, wide, count / self->turns[f].width);
    sample->values[f] = field->type == SHARDEAL_FLOAT64
                            ? (void *)wide
                            : shd_arena_convert(work->arena, wide, SHARDEAL_FLOAT64, field->type,
                                                count, &status, error);
  }
  return status;
}

static void free_state(void *state) {
  free(((rotation *)state)->turns);
}

const shd_derivation shd_derive_rotation = {.option = "rotate",
                                            .is_asked = is_asked,
                                            .state_size = sizeof(rotation),
                                            .describe = describe,
                                            .derive = derive,
                                            .free_state = free_state};
