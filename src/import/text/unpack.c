#include "import/text/unpack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#ifdef TEXT_HAS_LIBARCHIVE
/* libarchive doesn't compare a gzip file with its checksum, so zlib inflates those. */

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

enum { BLOCK = 1 << 16, GZIP_WINDOW = MAX_WBITS + 16 };

#define GZIP_MAGIC "\x1f\x8b"

static bool fail(text_unpacker *unpacker, const char *cause) {
  archive_set_error(unpacker->archive, EIO, "%s", cause ? cause : "it is damaged or cut off");
  return false;
}

/* Reads a block if the last is used up. The stream's input stays empty at the source's end. */
static bool refill(text_unpacker *unpacker) {
  if (unpacker->stream->avail_in) return true;
  la_ssize_t size = unpacker->file ? (la_ssize_t)fread(unpacker->blocks, 1, BLOCK, unpacker->file)
                                   : archive_read_data(unpacker->outer, unpacker->blocks, BLOCK);
  if (size < 0) return fail(unpacker, archive_error_string(unpacker->outer));
  if (unpacker->file && ferror(unpacker->file)) return fail(unpacker, strerror(errno));
  unpacker->stream->next_in = unpacker->blocks;
  unpacker->stream->avail_in = (uInt)size;
  return true;
}

/* A gzip file may hold several streams, and padding after them. */
static bool fill_inflated(text_unpacker *unpacker) {
  z_stream *stream = unpacker->stream;
  while (stream->avail_out) {
    if (!refill(unpacker)) return false;
    bool between = stream->total_in == 0;
    if (between && (!stream->avail_in || *stream->next_in != *GZIP_MAGIC)) break;
    int code = inflate(stream, Z_NO_FLUSH);
    if (code == Z_STREAM_END) code = inflateReset(stream);
    if (code != Z_OK)
      return fail(unpacker, code == Z_MEM_ERROR   ? strerror(ENOMEM)
                            : code == Z_BUF_ERROR ? "it is cut off"
                                                  : "it is damaged");
  }
  return true;
}

static la_ssize_t inflate_block(struct archive *archive, void *context, const void **block) {
  (void)archive;
  text_unpacker *unpacker = context;
  *block = unpacker->stream->next_out = unpacker->blocks + BLOCK;
  unpacker->stream->avail_out = BLOCK;
  return fill_inflated(unpacker) ? BLOCK - (la_ssize_t)unpacker->stream->avail_out : ARCHIVE_FATAL;
}

static la_ssize_t pass_block(struct archive *archive, void *context, const void **block) {
  (void)archive;
  text_unpacker *unpacker = context;
  if (!refill(unpacker)) return ARCHIVE_FATAL;
  la_ssize_t size = unpacker->stream->avail_in;
  unpacker->stream->avail_in = 0;
  *block = unpacker->blocks;
  return size;
}

static bool create_archive(text_unpacker *unpacker) {
  struct archive *archive = unpacker->archive = archive_read_new();
  if (!archive) return false;
  unpacker->is_open = true;
  archive_read_support_filter_xz(archive);
  archive_read_support_filter_bzip2(archive);
  archive_read_support_filter_zstd(archive);
  archive_read_support_format_empty(archive);
  archive_read_support_format_raw(archive);
  unpacker->blocks = malloc(2 * (size_t)BLOCK);
  unpacker->stream = calloc(1, sizeof(z_stream));
  return (unpacker->blocks && unpacker->stream) || fail(unpacker, strerror(ENOMEM));
}

static bool starts_as_gzip(const text_unpacker *unpacker) {
  return unpacker->stream->avail_in >= 2 && memcmp(unpacker->blocks, GZIP_MAGIC, 2) == 0;
}

static bool open_gzip(text_unpacker *unpacker) {
  unpacker->is_gzip = inflateInit2(unpacker->stream, GZIP_WINDOW) == Z_OK;
  if (!unpacker->is_gzip) return fail(unpacker, strerror(ENOMEM));
  return archive_read_open(unpacker->archive, unpacker, NULL, inflate_block, NULL) >= ARCHIVE_WARN;
}

bool text_unpacker_open(text_unpacker *unpacker, const char *path) {
  if (!create_archive(unpacker)) return false;
  archive_read_support_format_zip(unpacker->archive);
  archive_read_support_format_tar(unpacker->archive);
  unpacker->file = fopen(path, "rb");
  if (!unpacker->file) return fail(unpacker, strerror(errno));
  if (!refill(unpacker)) return false;
  if (starts_as_gzip(unpacker)) return open_gzip(unpacker);
  fclose(unpacker->file);
  unpacker->file = NULL;
  return archive_read_open_filename(unpacker->archive, path, BLOCK) >= ARCHIVE_WARN;
}

bool text_unpacker_open_entry(text_unpacker *unpacker, const text_unpacker *outer) {
  unpacker->outer = outer->archive;
  if (!create_archive(unpacker) || !refill(unpacker)) return false;
  if (starts_as_gzip(unpacker)) return open_gzip(unpacker);
  return archive_read_open(unpacker->archive, unpacker, NULL, pass_block, NULL) >= ARCHIVE_WARN;
}

void text_unpacker_close(text_unpacker *unpacker) {
  if (unpacker->archive) archive_read_free(unpacker->archive);
  if (unpacker->file) fclose(unpacker->file);
  if (unpacker->is_gzip) inflateEnd(unpacker->stream);
  free(unpacker->stream);
  free(unpacker->blocks);
  *unpacker = (text_unpacker){0};
}

/* A tar ends a little before its gzip stream does. Any other entry is read to the end, or unwanted.
 */
static bool finish(text_unpacker *unpacker) {
  const void *block;
  bool is_tar =
      (archive_format(unpacker->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  return !unpacker->is_gzip || !is_tar || inflate_block(unpacker->archive, unpacker, &block) >= 0;
}

bool text_unpacker_next(text_unpacker *unpacker, text_entry *entry) {
  struct archive_entry *header;
  int result = archive_read_next_header(unpacker->archive, &header);
  if (result < ARCHIVE_WARN) return false;
  int format = archive_format(unpacker->archive);
  if (result == ARCHIVE_EOF) {
    *entry = (text_entry){.kind = format == ARCHIVE_FORMAT_EMPTY ? TEXT_EMPTY : TEXT_NO_MORE};
    return finish(unpacker);
  }
  const char *path = archive_entry_pathname(header);
  bool is_plain = archive_entry_filetype(header) == AE_IFREG && !archive_entry_hardlink(header);
  *entry = (text_entry){is_plain ? TEXT_MEMBER : TEXT_LINK, path ? path : "?"};
  if (archive_entry_filetype(header) == AE_IFDIR) entry->kind = TEXT_FOLDER;
  if (format == ARCHIVE_FORMAT_RAW) entry->kind = TEXT_WHOLE;
  return true;
}

int64_t text_unpacker_read(const text_unpacker *unpacker, char *bytes, size_t capacity) {
  return archive_read_data(unpacker->archive, bytes, capacity);
}

const char *text_unpacker_cause(const text_unpacker *unpacker) {
  const char *cause =
      unpacker->archive ? archive_error_string(unpacker->archive) : strerror(ENOMEM);
  return cause ? cause : "it is damaged or cut off";
}

int64_t text_unpacker_position(const text_unpacker *unpacker) {
  if (unpacker->file) return ftello(unpacker->file) - unpacker->stream->avail_in;
  return unpacker->archive ? archive_filter_bytes(unpacker->archive, -1) : 0;
}

#else /* Only plain files are read. */

static bool is_packed(const char *head) {
  static const char *const MAGIC[] = {"\x1f\x8b", "\3757zXZ", "(\xb5/\xfd", "PK\3\4", NULL};
  for (const char *const *magic = MAGIC; *magic; magic++)
    if (strncmp(head, *magic, strlen(*magic)) == 0) return true;
  return memcmp(head + 4, "1AY&SY", 6) == 0 /* bzip2 */ || memcmp(head + 257, "ustar", 5) == 0;
}

bool text_unpacker_open(text_unpacker *unpacker, const char *path) {
  unpacker->file = fopen(path, "rb");
  return unpacker->is_open = unpacker->file != NULL;
}

bool text_unpacker_open_entry(text_unpacker *unpacker, const text_unpacker *outer) {
  (void)unpacker, (void)outer; /* a plain file has no members */
  return false;
}

void text_unpacker_close(text_unpacker *unpacker) {
  if (unpacker->file) fclose(unpacker->file);
  *unpacker = (text_unpacker){0};
}

bool text_unpacker_next(text_unpacker *unpacker, text_entry *entry) {
  *entry = (text_entry){.kind = TEXT_NO_MORE};
  if (unpacker->has_begun) return true;
  unpacker->has_begun = true;
  char head[262] = "";
  int64_t size = text_unpacker_read(unpacker, head, sizeof head);
  entry->kind = size ? TEXT_WHOLE : TEXT_EMPTY;
  unpacker->is_packed = is_packed(head);
  return size >= 0 && !unpacker->is_packed && fseeko(unpacker->file, 0, SEEK_SET) == 0;
}

int64_t text_unpacker_read(const text_unpacker *unpacker, char *bytes, size_t capacity) {
  size_t size = fread(bytes, 1, capacity, unpacker->file);
  return ferror(unpacker->file) ? -1 : (int64_t)size;
}

const char *text_unpacker_cause(const text_unpacker *unpacker) {
  if (!unpacker->is_packed) return strerror(errno);
  return "it is compressed or an archive, and shardeal was built without libarchive. Unpack it, or "
         "install libarchive and zlib and build shardeal again";
}

int64_t text_unpacker_position(const text_unpacker *unpacker) {
  return unpacker->file ? ftello(unpacker->file) : 0;
}

#endif
