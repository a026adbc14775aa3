/* The places of the files' arrays. Whoever describes a file finds them, while HDF5 has it open, so
 * that no rank needs HDF5 to read samples later. */
#include "source/files/list.h"

#define WHAT "to tell where the arrays lie"

static int64_t count_of(const shd_files *files) {
  return (int64_t)files->source.part_count * files->places.count;
}

shardeal_status shd_places_open(shd_files *files, const shardeal_schema *first,
                                shardeal_error *error) {
  shd_places *places = &files->places;
  shardeal_status status = SHARDEAL_OK;
  places->count = first->field_count + first->level_count;
  places->keys = shd_allocate(places->count, sizeof *places->keys, &status, error);
  places->all = shd_allocate(count_of(files), sizeof *places->all, &status, error);
  for (int a = 0; !status && a < places->count; a++) places->keys[a] = shd_array_key(first, a);
  return status;
}

int shd_places_number(const shd_places *places, const shardeal_schema *schema, int number) {
  uint64_t key = shd_array_key(schema, number);
  for (int a = 0; a < places->count; a++)
    if (places->keys[(number + a) % places->count] == key) return (number + a) % places->count;
  return -1;
}

static void need_decodings(shd_files *files, shardeal_status *status, shardeal_error *error) {
  if (!files->places.decodings)
    files->places.decodings =
        shd_allocate(count_of(files), sizeof(shardeal_decoding), status, error);
}

shardeal_status shd_places_find(shd_files *files, int file, shd_reader *reader,
                                const shardeal_schema *catalog, shardeal_error *error) {
  shd_places *places = &files->places;
  shardeal_status status = SHARDEAL_OK;
  for (int number = 0; !status && number < catalog->field_count + catalog->level_count; number++) {
    int own = shd_places_number(places, catalog, number);
    if (own < 0) continue;
    int64_t at = (int64_t)file * places->count + own;
    shardeal_decoding decoding = {0};
    places->all[at] = shd_reader_place(reader, number, &decoding);
    if (decoding.stored) need_decodings(files, &status, error);
    if (decoding.stored && !status) places->decodings[at] = decoding;
  }
  return status;
}

static shardeal_status join_words(shd_team *job, shardeal_status status, void *items, int64_t count,
                                  size_t size, shardeal_error *error) {
  return shd_allreduce(job, status, WHAT, items, count * (int64_t)(size / sizeof(int64_t)), MPI_BOR,
                       error);
}

shardeal_status shd_places_share(shd_team *job, shardeal_status status, shd_files *files,
                                 shardeal_error *error) {
  shd_places *places = &files->places;
  int64_t count = count_of(files), decodes = places->decodings != NULL, chunks = 0;
  status = join_words(job, status, places->all, count, sizeof *places->all, error);
  status = join_words(job, status, &decodes, 1, sizeof decodes, error);
  if (!status && decodes) {
    need_decodings(files, &status, error);
    status = join_words(job, status, places->decodings, count, sizeof *places->decodings, error);
  }
  places->first_chunks = shd_allocate(count, sizeof *places->first_chunks, &status, error);
  for (int64_t at = 0; !status && at < count; at++) {
    const shd_place *place = &places->all[at];
    places->first_chunks[at] = chunks;
    if (place->chunk_rows) chunks = shd_add(chunks, shd_divide_up(place->rows, place->chunk_rows));
  }
  places->chunk_starts = shd_allocate(chunks, sizeof *places->chunk_starts, &status, error);
  return status;
}

void shd_places_free(shd_places *places) {
  free(places->keys);
  free(places->all);
  free(places->decodings);
  free(places->first_chunks);
  free((void *)places->chunk_starts);
}

shardeal_status shd_files_find_access(const shd_source *source, const shardeal_schema *wanted,
                                      shd_access *access, shardeal_error *error) {
  (void)error;
  const shd_files *files = (const shd_files *)source;
  const shd_places *places = &files->places;
  *access = SHD_DIRECT;
  for (int number = 0; number < wanted->field_count + wanted->level_count; number++)
    for (int64_t at = shd_places_number(places, wanted, number); at < count_of(files);
         at += places->count)
      *access = (shd_access)shd_max(*access, places->all[at].access);
  return SHARDEAL_OK;
}
