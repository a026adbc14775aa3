#include "import/text/input.h"

#include "import/text/number.h"
#include "import/text/words.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#ifdef TEXT_HAS_UTF8PROC
#include <utf8proc.h>
#endif

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { BLOCK = 1 << 15, MAX_GROWTH = 4 /* bytes of UTF-8 for a byte of any encoding */ };

shardeal_status text_fail(const text_input *input, shardeal_error *error, const char *format, ...) {
  char cause[SHARDEAL_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "%s:%" PRId64 ": %s", input->files.name,
                       input->line_number, cause);
}

static shardeal_status open_decoder(text_input *input, const char *encoding,
                                    shardeal_error *error) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if ((intptr_t)opened == -1)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the encoding '%s' is unknown here; 'iconv -l' lists the known ones",
                         encoding);
  input->decoder = opened;
  input->encoding = encoding;
  return SHARDEAL_OK;
}

static void close_decoder(text_input *input) {
  if (input->encoding) iconv_close(input->decoder);
  input->encoding = NULL;
}

shardeal_status text_open(text_input *input, const import_request *request, text_choice choice,
                          shardeal_error *error) {
  *input = (text_input){.named = import_value(request->settings, "encoding"), .ended = true};
  return text_files_open(&input->files, request->inputs, choice, error);
}

void text_close(text_input *input) {
  text_files_close(&input->files);
  close_decoder(input);
  import_buffer_free(&input->raw);
  import_buffer_free(&input->text);
  import_buffer_free(&input->composed);
  *input = (text_input){0};
}

shardeal_status text_next_file(text_input *input, shardeal_error *error) {
  shardeal_status status = text_files_next(&input->files, error);
  close_decoder(input);
  input->raw.size = input->text.size = input->start = 0;
  input->began = input->after_return = input->is_blocked = input->unusual = input->held = false;
  input->ended = status != SHARDEAL_OK;
  input->line_number = 0;
  return status;
}

/* By the byte order mark, or else the one that is named. NULL for UTF-8 that needs no decoder. */
static const char *find_encoding(const char *bytes, size_t size, const char *named) {
  if (size >= 4 && memcmp(bytes, "\xff\xfe\0\0", 4) == 0) return "UTF-32LE";
  if (size >= 4 && memcmp(bytes, "\0\0\xfe\xff", 4) == 0) return "UTF-32BE";
  if (size >= 3 && memcmp(bytes, BYTE_ORDER_MARK, 3) == 0) return NULL;
  if (size >= 2 && memcmp(bytes, "\xff\xfe", 2) == 0) return "UTF-16LE";
  if (size >= 2 && memcmp(bytes, "\xfe\xff", 2) == 0) return "UTF-16BE";
  return named;
}

/* Moves as many raw bytes to the text as convert. A character that a block cuts in two waits for
 * its rest. */
static shardeal_status decode(text_input *input, shardeal_error *error) {
  char *bytes = input->raw.data;
  size_t size = input->raw.size, room = size * MAX_GROWTH;
  input->raw.size = 0;
  if (!input->encoding) return import_buffer_append(&input->text, bytes, size, error);
  shardeal_status status = SHARDEAL_OK;
  char *out = import_buffer_extend(&input->text, 1, room, &status, error);
  if (!out) return status;
  input->is_blocked = iconv(input->decoder, &bytes, &size, &out, &room) == (size_t)-1 &&
                      (errno != EINVAL || input->ended);
  input->text.size -= room;
  memmove(input->raw.data, bytes, size);
  input->raw.size = size;
  return SHARDEAL_OK;
}

/* Turns CR LF and CR into LF in the text from `first` on, and looks for unusual bytes. */
static void tidy(text_input *input, size_t first) {
  char *text = input->text.data;
  size_t size = input->text.size;
  if (input->after_return || memchr(text + first, '\r', size - first)) {
    size_t kept = first;
    for (size_t i = first; i < size; i++) {
      bool second_half = input->after_return && text[i] == '\n';
      input->after_return = text[i] == '\r';
      if (!second_half) text[kept++] = (char)(input->after_return ? '\n' : text[i]);
    }
    input->text.size = size = kept;
  }
  unsigned char bits = 0;
  for (size_t i = first; i < size; i++) bits |= (unsigned char)(text[i] | (text[i] - 1));
  if (bits & 0x80) input->unusual = true;
}

static shardeal_status read_block(text_input *input, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  size_t size = 0;
  char *block = import_buffer_extend(&input->raw, BLOCK, 1, &status, error);
  if (!block) return status;
  status = text_files_read(&input->files, block, BLOCK, &size, error);
  input->raw.size -= BLOCK - size;
  input->ended = size < BLOCK;
  if (status || input->began) return status;
  input->began = true;
  const char *encoding = find_encoding(block, size, input->named);
  return encoding ? open_decoder(input, encoding, error) : SHARDEAL_OK;
}

static shardeal_status pad(import_buffer *text, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (import_buffer_extend(text, TEXT_PADDING, 1, &status, error)) text->size -= TEXT_PADDING;
  return status;
}

/* Drops the used lines and adds a block. The file's last line gets a line end if it has none. */
static shardeal_status refill(text_input *input, shardeal_error *error) {
  import_buffer *text = &input->text;
  size_t kept = text->size - input->start;
  if (text->data) memmove(text->data, (char *)text->data + input->start, kept);
  text->size = kept;
  input->start = 0;
  shardeal_status status = read_block(input, error);
  if (!status) status = decode(input, error);
  if (status) return status;
  tidy(input, kept);
  if (input->ended && !input->is_blocked && text->size &&
      ((char *)text->data)[text->size - 1] != '\n')
    status = import_buffer_append(text, "\n", 1, error);
  return status ? status : pad(text, error);
}

#ifdef TEXT_HAS_UTF8PROC
/* Characters below U+0300, whose bytes are below 0xCC, are composed as they are. */
static bool may_compose(const char *line, size_t length) {
  bool found = false;
  for (size_t i = 0; i < length; i++) found |= (unsigned char)line[i] >= 0xcc;
  return found;
}

static shardeal_status compose(text_input *input, shardeal_error *error) {
  if (!may_compose(input->last, (size_t)input->last_bytes - 1)) return SHARDEAL_OK;
  const utf8proc_option_t nfc = UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE;
  shardeal_status status = SHARDEAL_OK;
  int64_t room = 2 * input->last_bytes; /* a byte gives at most 1.5 characters */
  int32_t *codes =
      import_buffer_renew(&input->composed, room + TEXT_PADDING, sizeof *codes, &status, error);
  if (!codes) return status;
  utf8proc_ssize_t count = utf8proc_decompose((uint8_t *)input->last, 0, codes, room, nfc);
  if (count >= 0 && count <= room && utf8proc_reencode(codes, count, nfc) >= 0)
    input->last = (char *)codes;
  return SHARDEAL_OK;
}
#else
static shardeal_status compose(text_input *input, shardeal_error *error) {
  const char *at = input->last + (strncmp(input->last, BYTE_ORDER_MARK, 3) ? 0 : 3);
  while (*at && !(*at & 0x80)) at++;
  if (!*at || input->is_probe) return SHARDEAL_OK;
  return text_fail(input, error,
                   "this is not ASCII, and shardeal was built without utf8proc. Install that, and "
                   "build shardeal again");
}
#endif

static shardeal_status fail_encoding(const text_input *input, const char *encoding,
                                     shardeal_error *error) {
  return text_fail(input, error,
                   "this is not valid %s; name the file's encoding with --encoding, such as cp1252",
                   encoding);
}

static shardeal_status check_unusual(text_input *input, size_t length, shardeal_error *error) {
  if (strlen(input->last) < length)
    return text_fail(input, error,
                     "this is not text: it holds a zero byte; if it is UTF-16, give --encoding "
                     "utf-16le or utf-16be");
  if (!input->is_probe && !text_is_utf8(input->last)) return fail_encoding(input, "UTF-8", error);
  shardeal_status status = compose(input, error);
  /* Files that were joined have a byte order mark in the middle, too. */
  while (strncmp(input->last, BYTE_ORDER_MARK, 3) == 0) input->last += 3;
  return status;
}

static shardeal_status cut_line(text_input *input, shardeal_error *error) {
  for (size_t searched = 0;;) {
    size_t size = input->text.size - input->start;
    char *line = size ? (char *)input->text.data + input->start : NULL;
    char *end = line ? memchr(line + searched, '\n', size - searched) : NULL;
    size_t length = end ? (size_t)(end - line) : size;
    if (end || input->is_blocked || length > TEXT_MAX_LINE) input->line_number++;
    if (length > TEXT_MAX_LINE)
      return text_fail(input, error, "the line is longer than the limit of %" PRId64 " MiB",
                       TEXT_MAX_LINE / IMPORT_MIB);
    if (end) {
      *end = '\0';
      input->last = line;
      input->last_bytes = (int64_t)length + 1;
      input->start += length + 1;
      return input->unusual ? check_unusual(input, length, error) : SHARDEAL_OK;
    }
    if (input->is_blocked) return fail_encoding(input, input->encoding, error);
    shardeal_status status = input->ended ? SHARDEAL_END : refill(input, error);
    if (status) return status;
    searched = size;
  }
}

shardeal_status text_next_line(text_input *input, char **line, shardeal_error *error) {
  shardeal_status status = input->held ? SHARDEAL_OK : cut_line(input, error);
  input->held = false;
  if (!status) input->offset += input->last_bytes;
  *line = input->last;
  return status;
}

shardeal_status text_next_filled_line(text_input *input, char **line, shardeal_error *error) {
  shardeal_status status;
  do status = text_next_line(input, line, error);
  while (!status && !*text_skip_spaces(*line));
  return status;
}

void text_unread(text_input *input) {
  input->held = true;
  input->offset -= input->last_bytes;
}
