#include "plan/sizes.h"

#include "base/arithmetic.h"

shardeal_status shd_sizes_init(shd_sizes *sizes, const shd_settings *settings, int64_t ranks,
                               int64_t all, shardeal_error *error) {
  int64_t fixed = settings->global_batch == SHD_UNLIMITED ? all : settings->global_batch;
  if (settings->batch_size != SHD_UNSET) fixed = shd_multiply(settings->batch_size, ranks);
  shardeal_table schedule = shd_numbers_of(&settings->schedule);
  *sizes = (shd_sizes){.tail = settings->tail,
                       .count = fixed != SHD_UNSET ? 1 : (int)schedule.count,
                       .callback = settings->schedule_callback,
                       .context = settings->schedule_context};
  shardeal_status status = SHARDEAL_OK;
  sizes->list = shd_allocate(sizes->count, sizeof *sizes->list, &status, error);
  if (status) return status;
  if (fixed != SHD_UNSET) sizes->list[0] = fixed;
  for (int i = 0; fixed == SHD_UNSET && i < schedule.count; i++)
    sizes->list[i] = (int64_t)schedule.numbers[i];
  return SHARDEAL_OK;
}

void shd_sizes_free(shd_sizes *sizes) {
  free(sizes->list);
  *sizes = (shd_sizes){0};
}

static shardeal_status ask(const shd_sizes *sizes, int64_t run_step, int64_t *size,
                           shardeal_error *error) {
  shardeal_error cause = {"it gave no reason"};
  shardeal_status status = sizes->callback(sizes->context, run_step, size, &cause);
  if (status)
    return shardeal_fail(error, shd_callback_status(status),
                         "the schedule failed for step %" PRId64 ": %s", run_step, cause.message);
  if (*size < 1)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the schedule gives the size %" PRId64 " for step %" PRId64
                         "; a size is 1 or more",
                         *size, run_step);
  return SHARDEAL_OK;
}

shardeal_status shd_planned_size(const shd_sizes *sizes, int64_t run_step, int64_t *size,
                                 shardeal_error *error) {
  *size = sizes->count ? sizes->list[shd_min(run_step, sizes->count - 1)] : 0;
  shardeal_status status = sizes->callback ? ask(sizes, run_step, size, error) : SHARDEAL_OK;
  *size = shd_min(*size, SHD_LARGEST_COUNT);
  return status;
}

shardeal_status shd_fail_schedule(int64_t epoch, int64_t step, shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_MISMATCH,
                       "the schedule differs between ranks, at epoch %" PRId64 ", step %" PRId64
                       " or the step after it",
                       epoch, step);
}

shardeal_status shd_cut_step(const shd_sizes *sizes, int64_t run_step, int64_t left, shd_cut *cut,
                             shardeal_error *error) {
  *cut = (shd_cut){0};
  shardeal_status status = shd_planned_size(sizes, run_step, &cut->planned, error);
  if (status) return status;
  int64_t size = cut->planned, rest = left - size;
  if (rest <= 0) {
    cut->samples = sizes->tail == SHD_TAIL_DROP && rest < 0 ? 0 : left;
    cut->filler = sizes->tail == SHD_TAIL_PAD ? -rest : 0;
    cut->ends_epoch = true;
    return SHARDEAL_OK;
  }
  status = shd_planned_size(sizes, run_step + 1, &cut->next_planned, error);
  cut->samples = size;
  cut->ends_epoch = sizes->tail == SHD_TAIL_DROP && rest < cut->next_planned;
  /* Half of what is left, as far as neither of the two steps then passes its planned size. */
  if (sizes->tail == SHD_TAIL_BALANCE && rest < shd_divide_up(cut->next_planned, 2))
    cut->samples = shd_clamp(shd_divide_up(left, 2), left - cut->next_planned, size);
  return status;
}
