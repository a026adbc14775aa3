/* Describing the files of a data set, and checking that they agree. */
#ifndef SHD_FILES_SURVEY_H
#define SHD_FILES_SURVEY_H

#include "source/files/list.h"

/* Collective and agreed. Completes the source, but for its fingerprints. Each file is
 * described by one rank. */
shardeal_status shd_files_survey(shd_team *job, shd_files *files, const shd_settings *settings,
                                 shd_opened_files *opened, shd_notes *notes, shardeal_error *error);

#endif
