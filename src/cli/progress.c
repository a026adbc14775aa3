#include "progress.h"

#include "clock.h"
#include "output.h"

#include <math.h>
#include <stdio.h>

#define BAR "####################"
#define BAR_WIDTH ((int)sizeof BAR - 1)

/* In a log the pauses grow, so that a long job doesn't fill it. */
static double pause_after(const cli_progress *progress, double elapsed) {
  return progress->in_place ? 0.1 : fmin(fmax(elapsed / 2, 2), 60);
}

static cli_text amount(const cli_progress *progress) {
  cli_text result = {""};
  if (!progress->unit)
    snprintf(result.text, sizeof result.text, " %.32s", cli_bytes((double)progress->done).text);
  else if (*progress->unit)
    snprintf(result.text, sizeof result.text, " %.32s %s", cli_count(progress->done).text,
             progress->unit);
  return result;
}

static void draw(const cli_progress *progress, double elapsed, bool last) {
  char bar[64] = "", time[64] = "";
  double rate = elapsed > 0 ? (double)(progress->done - progress->first) / elapsed : 0;
  if (progress->total > 0) {
    double share = fmin((double)progress->done / (double)progress->total, 1);
    snprintf(bar, sizeof bar, " [%-*.*s] %3d%%", BAR_WIDTH, (int)(share * BAR_WIDTH), BAR,
             (int)(share * 100));
    if (rate > 0 && share < 1)
      snprintf(time, sizeof time, ", %.32s left",
               cli_duration((double)(progress->total - progress->done) / rate).text);
  }
  if (last || !*time) snprintf(time, sizeof time, " in %.32s", cli_duration(elapsed).text);
  fprintf(stderr, "%s%s%s%s%s%s", progress->in_place ? CLI_CLEAR_LINE : "",
          cli_plain(progress->label).text, bar, amount(progress).text, time,
          last || !progress->in_place ? "\n" : "");
}

cli_progress cli_progress_start(const cli_call *call, const char *label, int64_t total,
                                const char *unit) {
  cli_progress progress = {.label = label,
                           .unit = unit,
                           .total = total,
                           .started = cli_now(),
                           .shown = call->rank == 0 && !call->quiet,
                           .in_place = cli_draws_in_place()};
  progress.next_drawing = pause_after(&progress, 0);
  return progress;
}

void cli_progress_resume(cli_progress *progress, int64_t done) {
  progress->first = progress->done = done;
}

void cli_progress_update(cli_progress *progress, int64_t done) {
  progress->done = done;
  if (!progress->shown) return;
  double elapsed = cli_now() - progress->started;
  if (elapsed < progress->next_drawing) return;
  progress->next_drawing = elapsed + pause_after(progress, elapsed);
  draw(progress, elapsed, false);
}

void cli_progress_finish(cli_progress *progress) {
  if (progress->shown) draw(progress, cli_now() - progress->started, true);
  progress->shown = false;
}
