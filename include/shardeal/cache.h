/* The cache holds what can be made again: the packed forms of other formats' files, and what
 * passes over a data set have worked out. */
#ifndef SHARDEAL_CACHE_H
#define SHARDEAL_CACHE_H

#include <shardeal/status.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Local. Sets `path` to the cache's folder, which need not exist: SHARDEAL_CACHE, or else shardeal
 * in the user's cache folder. Fails if there is none, as with SHARDEAL_CACHE=off. */
SHARDEAL_API SHARDEAL_CHECKED shardeal_status shardeal_cache_folder(char *path, size_t size,
                                                                    shardeal_error *error);

#ifdef __cplusplus
}
#endif

#endif
