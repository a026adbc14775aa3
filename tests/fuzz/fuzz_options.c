/* Sets an option for each line. Its first byte picks one, or, past the last, starts a name. */
#include "fuzz.h"

#include <shardeal/options.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  shardeal_options *options;
  require(!shardeal_options_create(&options, NULL), "options can be made");
  char *text = copy_as_text(data, size);
  for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
    const shardeal_option_info *option = shardeal_option_at((unsigned char)*line - '0');
    char *value = option ? line + 1 : line;
    const char *name = option ? option->name : strsep(&value, "=");
    shardeal_error error = {""};
    shardeal_status status = shardeal_options_set(options, name, value, &error);
    require_message(status, &error);
    const char *kept = shardeal_options_get(options, name);
    require(status || (value ? kept && strcmp(kept, value) == 0 : !kept), "a value is kept");
  }
  free(text);
  shardeal_options_destroy(options);
  return 0;
}
