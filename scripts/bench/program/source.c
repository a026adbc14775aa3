#include "source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

shardeal_status bench_source_open(bench_source *source, size_t size, size_t piece,
                                  shardeal_error *error) {
  *source = (bench_source){.size = size > piece ? size : piece};
  source->array = malloc(source->size + 1);
  source->target = malloc(piece + 1);
  if (!source->array || !source->target)
    return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "no memory for a baseline's array of %s",
                         cli_bytes((double)source->size).text);
#ifdef MADV_HUGEPAGE /* as the library's store has them */
  madvise(source->array - (uintptr_t)source->array % (uintptr_t)getpagesize(), source->size,
          MADV_HUGEPAGE);
#endif
  memset(source->array, 1, source->size); /* untouched pages would all be the same page */
  return SHARDEAL_OK;
}

void bench_source_close(bench_source *source) {
  free(source->array);
  free(source->target);
}

const char *bench_source_next(bench_source *source, size_t piece) {
  if (source->place + piece > source->size) source->place = 0;
  source->place += piece;
  return source->array + source->place - piece;
}
