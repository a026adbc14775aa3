#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BAR "####################"

enum { BAR_WIDTH = sizeof BAR - 1, STAGE_STEPS = 1000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

const char *shl_clear_line(void) {
  const char *terminal = getenv("TERM");
  return isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0 ? "\r\033[K" : "";
}

/* In a log the pauses grow, so that a long job doesn't fill it. */
static double pause_after(double elapsed) {
  return *shl_clear_line() ? 0.1 : fmin(fmax(elapsed / 2, 2), 60);
}

static void draw(const shl_progress *progress, double elapsed, bool is_last) {
  char bar[64] = "", amount[64] = "", time[64];
  double seconds = elapsed, done = (double)progress->done, total = (double)progress->total;
  bool tells_rest = !is_last && progress->done > progress->first && done < total;
  if (tells_rest) seconds *= (total - done) / (done - (double)progress->first);
  double share = total > 0 ? fmin(done / total, 1) : -1;
  if (share >= 0)
    snprintf(bar, sizeof bar, " [%-*.*s] %3d%%", BAR_WIDTH, (int)(share * BAR_WIDTH), BAR,
             (int)(share * 100));
  if (progress->unit)
    snprintf(amount, sizeof amount, " %" PRId64 " %s", progress->done, progress->unit);
  if (seconds < 100)
    snprintf(time, sizeof time, "%.1f s", seconds);
  else
    snprintf(time, sizeof time, "%.0f min", seconds / 60);
  const char *clear = shl_clear_line();
  fprintf(stderr, "%s%s%s%s%s%s%s%s", clear, progress->label, bar, amount,
          tells_rest ? ", " : " in ", time, tells_rest ? " left" : "",
          is_last || !*clear ? "\n" : "");
}

shl_progress shl_progress_start(bool is_shown, const char *label, int64_t total, const char *unit) {
  return (shl_progress){
      label, unit, total, .started = now(), .next_drawing = pause_after(0), .is_shown = is_shown};
}

void shl_progress_update(shl_progress *progress, int64_t done) {
  progress->done = done;
  if (!progress->is_shown) return;
  double elapsed = now() - progress->started;
  if (elapsed < progress->next_drawing) return;
  progress->next_drawing = elapsed + pause_after(elapsed);
  draw(progress, elapsed, false);
}

void shl_progress_finish(shl_progress *progress) {
  if (progress->is_shown) draw(progress, now() - progress->started, true);
  progress->is_shown = false;
}

static void end_stage(shl_stages *stages) {
  stages->bar.done = stages->bar.total;
  if (now() - stages->bar.started >= stages->patience) shl_progress_finish(&stages->bar);
  stages->bar.is_shown = false;
}

void shl_show_stage(void *stages, const char *stage, double fraction) {
  shl_stages *self = stages;
  shl_progress *bar = &self->bar;
  if (!bar->label || strcmp(bar->label, stage) != 0 || (!bar->is_shown && fraction < 1)) {
    end_stage(self);
    *bar = shl_progress_start(self->is_shown, stage, STAGE_STEPS, NULL);
    bar->next_drawing = fmax(bar->next_drawing, self->patience);
  }
  if (fraction < 1)
    shl_progress_update(bar, (int64_t)(fraction * STAGE_STEPS));
  else
    end_stage(self);
}
