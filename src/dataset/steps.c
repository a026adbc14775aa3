#include "dataset/steps.h"

#include "dataset/tables.h"

#include <math.h>

#define WHAT "to read the times"
#define LONGEST_STEP 1.5        /* times the median: a month of 31 days follows one of 28 */
#define NO_WHOLE_TIME INT64_MIN /* as NumPy's NaT */

typedef union instant {
  int64_t whole;
  double real; /* NaN for none */
} instant;

static instant *time_of(const shd_steps *steps, shd_id id) {
  return (instant *)(void *)steps->times.data + id;
}

static bool lacks_time(const shd_steps *steps, shd_id id) {
  const instant *time = time_of(steps, id);
  return steps->are_whole ? time->whole == NO_WHOLE_TIME : isnan(time->real);
}

/* From the sample before. NaN if either lacks a time. */
static double step_to(const shd_steps *steps, shd_id id) {
  const instant *time = time_of(steps, id);
  if (lacks_time(steps, id) || lacks_time(steps, id - 1)) return NAN;
  return steps->are_whole ? (double)(int64_t)((uint64_t)time->whole - (uint64_t)time[-1].whole)
                          : time->real - time[-1].real;
}

/* Positive doubles rise with their bits, so a few passes narrow it down without a copy. */
static double median_step(const shd_steps *steps, int64_t *bins) {
  enum { BITS = 16 };
  uint64_t found = 0;
  int64_t place = -1;
  for (int shift = 64 - BITS; shift >= 0; shift -= BITS) {
    memset(bins, 0, sizeof *bins << BITS);
    int64_t rising = 0;
    for (shd_id id = 1; id < steps->samples; id++) {
      double step = step_to(steps, id);
      uint64_t bits;
      memcpy(&bits, &step, sizeof bits);
      rising += step > 0;
      if (step > 0 && (bits ^ found) >> shift >> BITS == 0) bins[bits >> shift & 0xFFFF]++;
    }
    if (rising == 0) return 0;
    if (place < 0) place = (rising - 1) / 2;
    uint64_t bin = 0;
    while (place >= bins[bin]) place -= bins[bin++];
    found |= bin << shift;
  }
  double median;
  return *(double *)memcpy(&median, &found, sizeof median);
}

/* Collective and agreed. */
static shardeal_status blank_missing(shardeal_dataset *dataset, const shd_whereabouts *flag,
                                     shd_steps *steps, shardeal_error *error) {
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  shd_region has = {0};
  shardeal_status status = shd_dataset_numbers_of(dataset, SHARDEAL_OK, flag, NULL, &has, error);
  for (shd_id id = 0; !status && shd_table_is_mine(cluster, &steps->times) && id < steps->samples;
       id++)
    if (((const double *)(void *)has.data)[id] == 0)
      *time_of(steps, id) = steps->are_whole ? (instant){NO_WHOLE_TIME} : (instant){.real = NAN};
  shd_region_free(&has);
  return shd_region_publish(cluster, status, WHAT, error);
}

shardeal_status shd_steps_find(shardeal_dataset *dataset, shd_steps *steps, shardeal_error *error) {
  const char *name;
  shd_whereabouts flag = {0};
  steps->samples = shd_dataset_source(dataset)->extent.samples;
  shardeal_status status = shd_dataset_find_role(dataset, SHARDEAL_TIME, &name, error);
  if (status || !name) return status;
  status = shd_dataset_find_flag(dataset, name, &flag, error);
  if (!status) status = shd_dataset_numbers(dataset, name, &steps->are_whole, &steps->times, error);
  if (!status && flag.field) status = blank_missing(dataset, &flag, steps, error);
  int64_t *bins = shd_allocate(1 << 16, sizeof *bins, &status, error);
  if (bins) steps->longest = LONGEST_STEP * median_step(steps, bins);
  free(bins);
  return shd_agree(&shd_dataset_cluster(dataset)->job, status, WHAT, error);
}

/* Samples that have no time at all follow each other as they are stored. */
shd_id shd_steps_end(const shd_steps *steps, shd_id first) {
  shd_id end = steps->times.data ? first + 1 : steps->samples;
  for (; end < steps->samples; end++) {
    double step = step_to(steps, end);
    bool are_timeless = lacks_time(steps, end) && lacks_time(steps, end - 1);
    if (!(step > 0 && step <= steps->longest) && !are_timeless) break;
  }
  return end;
}
