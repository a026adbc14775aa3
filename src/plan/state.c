#include "plan/state.h"

#include "base/hash.h"

#include <stddef.h>
#include <string.h>

#define MAGIC "shardeal"

enum { LATEST_FORMAT = 3, WORD = 8, MEMBERS = sizeof(shd_state) / WORD };

static void put_word(unsigned char *bytes, size_t number, uint64_t word) {
  for (size_t i = 0; i < WORD; i++) bytes[WORD * number + i] = (unsigned char)(word >> (8 * i));
}

static uint64_t get_word(const unsigned char *bytes, size_t number) {
  uint64_t word = 0;
  for (size_t i = 0; i < WORD; i++) word |= (uint64_t)bytes[WORD * number + i] << (8 * i);
  return word;
}

static size_t members_of(uint64_t format) {
  return (format == 1   ? offsetof(shd_state, regroup)
          : format == 2 ? offsetof(shd_state, values)
                        : sizeof(shd_state)) /
         WORD;
}

size_t shd_state_encode(const shd_state *state, void *bytes) {
  uint64_t members[MEMBERS];
  memcpy(members, state, sizeof members);
  memcpy(bytes, MAGIC, WORD);
  put_word(bytes, 1, LATEST_FORMAT);
  for (size_t i = 0; i < MEMBERS; i++) put_word(bytes, 2 + i, members[i]);
  put_word(bytes, 2 + MEMBERS, shd_hash_bytes(0, bytes, (size_t)(2 + MEMBERS) * WORD));
  return SHD_MOST_STATE_BYTES;
}

static bool is_possible(const shd_state *state) {
  bool has_blocks = state->shuffle == SHD_SHUFFLE_BLOCK;
  return state->shuffle <= SHD_SHUFFLE_NONE && (state->block > 0) == has_blocks &&
         (state->window > 0) == has_blocks && state->position <= state->length &&
         state->step <= state->position &&
         (state->block | state->window | state->length | state->epoch | state->base | state->cut) <
             2 * (uint64_t)SHD_LARGEST_COUNT &&
         state->run_step <= INT64_MAX && (state->group > 0) == (state->regroup > 0) &&
         state->group <= SHD_LARGEST_GROUP;
}

shardeal_status shd_state_decode(const void *bytes, size_t size, shd_state *state,
                                 shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_STATE;
  if (size < WORD || memcmp(bytes, MAGIC, WORD) != 0)
    return shardeal_fail(error, bad, "the state is damaged, or is no shardeal state: %s",
                         size ? "it doesn't start as one" : "it is empty");
  /* Every format ends with the hash, so damage is never mistaken for a newer format. */
  if (size < 3 * (size_t)WORD || size % WORD != 0 ||
      get_word(bytes, size / WORD - 1) != shd_hash_bytes(0, bytes, size - WORD))
    return shardeal_fail(error, bad, "the state is damaged or cut off: its checksum is wrong");
  uint64_t format = get_word(bytes, 1);
  if (format < 1 || format > LATEST_FORMAT)
    return shardeal_fail(error, bad,
                         "the state has format %" PRIu64 ", and this version of shardeal reads "
                         "formats 1 to %d",
                         format, LATEST_FORMAT);
  uint64_t members[MEMBERS] = {0};
  bool is_whole = size == (3 + members_of(format)) * WORD;
  for (size_t i = 0; is_whole && i < members_of(format); i++) members[i] = get_word(bytes, 2 + i);
  memcpy(state, members, sizeof members);
  if (!is_whole || (format == 2 && !state->regroup) || (format == 3 && !state->values) ||
      !is_possible(state))
    return shardeal_fail(error, bad, "the state is damaged: no run can have saved it");
  return SHARDEAL_OK;
}

static const char *order_name(const shd_state *state) {
  static const char *const names[] = {"shuffle global", "shuffle local", "shuffle block",
                                      "shuffle none"};
  return state->replace ? "draws with replacement" : names[state->shuffle];
}

static shardeal_status refuse(const char *what, uint64_t saved, uint64_t run,
                              shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_STATE,
                       "the state belongs to another %s: it has %" PRIu64 ", and this run %" PRIu64,
                       what, saved, run);
}

static shardeal_status check_data(const shd_state *saved, const shd_state *run,
                                  shardeal_error *error) {
  if (saved->samples != run->samples)
    return refuse("data set, by its samples", saved->samples, run->samples, error);
  bool has_digests = saved->values > 1 && run->values > 1;
  if (saved->fingerprint != run->fingerprint || (has_digests && saved->values != run->values) ||
      (has_digests && saved->file_sizes == run->file_sizes && saved->files != run->files))
    return shardeal_fail(
        error, SHARDEAL_ERROR_STATE,
        "the state belongs to another data set: this one has as many samples, but "
        "other fields or values, or its files have changed places; the option decode must "
        "be as it was, too");
  if (saved->view != run->view || saved->view_size != run->view_size)
    return shardeal_fail(error, SHARDEAL_ERROR_STATE,
                         "the state belongs to another split, part or subset, of %" PRIu64
                         " samples; this run's has %" PRIu64,
                         saved->view_size, run->view_size);
  return SHARDEAL_OK;
}

shardeal_status shd_state_check(const shd_state *saved, const shd_state *run,
                                shardeal_error *error) {
  const shardeal_status bad = SHARDEAL_ERROR_STATE;
  shardeal_status status = check_data(saved, run, error);
  if (status) return status;
  if (saved->seed != run->seed) return refuse("seed", saved->seed, run->seed, error);
  if (saved->shuffle != run->shuffle || saved->replace != run->replace)
    return shardeal_fail(error, bad, "the state belongs to a run with %s, and this run has %s",
                         order_name(saved), order_name(run));
  if (saved->length != run->length)
    return refuse("number of draws", saved->length, run->length, error);
  if (saved->weights != run->weights || saved->mix != run->mix)
    return shardeal_fail(error, bad, "the state belongs to a run with %s",
                         saved->mix != run->mix ? "another mix or repeat" : "other weights");
  if (saved->block != run->block) return refuse("block size", saved->block, run->block, error);
  if (saved->window != run->window) return refuse("window size", saved->window, run->window, error);
  if (saved->position > 0 && saved->regroup != run->regroup)
    return refuse("regroup, which may change only between epochs", saved->regroup, run->regroup,
                  error);
  if (saved->position > 0 && saved->regroup_key != run->regroup_key)
    return shardeal_fail(error, bad,
                         "a run that regroups resumes mid-epoch only with the same budget, padded "
                         "level, crop and cutoff");
  if (saved->position > 0 && saved->shards != run->shards)
    return shardeal_fail(error, bad,
                         "the local shuffle resumes mid-epoch only on the same rank count and with "
                         "the same fields: the state has %" PRIu64 " ranks, and this run %" PRIu64,
                         saved->lanes, run->lanes);
  return SHARDEAL_OK;
}
