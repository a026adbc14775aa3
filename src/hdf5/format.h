/* The names in a file of format 1. docs/file-format.md describes it. */
#pragma once

#define SHD_FORMAT 1
#define SHD_FORMAT_ATTRIBUTE "shardeal_format"
#define SHD_CUTOFF_ATTRIBUTE "shardeal_cutoff"
#define SHD_UNITS_ATTRIBUTE "units"
#define SHD_ROLE_ATTRIBUTE "shardeal_role"
#define SHD_PRESENCE_ATTRIBUTE "shardeal_presence"
#define SHD_GRID_ATTRIBUTE "shardeal_grid"
#define SHD_LEVEL_ATTRIBUTE "level"
#define SHD_INDEXES_ATTRIBUTE "indexes"
#define SHD_OFFSETS_GROUP "offsets"
#define SHD_STRINGS_GROUP "shardeal_strings"

/* Lists of strings that say what the field FIELD holds are called like this, and then FIELD. */
#define SHD_CATEGORIES_LIST "categories/"
#define SHD_VOCABULARY_LIST "vocabulary/"
#define SHD_COLUMNS_LIST "columns/"

/* Holds the name of a field, or that of a level or a list of strings inside its group. */
#define SHD_PATH_SIZE (SHARDEAL_MAX_NAME + 48)
