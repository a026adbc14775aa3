#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <strings.h>

bool shd_parse_unsigned(const char *text, uint64_t *value) {
  char *end;
  errno = 0;
  *value = strtoull(text, &end, 10);
  return isdigit((unsigned char)*text) && !*end && !errno;
}

bool shd_parse_integer(const char *text, int64_t *value) {
  char *end;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return end != text && !*end && !errno;
}

const char *shd_scan_real(const char *text, double *value) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) return NULL;
  char *end;
  *value = strtod_l(text, &end, plain);
  freelocale(plain);
  return end == text ? NULL : end;
}

bool shd_parse_real(const char *text, double *value) {
  const char *rest = shd_scan_real(text, value);
  return rest && !*rest;
}

bool shd_parse_size(const char *text, int64_t *bytes) {
  static const char prefixes[] = "KMGTP";
  double value;
  const char *unit = shd_scan_real(text, &value);
  if (!unit) return false;
  unit += strspn(unit, " ");
  const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
  if (prefix) {
    value *= (double)((int64_t)1 << (10 * (prefix - prefixes + 1)));
    unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
  }
  if ((*unit && strcasecmp(unit, "B") != 0) || !(value >= 1 && value < 0x1p62)) return false;
  *bytes = (int64_t)value;
  return true;
}

static char *trim(char *text) {
  text += strspn(text, " ");
  for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';) text[--length] = '\0';
  return text;
}

shardeal_status shd_list_parse(const char *text, bool has_values, shd_list *list,
                               shardeal_error *error) {
  size_t count = 1, length = strlen(text);
  for (const char *at = text; *at; at++) count += *at == ',';
  shardeal_status status = SHARDEAL_OK;
  const char **pointers =
      shd_allocate((int64_t)(2 * count * sizeof *pointers + length + 1), 1, &status, error);
  *list = (shd_list){0};
  if (!pointers) return status;
  *list = (shd_list){.names = pointers, .values = pointers + count};
  for (char *rest = memcpy(pointers + 2 * count, text, length + 1); rest; list->count++) {
    char *item = strsep(&rest, ","), *equals = has_values ? strrchr(item, '=') : NULL;
    if (equals) {
      *equals = '\0';
      list->values[list->count] = trim(equals + 1);
    }
    list->names[list->count] = trim(item);
  }
  return SHARDEAL_OK;
}

void shd_list_free(shd_list *list) {
  free(list->names);
  *list = (shd_list){0};
}

bool shd_is_same_name(const char *a, const char *b) {
  return strcmp(a + (*a == '/'), b + (*b == '/')) == 0;
}

int shd_list_find(const shd_list *list, const char *name) {
  for (int i = 0; i < list->count; i++)
    if (shd_is_same_name(list->names[i], name)) return i;
  return -1;
}
