/* libarchive doesn't compare a gzip file with its checksum, so zlib inflates those. */
#include "import/text/unpack.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 1 << 16 };

static la_ssize_t inflate_block(struct archive *archive, void *context, const void **block) {
  text_unpacker *unpacker = context;
  int size = gzread(unpacker->gzip, unpacker->block, BLOCK), code;
  gzerror(unpacker->gzip, &code);
  *block = unpacker->block;
  if (size >= 0 && code == Z_OK) return size;
  archive_set_error(archive, EIO, "%s",
                    code == Z_ERRNO       ? strerror(errno)
                    : code == Z_MEM_ERROR ? strerror(ENOMEM)
                    : code == Z_BUF_ERROR ? "it is cut off"
                                          : "it is damaged");
  return ARCHIVE_FATAL;
}

static bool fail_system(text_unpacker *unpacker) {
  archive_set_error(unpacker->archive, errno, "%s", strerror(errno));
  return false;
}

bool text_unpacker_open(text_unpacker *unpacker, const char *path) {
  struct archive *archive = unpacker->archive = archive_read_new();
  if (!archive) return false;
  archive_read_support_filter_xz(archive);
  archive_read_support_filter_bzip2(archive);
  archive_read_support_filter_zstd(archive);
  archive_read_support_format_zip(archive);
  archive_read_support_format_tar(archive);
  archive_read_support_format_empty(archive);
  archive_read_support_format_raw(archive);

  FILE *file = fopen(path, "rb");
  if (!file) return fail_system(unpacker);
  char start[2];
  bool is_gzip = fread(start, 1, 2, file) == 2 && memcmp(start, "\x1f\x8b", 2) == 0;
  fclose(file);
  if (!is_gzip) return archive_read_open_filename(archive, path, BLOCK) >= ARCHIVE_WARN;
  unpacker->gzip = gzopen(path, "rb");
  unpacker->block = malloc(BLOCK);
  if (!unpacker->gzip || !unpacker->block) return fail_system(unpacker);
  gzbuffer(unpacker->gzip, BLOCK / 2);
  return archive_read_open(archive, unpacker, NULL, inflate_block, NULL) >= ARCHIVE_WARN;
}

void text_unpacker_close(text_unpacker *unpacker) {
  if (unpacker->archive) archive_read_free(unpacker->archive);
  if (unpacker->gzip) gzclose(unpacker->gzip);
  free(unpacker->block);
  *unpacker = (text_unpacker){0};
}

/* A tar ends a little before its gzip stream does. Any other entry is read to the end, or unwanted.
 */
bool text_unpacker_finish(text_unpacker *unpacker) {
  const void *block;
  bool is_tar =
      (archive_format(unpacker->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  return !unpacker->gzip || !is_tar || inflate_block(unpacker->archive, unpacker, &block) >= 0;
}

const char *text_unpacker_cause(const text_unpacker *unpacker) {
  const char *cause =
      unpacker->archive ? archive_error_string(unpacker->archive) : strerror(ENOMEM);
  return cause ? cause : "it is damaged or cut off";
}

int64_t text_unpacker_position(const text_unpacker *unpacker) {
  if (unpacker->gzip) return gzoffset(unpacker->gzip);
  return unpacker->archive ? archive_filter_bytes(unpacker->archive, -1) : 0;
}
