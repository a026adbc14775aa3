#include "base/categories.h"

#include <stdatomic.h>
#include <string.h>

/* One allocation. The text follows the pointers. */
typedef struct list {
  atomic_long references;
  int64_t bytes;
  const char *names[];
} list;

static list *list_of(const shardeal_field *field) {
  return (list *)(void *)((char *)field->categories - offsetof(list, names));
}

void shd_categories_retain(const shardeal_field *field) {
  if (field->categories) atomic_fetch_add(&list_of(field)->references, 1);
}

void shd_categories_release(shardeal_field *field) {
  if (field->categories && atomic_fetch_sub(&list_of(field)->references, 1) == 1)
    free(list_of(field));
  field->categories = NULL;
  field->category_count = 0;
}

int64_t shd_categories_bytes(const shardeal_field *field) {
  return field->categories ? list_of(field)->bytes : 0;
}

shardeal_status shd_categories_set(shardeal_field *field, const char *const *names, int64_t count,
                                   shardeal_error *error) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < count; i++) bytes += (int64_t)strlen(names[i]) + 1;
  shardeal_status status = SHARDEAL_OK;
  list *made = count ? shd_allocate((int64_t)sizeof *made + count * (int64_t)sizeof *names + bytes,
                                    1, &status, error)
                     : NULL;
  if (status) return status;
  if (made) {
    atomic_init(&made->references, 1);
    made->bytes = bytes;
    char *text = (char *)(made->names + count);
    for (int64_t i = 0; i < count; i++) {
      made->names[i] = text;
      text = stpcpy(text, names[i]) + 1;
    }
  }
  shd_categories_release(field);
  field->categories = made ? made->names : NULL;
  field->category_count = count;
  return SHARDEAL_OK;
}

bool shd_categories_cover(const shardeal_field *all, const shardeal_field *field) {
  int64_t bytes = shd_categories_bytes(field);
  return bytes <= shd_categories_bytes(all) &&
         (bytes == 0 || memcmp(*all->categories, *field->categories, (size_t)bytes) == 0);
}

/* A name that a list has twice goes by its first code, whose text lies first. */
static int compare_names(const void *a, const void *b) {
  const char *one = *(const char *const *)a, *other = *(const char *const *)b;
  int order = strcmp(one, other);
  return order ? order : (one > other) - (one < other);
}

typedef struct entry {
  const char *name;
  int64_t code;
} entry;

shardeal_status shd_categories_recode(const shardeal_field *all, const shardeal_field *field,
                                      int64_t *codes, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  int64_t count = all->category_count;
  entry *sorted = shd_allocate(count, sizeof *sorted, &status, error);
  if (!sorted) return status;
  for (int64_t c = 0; c < count; c++) sorted[c] = (entry){all->categories[c], c};
  qsort(sorted, (size_t)count, sizeof *sorted, compare_names);
  for (int64_t c = 0; c < field->category_count; c++) {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      int64_t middle = low + (high - low) / 2;
      if (strcmp(sorted[middle].name, field->categories[c]) < 0)
        low = middle + 1;
      else
        high = middle;
    }
    codes[c] =
        low < count && !strcmp(sorted[low].name, field->categories[c]) ? sorted[low].code : -1;
  }
  free(sorted);
  return SHARDEAL_OK;
}

static bool is_sorted(const shardeal_field *field) {
  for (int64_t c = 1; c < field->category_count; c++)
    if (strcmp(field->categories[c - 1], field->categories[c]) > 0) return false;
  return true;
}

shardeal_status shd_categories_merge(shardeal_field *all, const shardeal_field *field,
                                     shardeal_error *error) {
  if (shd_categories_cover(all, field)) return SHARDEAL_OK;
  shardeal_status status = SHARDEAL_OK;
  int64_t count = all->category_count;
  int64_t *codes = shd_allocate(field->category_count, sizeof *codes, &status, error);
  const char **names = shd_allocate(count + field->category_count, sizeof *names, &status, error);
  if (!status) status = shd_categories_recode(all, field, codes, error);
  if (!status) {
    for (int64_t c = 0; c < count; c++) names[c] = all->categories[c];
    for (int64_t c = 0; c < field->category_count; c++)
      if (codes[c] < 0) names[count++] = field->categories[c];
    if (is_sorted(all) && is_sorted(field))
      qsort((void *)names, (size_t)count, sizeof *names, compare_names);
    status = shd_categories_set(all, names, count, error);
  }
  free(codes);
  free((void *)names);
  return status;
}
