/* The calls that take a communicator, which only C can turn from Fortran's form into its own. */
#include <shardeal/dataset.h>

#if MPI_VERSION >= 5 && MPI_ABI_VERSION > 0 /* the standard ABI has no Fortran handles */
#define MPI_Comm_f2c MPI_Comm_fromint
#endif

shardeal_status shf_dataset_open(int comm, const char *const *paths, int path_count,
                                 const shardeal_options *options, shardeal_dataset **dataset,
                                 shardeal_error *error);

shardeal_status shf_dataset_open(int comm, const char *const *paths, int path_count,
                                 const shardeal_options *options, shardeal_dataset **dataset,
                                 shardeal_error *error) {
  /* Before MPI runs, the conversion would abort, while the library says what is wrong. */
  int has_started, has_ended;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  MPI_Comm own = has_started && !has_ended ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
  return shardeal_dataset_open(own, paths, path_count, options, dataset, error);
}
