/* Every rank opens the file by itself, and a team opens it through MPI-IO as well. Collective reads
 * are for arrays whose rows are plain bytes in the file. Each rank reads the others by itself: HDF5
 * would fall back to that for a compound's members, and a damaged chunk that one rank can't inflate
 * would leave the other ranks waiting inside HDF5. */
#include "hdf5/reader.h"

#include "base/hash.h"
#include "hdf5/array.h"
#include "hdf5/conventions.h"
#include "hdf5/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READING "to read a file"

typedef struct array_source {
  shd_array array;
  shd_chunk_map chunks;
  shardeal_decoding decoding; /* if the reader decodes */
  bool is_in_this_file;
  bool is_decided; /* whether the team has settled how to read it */
  hid_t shared;    /* the array through MPI-IO, if it is read collectively */
} array_source;

struct shd_reader {
  char *path;
  const shardeal_schema *schema;
  shd_team *team;
  hid_t file, shared_file, transfer;
  int descriptor;
  bool decodes, fills_unwritten;
  array_source *sources; /* the fields, then the levels' offsets; each is opened on first use */
};

shardeal_status shd_file_version(int descriptor, uint64_t *hash, shardeal_error *error) {
  enum { STRETCHES = 4, BYTES = 8192 };
  struct stat info;
  if (fstat(descriptor, &info) != 0) return shd_fail_errno(error, errno, "can't read it");
  *hash = (uint64_t)info.st_size;
  off_t last = info.st_size > BYTES ? info.st_size - BYTES : 0;
  for (int i = 0; i < STRETCHES; i++) {
    char bytes[BYTES];
    ssize_t length = pread(descriptor, bytes, BYTES, last * i / (STRETCHES - 1));
    if (length < 0) return shd_fail_errno(error, errno, "can't read it");
    *hash = shd_hash_bytes(*hash, bytes, (size_t)length);
  }
  return SHARDEAL_OK;
}

int shd_reader_descriptor(const shd_reader *reader) {
  return reader->descriptor;
}

static shardeal_status open_alone(shd_reader *reader, const char *path, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  reader->path = shd_duplicate_text(path, &status, error);
  reader->sources = shd_allocate(reader->schema->field_count + reader->schema->level_count,
                                 sizeof *reader->sources, &status, error);
  if (!status) status = shd_file_open(path, &reader->file, error);
  if (status) return status;
  reader->descriptor = open(path, O_RDONLY | O_CLOEXEC);
  return reader->descriptor < 0 ? shd_fail_errno(error, errno, "can't open it") : SHARDEAL_OK;
}

/* `reader` is NULL on a rank that got no memory for it. */
static shardeal_status open_together(shd_reader *reader, shardeal_status status, const char *path,
                                     shd_team *team, shardeal_error *error) {
  uint64_t version = 0;
  if (reader && !status) status = shd_file_version(reader->descriptor, &version, error);
  if (reader && !status) reader->transfer = shd_collective_transfer(&status, error);
  /* HDF5 can hang in opening a file that differs between ranks. */
  status = shd_match(team, status, "the file's content", version, error);
  int64_t identity = shd_path_identity(path);
  int64_t least[] = {shd_path_suits_mpi(path), identity, ~identity};
  status = shd_allreduce(team, status, READING, least, 3, MPI_MIN, error);
  if (status || !least[0] || least[1] != ~least[2] || !reader) return status;
  /* MPI-IO needs more of a file system than reading does, so where it refuses, reading goes on. */
  status = shd_file_open_together(team, status, path, H5F_ACC_RDONLY, &reader->shared_file, error);
  int64_t is_open = reader->shared_file > 0;
  if (status != SHARDEAL_ERROR_IO) return status;
  shardeal_status asked = shd_allreduce(team, SHARDEAL_OK, READING, &is_open, 1, MPI_MAX, error);
  return asked || !is_open ? asked : status;
}

shardeal_status shd_reader_open(const char *path, const shardeal_schema *schema, shd_team *team,
                                shd_reader **reader, shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(team);
  shardeal_status status = SHARDEAL_OK;
  *reader = shd_allocate(1, sizeof **reader, &status, error);
  if (*reader) {
    **reader = (shd_reader){.schema = schema, .team = team, .descriptor = -1};
    status = open_alone(*reader, path, error);
  }
  if (team && team->size > 1)
    status = open_together(*reader, status, path, team, error);
  else if (team)
    status = shd_agree(team, status, READING, error);
  if (status) {
    shd_reader_close(*reader);
    *reader = NULL;
  }
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s", path);
}

void shd_reader_close(shd_reader *reader) {
  if (!reader) return;
  shd_hdf5_entry entry = shd_hdf5_enter(reader->shared_file > 0 ? reader->team : NULL);
  int count = reader->schema->field_count + reader->schema->level_count;
  for (int s = 0; reader->sources && s < count; s++) {
    shd_array_close(&reader->sources[s].array);
    shd_chunk_map_free(&reader->sources[s].chunks);
    shd_hdf5_release(reader->sources[s].shared);
  }
  if (reader->shared_file > 0 && !reader->team->timed_out) H5Fclose(reader->shared_file);
  if (reader->file > 0) H5Fclose(reader->file);
  shd_hdf5_release(reader->transfer);
  shd_hdf5_leave(entry);
  if (reader->descriptor >= 0) close(reader->descriptor);
  free(reader->sources);
  free(reader->path);
  free(reader);
}

void shd_reader_decode(shd_reader *reader, bool fills_unwritten) {
  reader->decodes = true;
  reader->fills_unwritten = fills_unwritten;
}

static shardeal_status find_decoding(const shd_reader *reader, array_source *source,
                                     const shardeal_field *field, shardeal_error *error) {
  shardeal_decoding *decoding = &source->decoding;
  *decoding = shd_decoding_none(source->array.member.element.type);
  if (field->index_count) return SHARDEAL_OK;
  shardeal_status status = shardeal_foreign_decoding(source->array.handle, decoding->stored,
                                                     decoding, &(uint32_t){0}, error);
  if (reader->fills_unwritten && !shardeal_type_is_float(decoding->type)) decoding->gap_count = 0;
  return status;
}

/* A decoded field has the type that holds the values of all the files. */
static bool is_as_listed(const shd_member *member, const shardeal_field *field, bool decodes) {
  shardeal_type stored = member->element.type;
  if (!field) return member->ndim == 1 && shardeal_type_is_integer(stored);
  bool fits = decodes ? shardeal_type_size(stored) <= shardeal_type_size(field->type)
                      : stored == field->type;
  return fits && member->ndim == field->ndim + 1 &&
         memcmp(member->length + 1, field->shape, (size_t)field->ndim * sizeof *field->shape) == 0;
}

/* False for an array that an external link leads to. */
static bool is_in_this_file(const shd_reader *reader, const shd_array *array) {
  shd_identity file, own;
  return !shd_hdf5_identify(reader->file, &file, NULL) &&
         !shd_hdf5_identify(array->handle, &own, NULL) && file.file == own.file;
}

static shardeal_status open_source(shd_reader *reader, int number, shardeal_error *error) {
  shd_array *array = &reader->sources[number].array;
  if (array->handle > 0) return SHARDEAL_OK;
  const shardeal_schema *schema = reader->schema;
  const shardeal_field *field = shardeal_schema_field(schema, number);
  char name[SHD_PATH_SIZE];
  snprintf(name, sizeof name, "%s%s", field ? "" : SHD_OFFSETS_GROUP "/",
           field ? field->name : schema->levels[number - schema->field_count]);
  shardeal_status status = shd_array_open(reader->file, name, array, error);
  reader->sources[number].is_in_this_file = !status && is_in_this_file(reader, array);
  if (!status && !is_as_listed(&array->member, field, reader->decodes))
    status = shardeal_fail(error, SHARDEAL_ERROR_DATA,
                           "its type or shape is not what it was when the data set was opened");
  if (!status && field && reader->decodes)
    status = find_decoding(reader, &reader->sources[number], field, error);
  if (status) shd_array_close(array);
  return status;
}

shardeal_status shd_reader_offsets(shd_reader *reader, int level, int64_t first, int64_t count,
                                   int64_t *offsets, shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  int number = reader->schema->field_count + level;
  shardeal_status status = open_source(reader, number, error);
  if (!status)
    status = shd_array_read_integers(&reader->sources[number].array, first, count, offsets, error);
  shd_hdf5_leave(entry);
  return shd_in_context(error, status, "%s: the offsets of level '%s'", reader->path,
                        reader->schema->levels[level]);
}

shardeal_status shd_reader_visit_places(shd_reader *reader, int number, shd_place_visitor visitor,
                                        shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  const array_source *source = &reader->sources[number];
  shardeal_status status = SHARDEAL_OK;
  if (!open_source(reader, number, NULL) &&
      (source->array.storage.is_elsewhere || !source->is_in_this_file))
    status = shd_visit_places(source->array.handle, visitor, error);
  shd_hdf5_leave(entry);
  if (status == SHARDEAL_ERROR_DATA) return SHARDEAL_OK; /* the catalog judges absent sources */
  return shd_in_context(error, status, "%s", reader->path);
}

static bool find_address(const shd_reader *reader, const shd_array *array, shd_place *place) {
  if (array->storage.chunk.ndim == 0) {
    haddr_t start = H5Dget_offset(array->handle); /* which counts the user block */
    place->address = (int64_t)(start & INT64_MAX);
    return start != HADDR_UNDEF;
  }
  size_t widths[2] = {0};
  hsize_t base = 0;
  shd_identity header;
  hid_t creation = H5Fget_create_plist(reader->file);
  bool is_known = H5Pget_sizes(creation, widths, widths + 1) >= 0 &&
                  H5Pget_userblock(creation, &base) >= 0 &&
                  !shd_hdf5_identify(array->handle, &header, NULL);
  shd_hdf5_release(creation);
  if (!is_known || widths[0] != 8 || widths[1] != 8) return false;
  int64_t address;
  memcpy(&address, header.place, sizeof address);
  place->base = (int64_t)base;
  place->chunk_rows = (int64_t)array->storage.chunk.length[0];
  return shd_find_chunk_index(reader->descriptor, address, place) &&
         shd_storage_is_whole(array->handle, &array->storage);
}

shd_place shd_reader_place(shd_reader *reader, int number, shardeal_decoding *decoding) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  const array_source *source = &reader->sources[number];
  const shd_array *array = &source->array;
  bool is_open = !open_source(reader, number, NULL);
  shd_place place = {.type = (uint8_t)array->member.element.type,
                     .is_swapped = array->member.element.swapped,
                     .rows = (int64_t)array->shape.length[0]};
  bool is_empty = place.rows == 0 || shd_shape_row_bytes(&array->shape) == 0;
  if (!is_open || (!is_empty && (array->is_member || !source->is_in_this_file ||
                                 !shd_storage_is_plain(&array->storage) ||
                                 !find_address(reader, array, &place))))
    place = (shd_place){.access = array->storage.is_filtered ? SHD_INFLATED : SHD_THROUGH_HDF5};
  else if (source->decoding.stored && shd_decoding_acts(&source->decoding))
    *decoding = source->decoding;
  shd_hdf5_leave(entry);
  return place;
}

int64_t shd_reader_inflated_rows(shd_reader *reader, int field) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  const shd_storage *storage = &reader->sources[field].array.storage;
  bool is_inflated = !open_source(reader, field, NULL) && storage->is_filtered;
  shd_hdf5_leave(entry);
  return is_inflated ? (int64_t)storage->chunk.length[0] : 0;
}

/* Collective and agreed. */
static shardeal_status decide(shd_reader *reader, int field, shardeal_error *error) {
  array_source *source = &reader->sources[field];
  const shd_array *array = &source->array;
  shardeal_status status = open_source(reader, field, error);
  int64_t together =
      !status && !array->is_member && shd_storage_is_plain(&array->storage) &&
      source->is_in_this_file &&
      (reader->team->rank > 0 || shd_storage_is_whole(array->handle, &array->storage));
  status = shd_allreduce(reader->team, status, READING, &together, 1, MPI_MIN, error);
  if (!status && together) {
    hid_t shared = H5Dopen2(reader->shared_file, reader->schema->fields[field].name, H5P_DEFAULT);
    status = shd_agree(reader->team, shd_hdf5(shared, error), READING, error);
    if (status)
      shd_hdf5_release(shared);
    else
      source->shared = shared;
  }
  source->is_decided = !status;
  return status;
}

static shardeal_status read_together(const shd_reader *reader, const array_source *source,
                                     int64_t first, int64_t count, char *rows,
                                     shardeal_error *error) {
  shd_run run = {0};
  shardeal_status status = shd_array_run(&source->array, first, count, &run, error);
  int64_t pieces = status ? 0 : shd_run_pieces(&run);
  status = shd_allreduce(reader->team, status, READING, &pieces, 1, MPI_MAX, error);
  if (status) return status;
  for (int64_t number = 0; number < pieces; number++) {
    shd_piece piece = {0};
    if (!status) status = shd_piece_select(&run, number, &piece, error);
    shardeal_status agreed = status = shd_agree(reader->team, status, READING, error);
    char nothing;
    if (!agreed)
      status =
          shd_hdf5(H5Dread(source->shared, source->array.reading, piece.in_memory, piece.in_file,
                           reader->transfer, rows ? rows + piece.offset : &nothing),
                   error);
    shd_piece_release(&piece);
    if (agreed) break;
  }
  if (!status) shd_array_make_native(&source->array, rows, count);
  return status;
}

static shardeal_status read_rows(shd_reader *reader, bool is_together, int field, int64_t first,
                                 int64_t count, void *rows, shardeal_error *error) {
  shd_hdf5_entry entry = shd_hdf5_enter(is_together ? reader->team : NULL);
  const array_source *source = &reader->sources[field];
  shardeal_status status = is_together && !source->is_decided ? decide(reader, field, error)
                                                              : open_source(reader, field, error);
  if (!status)
    status = is_together && source->shared > 0
                 ? read_together(reader, source, first, count, rows, error)
                 : shd_array_read(&source->array, first, count, rows, error);
  shd_hdf5_leave(entry);
  const shardeal_field *about = &reader->schema->fields[field];
  if (!status && reader->decodes)
    status = shardeal_foreign_decode(&source->decoding, rows, about->type,
                                     count * about->row_elements, error);
  return shd_in_context(error, status, "%s: field '%s'", reader->path, about->name);
}

shardeal_status shd_reader_rows(shd_reader *reader, int field, int64_t first, int64_t count,
                                void *rows, shardeal_error *error) {
  return read_rows(reader, reader->shared_file > 0, field, first, count, rows, error);
}

shardeal_status shd_reader_rows_alone(shd_reader *reader, int field, int64_t first, int64_t count,
                                      void *rows, shardeal_error *error) {
  return read_rows(reader, false, field, first, count, rows, error);
}

void shd_reader_announce(shd_reader *reader, int field, int64_t first, int64_t count) {
  shd_hdf5_entry entry = shd_hdf5_enter(NULL);
  array_source *source = &reader->sources[field];
  if (count > 0 && !open_source(reader, field, NULL) && source->is_in_this_file)
    shd_read_ahead(reader->descriptor, &source->array, &source->chunks, first, count);
  shd_hdf5_leave(entry);
}
