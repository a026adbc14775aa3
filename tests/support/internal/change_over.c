#include "change_over.h"

#include "dataset/root.h"
#include "sampler/sampler.h"

void read_in_small_slabs(shardeal_dataset *dataset) {
  dataset->root->source->slab_bytes = 200;
}

void claim_store(shardeal_dataset *dataset, bool is_claimed) {
  dataset->root->store.is_claimed = is_claimed;
}

bool await_filling(shardeal_sampler *sampler) {
  shd_filling *filling = &sampler->supply.filling;
  bool had_thread = filling->has_thread;
  if (had_thread) pthread_join(filling->thread, NULL);
  filling->has_thread = false;
  return had_thread;
}
