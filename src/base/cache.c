#include <shardeal/cache.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

shardeal_status shardeal_cache_folder(char *path, size_t size, shardeal_error *error) {
  const char *own = getenv("SHARDEAL_CACHE"), *user = getenv("XDG_CACHE_HOME");
  const char *home = getenv("HOME");
  if (own && strcmp(own, "off") == 0)
    return shardeal_fail(error, SHARDEAL_ERROR_IO, "the cache is off");
  int length = own && *own            ? snprintf(path, size, "%s", own)
               : user && *user == '/' ? snprintf(path, size, "%s/shardeal", user)
               : home && *home        ? snprintf(path, size, "%s/.cache/shardeal", home)
                                      : -1;
  if (length >= 0 && (size_t)length < size) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_IO, "the cache has no folder: %s",
                       length < 0 ? "HOME is not set" : "its path is too long");
}
