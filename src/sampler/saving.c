/* Saving a sampler's state. */
#include "base/clock.h"
#include "sampler/sampler.h"
#include "sampler/setup/setup.h"

shardeal_status shardeal_sampler_get_state(const shardeal_sampler *sampler, void *bytes,
                                           size_t *size, shardeal_error *error) {
  _Static_assert(SHD_MOST_STATE_BYTES <= SHARDEAL_MAX_STATE_SIZE,
                 "a state fits the caller's buffer");
  if (sampler->stream)
    return shardeal_fail(
        error, SHARDEAL_ERROR_ARGUMENT,
        "a stream has no saved state: the samples that were pushed can't be had again");
  shd_state state = shd_setup_state(&sampler->setup, &sampler->setup.rules, sampler->cursor);
  *size = shd_state_encode(&state, bytes);
  return SHARDEAL_OK;
}

static shardeal_status write_state(const shardeal_sampler *sampler, const char *path,
                                   shardeal_error *error) {
  unsigned char bytes[SHARDEAL_MAX_STATE_SIZE];
  size_t size = 0;
  shardeal_status status = shardeal_sampler_get_state(sampler, bytes, &size, error);
  return status ? status : shd_state_file_write(path, bytes, size, error);
}

static shardeal_status save(shardeal_sampler *sampler, const char *path, bool writes,
                            shardeal_error *error) {
  const char *what = "to save the state";
  shardeal_status status = shd_sampler_roll_call(sampler, what, error);
  if (status) return status;
  return shd_agree(&sampler->control, writes ? write_state(sampler, path, error) : status, what,
                   error);
}

shardeal_status shardeal_sampler_save_state(shardeal_sampler *sampler, const char *path,
                                            shardeal_error *error) {
  return save(sampler, path, sampler->control.rank == 0, error);
}

/* Under as-rank all processes have the same option, and only the first writes. */
shardeal_status shd_sampler_autosave(shardeal_sampler *sampler, shardeal_error *error) {
  const shd_settings *settings = sampler->setup.settings;
  if (!settings->state || sampler->end_is_saved) return SHARDEAL_OK;
  shardeal_status status = save(sampler, settings->state, sampler->is_first, error);
  sampler->end_is_saved = !status && shd_sampler_is_at_end(sampler);
  sampler->next_save = shd_now() + settings->save_every;
  return status;
}

shardeal_status shd_sampler_save_end(shardeal_sampler *sampler, shardeal_error *error) {
  const char *path = sampler->setup.settings->state;
  bool writes = path && !sampler->end_is_saved && sampler->steps > 0 && sampler->is_first;
  return writes ? write_state(sampler, path, error) : SHARDEAL_OK;
}
