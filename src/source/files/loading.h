/* Reading each rank's range of the files. The ranks whose ranges meet in a file read it together,
 * so with many files a rank opens only its own. */
#ifndef SHD_FILES_LOADING_H
#define SHD_FILES_LOADING_H

#include "source/files/list.h"

shardeal_status shd_files_read_together(const shd_source *source, shd_team *team,
                                        const shd_id *bounds, const shardeal_schema *wanted,
                                        shd_visitor visitor, shardeal_error *error);

#endif
