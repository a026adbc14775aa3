/* Opening a sampler on a data set. */
#include "sampler/sampler.h"
#include "sampler/setup/setup.h"

#define WHAT "to open the sampler"

static shardeal_status note_crowded_threads(const shd_setup *setup, shardeal_status status,
                                            shardeal_error *error) {
  shd_team *job = &setup->cluster->job;
  int64_t own[] = {shd_cluster_threads(setup->cluster, setup->settings), setup->cluster->cores};
  int64_t first = own[0] > own[1] ? job->rank : job->size;
  status = shd_allreduce(job, status, WHAT, &first, 1, MPI_MIN, error);
  if (status || first == job->size) return status;
  status = shd_broadcast(job, status, WHAT, own, sizeof own, (int)first, error);
  shd_note(shd_dataset_notes(setup->view),
           "a rank has %d threads, but is bound to %d core%s; lift the binding with mpirun's "
           "--bind-to none or --map-by slot:PE=N, or with srun's --cpus-per-task",
           (int)own[0], (int)own[1], own[1] == 1 ? "" : "s");
  return status;
}

static shardeal_status prepare(shardeal_sampler *sampler, shardeal_dataset *dataset,
                               shardeal_error *error) {
  shd_setup *setup = &sampler->setup;
  const shd_settings *settings = setup->settings;
  shd_rank_of own = settings->as_rank.ranks
                        ? settings->as_rank
                        : (shd_rank_of){sampler->control.rank, sampler->control.size};
  sampler->feeds = (shd_feed_config){setup, &sampler->supply, (int)(own.rank / settings->replicas),
                                     &sampler->meters};
  sampler->is_first = own.rank == 0;
  sampler->is_replica = own.rank % settings->replicas > 0;
  shardeal_status status = shd_dataset_notice_store(dataset, error);
  if (!status) status = shd_setup_bind(setup, dataset, (int)own.ranks, error);
  if (status) return status;
  if (settings->state && sampler->is_first && !shd_run_is_over(&setup->rules, setup->rules.origin))
    status = shd_state_file_check(settings->state, error);
  status = note_crowded_threads(setup, status, error);
  if (!status) status = shd_setup_labels(setup, error);
  if (!status) status = shd_setup_note_rounding(setup, error);
  if (!status && settings->as_rank.ranks) status = shd_setup_open_lookup(setup, error);
  return status ? status : shd_supply_open(&sampler->supply, setup, error);
}

static shardeal_status open_sampler(shardeal_dataset *dataset, const shardeal_options *options,
                                    shardeal_sampler **sampler, shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  shardeal_status status = shd_sampler_begin(&cluster->job, options, false, sampler, error);
  if (!*sampler) return status;
  shd_feed *feed = NULL;
  status = prepare(*sampler, dataset, error);
  if (!status)
    status = shd_run_feed_open((*sampler)->feeds, (*sampler)->setup.rules.origin, &feed, error);
  return shd_sampler_end(sampler, cluster, status, feed, error);
}

shardeal_status shardeal_sampler_open(shardeal_dataset *dataset, const shardeal_options *options,
                                      shardeal_sampler **sampler, shardeal_error *error) {
  *sampler = NULL;
  shardeal_status status = shd_dataset_enter(dataset, options, WHAT, error);
  return shd_dataset_leave(dataset,
                           status ? status : open_sampler(dataset, options, sampler, error));
}
