/* The run's steps, with each sample found by its id. */
#include "sampler/feed/dealer.h"
#include "sampler/feed/finder.h"

typedef struct step_feed {
  shd_feed feed;
  shd_dealer dealer;
  shd_finder finder;
  shd_cursor cursor;
  /* Over all ranks, in a bundle from the files. The first has one step, and each later one more. */
  int64_t samples, most_samples;
} step_feed;

static shardeal_status resume(shd_feed *feed, shd_bundle *bundle, shd_transfer *transfer,
                              shd_feed_state *state, shardeal_error *error) {
  step_feed *self = (step_feed *)feed;
  shardeal_status status = SHARDEAL_OK;
  *state = SHD_FEED_ENDED;
  if (shd_run_is_over(self->dealer.planner.rules, self->cursor)) return status;
  if (bundle->step_count == 0) {
    int64_t samples = self->finder.has_changed_over ? self->finder.fetch.samples : self->samples;
    status = shd_deal_bundle(&self->dealer, self->cursor, samples, INT64_MAX, bundle, error);
    self->samples =
        shd_min(2 * self->samples + self->dealer.planner.step.samples, self->most_samples);
  }
  if (!status) status = shd_find_records(&self->finder, bundle, transfer, state, error);
  if (!status && *state == SHD_FEED_FILLED) self->cursor = shd_cursor_after(bundle);
  return status;
}

static void close_feed(shd_feed *feed) {
  step_feed *self = (step_feed *)feed;
  shd_planner_free(&self->dealer.planner);
  shd_finder_free(&self->finder);
  free(self);
}

shardeal_status shd_step_feed_open(shd_feed_config config, shd_cursor start, shd_feed **feed,
                                   shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  step_feed *self = shd_allocate(1, sizeof *self, &status, error);
  *feed = (shd_feed *)self;
  if (!self) return status;
  *self = (step_feed){{.resume = resume, .close = close_feed},
                      shd_dealer_of(config),
                      .cursor = start,
                      .most_samples = config.supply->samples_from_files};
  shd_finder_init(&self->finder, config, &self->feed);
  self->finder.fetch.most_samples *= SHD_BUNDLE_GROWTH;
  return status;
}
