/* The columns of a token file, and the kinds of its lines. */
#pragma once

#include "import/text/input.h"
#include "import/text/words.h"

#define CONLL_ENDINGS ".conll .conllu .conllx .conllp .iob .iob2 .bio"
#define CONLL_CHOICE                                                                               \
  ((text_choice){CONLL_ENDINGS " .tsv .train .dev .test .testa .testb", .leniency = TEXT_ANY_PLAIN})

#define CONLL_MAX_COLUMNS 256

typedef struct conll_layout {
  text_choice choice;
  int width;
  bool tabs;     /* whether only tabs separate columns, so that a token may hold a space */
  bool numbered; /* whether the first column counts a sentence's tokens */
  int first_id;  /* from which it counts: 0 or 1 */
  int head;      /* the column with the number of another token, or -1 */
  plain_name names[CONLL_MAX_COLUMNS]; /* empty for a column that is left out */
} conll_layout;

typedef enum conll_line {
  CONLL_TOKEN,
  CONLL_BLANK,
  CONLL_COMMENT,
  CONLL_DOCUMENT, /* -DOCSTART- */
  CONLL_SPAN      /* a multiword token or an empty node of CoNLL-U */
} conll_line;

bool conll_recognises(const char *path);

/* From the first file's start, and from --names. */
shardeal_status conll_find_layout(conll_layout *layout, const import_request *request,
                                  shardeal_error *error);

/* `inside` says whether the sentence has a token already. */
conll_line conll_classify(const conll_layout *layout, const char *line, bool inside);

/* The number that a token's line starts with, or -1. */
int64_t conll_token_id(const char *line);

/* Cuts a line into its columns, of which it stores at most CONLL_MAX_COLUMNS, and counts them. */
int conll_split(const conll_layout *layout, char *line, char **columns);
