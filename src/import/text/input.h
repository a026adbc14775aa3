/* The lines of the inputs, as UTF-8 without line ends. A file is decoded as its byte order mark or
 * --encoding says, and else must be UTF-8. Accents are composed with their letters (NFC), so that a
 * word has one spelling. */
#pragma once

#include "import/text/files.h"

#include <iconv.h>

#define TEXT_MAX_LINE (16 * IMPORT_MIB)

/* For the options of each format that reads text. */
#define TEXT_ENCODING_OPTION                                                                       \
  { "encoding", "NAME", .help = "the encoding of text that isn't UTF-8, such as cp1252" }

typedef struct text_input {
  text_files files;
  int64_t line_number; /* of the last line, from 1 in each file */
  int64_t offset;      /* bytes of text before the next line, over all files */
  bool is_probe;       /* set it to let any bytes pass: a format shows in any encoding */

  const char *named;      /* the encoding that the user gave, or NULL */
  const char *encoding;   /* of this file; NULL if its bytes are taken as they are */
  iconv_t decoder;        /* for that encoding */
  import_buffer raw;      /* bytes that wait for the decoder */
  import_buffer text;     /* decoded; the lines before `start` are used up */
  import_buffer composed; /* the last line, if it had to be composed */
  size_t start;
  bool began, ended, after_return;
  bool is_blocked; /* the decoder has met bytes that are not valid */
  bool unusual;    /* whether this file has shown bytes that aren't plain ASCII */
  char *last;
  int64_t last_bytes;
  bool held;
} text_input;

/* Reads request->inputs in the encoding that the request names, if any. A zeroed input may be
 * closed, and so must one that failed to open. */
shardeal_status text_open(text_input *input, const import_request *request, text_choice choice,
                          shardeal_error *error);
void text_close(text_input *input);

/* Moves to the first or next file. SHARDEAL_END after the last. */
shardeal_status text_next_file(text_input *input, shardeal_error *error);

/* The file's next line, which the caller may change until the next call, and which TEXT_PADDING
 * bytes follow. SHARDEAL_END after the last. The second form passes over blank lines. */
shardeal_status text_next_line(text_input *input, char **line, shardeal_error *error);
shardeal_status text_next_filled_line(text_input *input, char **line, shardeal_error *error);

/* Has the last line come again. */
void text_unread(text_input *input);

/* Fails with SHARDEAL_ERROR_DATA, and with the file and the last line's number before the message.
 */
__attribute__((format(printf, 3, 4))) shardeal_status
text_fail(const text_input *input, shardeal_error *error, const char *format, ...);
