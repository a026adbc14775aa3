#include "target.h"

#include "support/job.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#define OLD_CONTENT "old"

const char *old_target(void) {
  const char *path = scratch_path("folder/target");
  if (job.rank == 0) {
    mkdir(scratch_path("folder"), 0700);
    write_bytes(path, OLD_CONTENT, strlen(OLD_CONTENT));
  }
  MPI_Barrier(job.comm);
  return path;
}

void check_target(shardeal_status status) {
  MPI_Barrier(job.comm);
  struct stat facts;
  assert_equal(stat(scratch_path("folder/target"), &facts), 0);
  require((facts.st_size == strlen(OLD_CONTENT)) == (status < 0), "the file is %s after '%s'",
          status < 0 ? "replaced" : "the old one", status < 0 ? failure.message : "success");
  DIR *listing = opendir(scratch_path("folder"));
  require(listing, "the folder is gone");
  for (const struct dirent *entry; (entry = readdir(listing));)
    require(strspn(entry->d_name, ".") == strlen(entry->d_name) || !strcmp(entry->d_name, "target"),
            "'%s' was left behind", entry->d_name);
  closedir(listing);
}
