#include "import/options.h"

#include <string.h>

const char *import_value(import_settings settings, const char *name) {
  for (int i = settings.count - 1; i >= 0; i--)
    if (strcmp(settings.items[i].name, name) == 0) return settings.items[i].value;
  return NULL;
}

const char *import_value_at(import_settings settings, const char *name, int use) {
  for (int i = 0; i < settings.count; i++)
    if (strcmp(settings.items[i].name, name) == 0 && use-- == 0) return settings.items[i].value;
  return NULL;
}

bool import_is(import_settings settings, const char *name, const char *word) {
  const char *value = import_value(settings, name);
  return value && strcmp(value, word) == 0;
}
