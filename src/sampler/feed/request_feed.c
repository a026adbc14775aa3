/* Single steps out of turn. */
#include "sampler/feed/dealer.h"
#include "sampler/feed/finder.h"

typedef struct request_feed {
  shd_feed feed;
  const shd_request *request;
  shd_dealer dealer;
  shd_finder finder;
} request_feed;

static shardeal_status add_request(request_feed *self, shd_bundle *bundle, shardeal_error *error) {
  const shd_request *request = self->request;
  self->dealer.refusal.status = SHARDEAL_OK;
  if (!request->is_by_id)
    return shd_deal_bundle(&self->dealer, request->cursor, 0, INT64_MAX, bundle, error);
  shardeal_status status =
      shd_bundle_add(bundle, &(shd_step){.at = request->cursor, .next = request->cursor},
                     &(shd_share){.count = request->count, .ids = request->ids}, error);
  if (!status) shd_bundle_step(bundle, 0)->is_by_id = true;
  return status;
}

static shardeal_status resume(shd_feed *feed, shd_bundle *bundle, shd_transfer *transfer,
                              shd_feed_state *state, shardeal_error *error) {
  request_feed *self = (request_feed *)feed;
  shardeal_status status = bundle->step_count == 0 ? add_request(self, bundle, error) : SHARDEAL_OK;
  *state = SHD_FEED_FILLED;
  return status ? status : shd_find_records(&self->finder, bundle, transfer, state, error);
}

static void close_feed(shd_feed *feed) {
  request_feed *self = (request_feed *)feed;
  shd_planner_free(&self->dealer.planner);
  shd_finder_free(&self->finder);
  free(self);
}

shardeal_status shd_request_feed_open(shd_feed_config config, const shd_request *request,
                                      shd_feed **feed, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  request_feed *self = shd_allocate(1, sizeof *self, &status, error);
  *feed = (shd_feed *)self;
  if (!self) return status;
  *self = (request_feed){
      {resume, close_feed, .is_on_demand = true}, request, .dealer = shd_dealer_of(config)};
  shd_finder_init(&self->finder, config, &self->feed);
  return status;
}
