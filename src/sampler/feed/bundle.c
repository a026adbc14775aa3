#include "sampler/feed/bundle.h"

#include <string.h>

shardeal_status shd_bundle_add(shd_bundle *bundle, const shd_step *step, const shd_share *share,
                               shardeal_error *error) {
  int64_t first = bundle->sample_count, end = first + share->count;
  shardeal_status status = SHARDEAL_OK;
  shd_bundled_step *steps = shd_buffer_grow(&bundle->steps, bundle->step_count + 1,
                                            bundle->step_count, sizeof *steps, &status, error);
  shd_id *ids = shd_buffer_grow(&bundle->ids, end, first, sizeof *ids, &status, error);
  shd_buffer_reserve(&bundle->records, end * shd_records_per_sample(bundle->reach),
                     sizeof(const char *), &status, error);
  if (status) return status;
  if (share->ids) memcpy(ids + first, share->ids, (size_t)share->count * sizeof *ids);
  steps[bundle->step_count++] =
      (shd_bundled_step){*step, first, share->count, share->filler, .cost = share->cost};
  bundle->sample_count = end;
  return SHARDEAL_OK;
}

void shd_bundle_cut(shd_bundle *bundle, int64_t count) {
  if (count < bundle->step_count) bundle->sample_count = shd_bundle_step(bundle, count)->first;
  bundle->step_count = count;
}

shd_share shd_bundle_share(const shd_bundle *bundle, int64_t number, uint64_t seed) {
  const shd_bundled_step *own = shd_bundle_step(bundle, number);
  return (shd_share){.count = own->count,
                     .filler = own->filler,
                     .ids = (const shd_id *)bundle->ids.data + own->first,
                     .cost = own->cost,
                     .records = (const char *const *)bundle->records.data +
                                own->first * shd_records_per_sample(bundle->reach),
                     .upcoming = bundle->sample_count - own->first - own->count,
                     .seed = seed,
                     .epoch = own->step.at.epoch,
                     .step = own->step.at.step};
}

void shd_bundle_free(shd_bundle *bundle) {
  shd_buffer_free(&bundle->steps);
  shd_buffer_free(&bundle->ids);
  shd_buffer_free(&bundle->records);
  shd_buffer_free(&bundle->inbox);
  shd_buffer_free(&bundle->absent_ids);
}
