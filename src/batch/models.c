/* A model's arrays. A pool remembers the first form that is asked of one of its batches. */
#include "base/arithmetic.h"
#include "batch/batch.h"
#include "geometry/ruler.h"

#define BAD SHARDEAL_ERROR_ARGUMENT

static const shardeal_array *array_of(const shardeal_batch *batch, int field) {
  return &batch->arrays[batch->spec->fields[field].values];
}

static shardeal_status check_field(const shardeal_spec *spec, int number, int level,
                                   int64_t elements, shardeal_error *error) {
  const shardeal_field *field = shardeal_schema_field(spec->schema, number);
  if (number == -1 || (field && field->level == level && field->row_elements == elements &&
                       !shd_spec_is_padded(spec, level) && !field->index_count == (elements != 2)))
    return SHARDEAL_OK;
  return shardeal_fail(error, BAD, "field %d doesn't suit its place in a model's form", number);
}

/* The level of a field that must have one. Without that, a number that no level has. */
static int level_of(const shardeal_spec *spec, int number) {
  const shardeal_field *field = shardeal_schema_field(spec->schema, number);
  return field && field->level != SHARDEAL_PER_SAMPLE ? field->level : SHARDEAL_MAX_LEVELS;
}

static int edge_level(const shardeal_spec *spec, const shardeal_model_form *form) {
  return level_of(spec, form->shift >= 0 ? form->shift : form->swapped);
}

static shardeal_status check_form(const shardeal_spec *spec, const shardeal_model_form *form,
                                  shardeal_error *error) {
  if (!form || (form->type != SHARDEAL_FLOAT32 && form->type != SHARDEAL_FLOAT64) ||
      form->species_count < 0 || form->species_count > SHARDEAL_MAX_SPECIES ||
      (form->cell >= 0 && form->shift < 0))
    return shardeal_fail(error, BAD,
                         "a model's form needs float32 or float64, up to %d species, and the "
                         "shifts for its offsets",
                         SHARDEAL_MAX_SPECIES);
  shardeal_status status = check_field(spec, form->swapped, edge_level(spec, form), 2, error);
  if (!status) status = check_field(spec, form->shift, edge_level(spec, form), 3, error);
  if (!status) status = check_field(spec, form->cell, SHARDEAL_PER_SAMPLE, 9, error);
  return status ? status
                : check_field(spec, form->elements, level_of(spec, form->elements), 1, error);
}

static void write_swapped(const shardeal_batch *batch, int field, shardeal_model_arrays *made) {
  for (int64_t column = 0; column < 2; column++) {
    shd_index_column from = shd_batch_index_column(batch, field, 0, 1 - column);
    int64_t *to = made->index + column * made->edges;
    if (from.type == SHARDEAL_INT64 && from.stride == 1)
      memcpy(to, from.first, (size_t)made->edges * sizeof *to);
    else
      shd_shift_indices(from, (shd_index_column){to, SHARDEAL_INT64, 1}, made->edges, 0);
  }
}

/* It stores four lanes, the last of which the next edge overwrites. Each array has room for that.
 */
SHD_KERNEL void put_offsets(bool is_wide, const void *shifts, const double *cell, int64_t first,
                            int64_t end, void *offsets) {
  shd_ruler ruler;
  shd_ruler_init(&ruler, NULL, cell, NULL);
  const double *wide = shifts;
  const float *narrow = shifts;
  for (int64_t at = 3 * first; at < 3 * end; at += 3) {
    shd_point offset = (is_wide ? wide[at] : narrow[at]) * ruler.cell[0] +
                       (is_wide ? wide[at + 1] : narrow[at + 1]) * ruler.cell[1] +
                       (is_wide ? wide[at + 2] : narrow[at + 2]) * ruler.cell[2];
    shd_narrow_point rounded = __builtin_convertvector(offset, shd_narrow_point);
    if (is_wide)
      memcpy((double *)offsets + at, &offset, sizeof offset);
    else
      memcpy((float *)offsets + at, &rounded, sizeof rounded);
  }
}

SHD_KERNEL void put_shifts(bool is_wide, const int32_t *from, int32_t sign, int64_t first,
                           int64_t end, void *shifts) {
  for (int64_t at = 3 * first; at < 3 * end; at++)
    if (is_wide)
      ((double *)shifts)[at] = (from ? (double)from[at] : ((double *)shifts)[at]) * sign;
    else
      ((float *)shifts)[at] = (from ? (float)from[at] : ((float *)shifts)[at]) * (float)sign;
}

/* A sample at a time, so that its shifts are still in the cache for its offsets. */
SHD_KERNEL shardeal_status put_edges(const shardeal_batch *batch, const shardeal_model_form *form,
                                     int64_t samples, bool is_wide, shardeal_model_arrays *made,
                                     shardeal_error *error) {
  const shardeal_array *shift = array_of(batch, form->shift);
  const shardeal_array *cells = made->offsets ? array_of(batch, form->cell) : NULL;
  const int32_t *whole = shift->type == SHARDEAL_INT32 ? shift->data : NULL;
  shardeal_status status = whole ? SHARDEAL_OK
                                 : shardeal_convert(shift->data, shift->type, made->shifts,
                                                    form->type, 3 * made->edges, error);
  int level = edge_level(batch->spec, form);
  for (int64_t place = 0; !status && place < samples; place++) {
    int64_t first = shd_batch_start(batch, level, place);
    int64_t end = first + shd_batch_count(batch, level, place);
    put_shifts(is_wide, whole, form->negates ? -1 : 1, first, end, made->shifts);
    if (!cells) continue;
    double cell[9];
    status =
        shardeal_convert((char *)cells->data + 9 * (size_t)place * shardeal_type_size(cells->type),
                         cells->type, cell, SHARDEAL_FLOAT64, 9, error);
    for (int i = 0; i < 9; i++) cell[i] = isnan(cell[i]) ? 0 : cell[i];
    put_offsets(is_wide, made->shifts, cell, first, end, made->offsets);
  }
  return status;
}

SHD_AVX2 static shardeal_status put_edges_avx2(const shardeal_batch *batch,
                                               const shardeal_model_form *form, int64_t samples,
                                               shardeal_model_arrays *made, shardeal_error *error) {
  return form->type == SHARDEAL_FLOAT64 ? put_edges(batch, form, samples, true, made, error)
                                        : put_edges(batch, form, samples, false, made, error);
}

static shardeal_status write_species(const shardeal_batch *batch, const shardeal_model_form *form,
                                     shardeal_model_arrays *made, shardeal_error *error) {
  const shardeal_array *z = array_of(batch, form->elements);
  int16_t places[UINT8_MAX + 1];
  memset(places, -1, sizeof places);
  for (int k = 0; k < form->species_count; k++) places[form->species[k]] = (int16_t)k;
  shardeal_status status =
      shardeal_convert(z->data, z->type, made->species, SHARDEAL_INT64, made->atoms, error);
  size_t size = shardeal_type_size(form->type), row = (size_t)form->species_count * size;
  if (made->one_hot) memset(made->one_hot, 0, (size_t)made->atoms * row);
  for (int64_t atom = 0; !status && atom < made->atoms; atom++) {
    int64_t number = made->species[atom];
    int64_t place = made->species[atom] = number >= 0 && number <= UINT8_MAX ? places[number] : -1;
    if (!made->one_hot || place < 0) continue;
    if (form->type == SHARDEAL_FLOAT64)
      ((double *)made->one_hot)[atom * form->species_count + place] = 1;
    else
      ((float *)made->one_hot)[atom * form->species_count + place] = 1;
  }
  return status;
}

static int64_t rows_before(const shardeal_batch *batch, int level, int64_t place) {
  return level == SHARDEAL_MAX_LEVELS ? 0 : shd_batch_start(batch, level, place);
}

/* One block, whose arrays are aligned. */
static shardeal_model_arrays *allocate(const shardeal_model_form *form, int64_t edges,
                                       int64_t atoms, shardeal_status *status,
                                       shardeal_error *error) {
  enum { ARRAYS = 5 };
  int64_t size = (int64_t)shardeal_type_size(form->type), has_species = form->elements >= 0;
  const bool asked[ARRAYS] = {form->swapped >= 0, form->shift >= 0, form->cell >= 0, has_species,
                              has_species && form->one_hot};
  const int64_t sizes[ARRAYS] = {16 * edges, 3 * size * edges, 3 * size * edges, 8 * atoms,
                                 size * form->species_count * atoms};
  int64_t starts[ARRAYS], bytes = shd_round_up(sizeof(shardeal_model_arrays), SHD_ALIGNMENT);
  for (int a = 0; a < ARRAYS; a++) {
    starts[a] = bytes;
    if (asked[a]) bytes += shd_round_up(sizes[a] + size, SHD_ALIGNMENT);
  }
  char *block = malloc((size_t)bytes + SHD_ALIGNMENT), *arrays[ARRAYS];
  if (!block) return *status = shd_fail_memory(error, bytes), NULL;
  for (int a = 0; a < ARRAYS; a++)
    arrays[a] = asked[a] ? block + -(uintptr_t)block % SHD_ALIGNMENT + starts[a] : NULL;
  shardeal_model_arrays *made = (void *)block;
  *made = (shardeal_model_arrays){
      edges, atoms, (void *)arrays[0], arrays[1], arrays[2], (void *)arrays[3], arrays[4]};
  return made;
}

static shardeal_status make(const shardeal_batch *batch, const shardeal_model_form *form,
                            shardeal_model_arrays **arrays, shardeal_error *error) {
  const shardeal_spec *spec = batch->spec;
  int64_t samples = batch->size;
  while (samples > 0 && shd_batch_words(batch, 0)[samples - 1] < 0) samples--;
  shardeal_status status = SHARDEAL_OK;
  shardeal_model_arrays *made =
      allocate(form, rows_before(batch, edge_level(spec, form), samples),
               rows_before(batch, level_of(spec, form->elements), samples), &status, error);
  if (!made) return status;
  if (made->index) write_swapped(batch, form->swapped, made);
  if (made->shifts)
    status = shd_has_avx2()
                 ? put_edges_avx2(batch, form, samples, made, error)
                 : put_edges(batch, form, samples, form->type == SHARDEAL_FLOAT64, made, error);
  if (!status && made->species) status = write_species(batch, form, made, error);
  if (status)
    free(made);
  else
    *arrays = made;
  return status;
}

/* What fails here fails again, and is reported, when the arrays are asked for. */
void shd_batch_prepare_model_arrays(shardeal_batch *batch) {
  const shardeal_model_form *form = shd_pool_model_form(batch->pool, NULL);
  shardeal_model_arrays *made = NULL;
  if (form && !make(batch, form, &made, NULL)) batch->model_arrays = made;
}

shardeal_status shardeal_batch_model_arrays(shardeal_batch *batch, const shardeal_model_form *form,
                                            bool may_have_changed, shardeal_model_arrays **arrays,
                                            shardeal_error *error) {
  *arrays = NULL;
  shardeal_status status = check_form(batch->spec, form, error);
  if (status) return status;
  const shardeal_model_form *usual =
      shd_pool_model_form(batch->pool, may_have_changed ? NULL : form);
  if (!may_have_changed && usual && memcmp(usual, form, sizeof *form) == 0)
    *arrays = atomic_exchange(&batch->model_arrays, NULL);
  return *arrays ? SHARDEAL_OK : make(batch, form, arrays, error);
}
