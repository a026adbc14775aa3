/* Reads files through the catalog and the reader, for test_reading.py to hold against h5py.
 *
 *   read_files OUT [PATH FIELDS SAMPLE_AXIS]...      "" leaves a choice open
 *
 * For case C, rank R writes its outcome to OUT/C.R, and its run of array A's rows to OUT/C.R.A.
 * Rank 1 gets no rows, and the others read theirs in two calls. */
#include "base/arithmetic.h"
#include "hdf5/catalog.h"
#include "hdf5/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Takes the place of the C library's, also for HDF5, to stand in for a file system without locks.
 */
int flock(int fd, int operation) {
  if (!getenv("WITHOUT_LOCKS")) return (int)syscall(SYS_flock, fd, operation);
  errno = ENOLCK;
  return -1;
}

/* Likewise, for copies that were made at one moment on empty disks. */
int stat(const char *restrict file, struct stat *restrict buf) {
  int result = fstatat(AT_FDCWD, file, buf, 0);
  if (getenv("FILES_ALIKE")) {
    buf->st_ino = 2;
    buf->st_ctim = (struct timespec){0};
  }
  return result;
}

static int collective_reads;

int MPI_File_read_at_all(MPI_File file, MPI_Offset offset, void *buffer, int count,
                         MPI_Datatype type, MPI_Status *status) {
  collective_reads++;
  return PMPI_File_read_at_all(file, offset, buffer, count, type, status);
}

typedef struct reading {
  shd_team *team;
  char stem[PATH_MAX - 16];
  FILE *outcome;
  shardeal_schema *schema;
  shd_extent extent;
  shd_reader *reader;
} reading;

static void save(const reading *job, int array, const void *data, int64_t bytes) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s.%d", job->stem, array);
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(data, 1, (size_t)bytes, file) != (size_t)bytes || fclose(file)) abort();
}

static int64_t run_start(const shd_team *team, int64_t rows, int rank) {
  return team->size == 1 ? rows * rank : shd_run_start(rows, team->size - 1, rank - (rank > 1));
}

static shardeal_status read_field(const reading *job, int number, shardeal_error *error) {
  const shardeal_field *field = &job->schema->fields[number];
  int64_t rows = field->level < 0 ? job->extent.samples : job->extent.rows[field->level];
  int64_t first = run_start(job->team, rows, job->team->rank), bytes = shd_field_row_bytes(field);
  int64_t count = run_start(job->team, rows, job->team->rank + 1) - first;
  fprintf(job->outcome, "array\t%s\t%s\t%" PRId64, field->name, shardeal_type_name(field->type),
          rows);
  for (int axis = 0; axis < field->ndim; axis++)
    fprintf(job->outcome, ",%" PRId64, field->shape[axis]);
  fprintf(job->outcome, "\n");

  shardeal_status status = SHARDEAL_OK;
  char *data = shd_allocate(count, (size_t)bytes, &status, error);
  shd_reader_announce(job->reader, number, first, count);
  const int64_t cuts[] = {0, count / 3, count};
  collective_reads = 0;
  for (int part = 0; !status && part < 2; part++) {
    status = shd_reader_rows(job->reader, number, first + cuts[part], cuts[part + 1] - cuts[part],
                             count ? data + cuts[part] * bytes : NULL, error);
    status = shd_agree(job->team, status, "rows", error);
  }
  if (collective_reads) fprintf(job->outcome, "collective\t%s\n", field->name);
  if (!status) save(job, number, data, count * bytes);
  free(data);
  return status;
}

static shardeal_status read_level(const reading *job, int level, shardeal_error *error) {
  int64_t count = job->team->rank == 0 ? job->extent.samples + 1 : 0;
  fprintf(job->outcome, "array\toffsets/%s\tint64\t%" PRId64 "\n", job->schema->levels[level],
          count);
  shardeal_status status = SHARDEAL_OK;
  int64_t *offsets = shd_allocate(count, sizeof *offsets, &status, error);
  if (!status) status = shd_reader_offsets(job->reader, level, 0, count, offsets, error);
  if (!status) save(job, job->schema->field_count + level, offsets, count * 8);
  free(offsets);
  return shd_agree(job->team, status, "offsets", error);
}

static shardeal_status read_file(reading *job, char **words, shardeal_error *error) {
  static shd_notes notes;
  const char *fields[16];
  shd_choice choice = {fields, 0, *words[2] ? words[2] : NULL, false, false};
  while (words[1] && *words[1]) fields[choice.field_count++] = strsep(&words[1], ",");
  notes.count = 0;
  shardeal_status status =
      shd_catalog_read(words[0], &choice, &job->schema, &job->extent, &notes, error);
  for (int n = 0; n < notes.count; n++) fprintf(job->outcome, "note\t%s\n", notes.text[n]);
  if (!status) status = shd_reader_open(words[0], job->schema, job->team, &job->reader, error);
  for (int f = 0; !status && f < job->schema->field_count; f++) status = read_field(job, f, error);
  for (int l = 0; !status && l < job->schema->level_count; l++) status = read_level(job, l, error);
  shd_reader_close(job->reader);
  shardeal_schema_destroy(job->schema);
  return status;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  shd_team team;
  if (shd_team_open(MPI_COMM_WORLD, 60, &team, NULL)) abort();
  for (int word = 2; word + 2 < argc; word += 3) {
    reading job = {.team = &team};
    snprintf(job.stem, sizeof job.stem, "%s/%d.%d", argv[1], word / 3, team.rank);
    job.outcome = fopen(job.stem, "w");
    shardeal_error error;
    if (read_file(&job, argv + word, &error)) fprintf(job.outcome, "error\t%s\n", error.message);
    fclose(job.outcome);
  }
  ssize_t leaked = H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL);
  shd_team_close(&team);
  MPI_Finalize();
  return leaked != 0;
}
