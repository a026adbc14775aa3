/* Streams: samplers whose samples are pushed. */
#include "base/units.h"
#include "sampler/feed/feeds.h"
#include "sampler/sampler.h"

#include <shardeal/stream.h>

static shardeal_status describe(shd_stream *stream, shd_setup *setup, const shardeal_schema *schema,
                                shardeal_error *error) {
  const shd_list *fields = &setup->settings->fields;
  shardeal_status status = shardeal_schema_copy(schema, &stream->pushed, error);
  const shd_list *roles = &setup->settings->roles, *units = &setup->settings->units;
  if (!status) status = shd_schema_declare(stream->pushed, roles, units, error);
  if (!status) status = shd_check_declared(&stream->pushed, 1, roles, units, error);
  if (!status) status = shd_layout_init(&stream->layout, stream->pushed, error);
  if (!status && fields->count)
    status = shardeal_schema_select(stream->pushed, fields->names, NULL, fields->count,
                                    &stream->chosen, error);
  shd_origin origin = {&stream->layout,
                       fields->count ? stream->chosen : stream->pushed,
                       NULL,
                       stream->pushed,
                       setup->settings,
                       .notes = &stream->notes};
  return status ? status : shd_setup_describe(setup, origin, error);
}

static shardeal_status prepare(shardeal_sampler *sampler, const shardeal_schema *schema,
                               shd_feed **feed, shardeal_error *error) {
  shd_rules *rules = &sampler->setup.rules;
  shardeal_status status = SHARDEAL_OK;
  shd_stream *stream = sampler->stream = shd_allocate(1, sizeof *stream, &status, error);
  rules->ranks = sampler->control.size;
  if (!status) status = describe(stream, &sampler->setup, schema, error);
  if (!status)
    status = shd_sizes_init(&rules->sizes, sampler->setup.settings, rules->ranks, 0, error);
  if (status) return status;
  if (!shd_sizes_given(&rules->sizes))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "a stream needs one of the options batch-size, global-batch and schedule");
  status = shd_stream_feed_open(&stream->layout, rules, sampler->control.rank, feed, error);
  stream->feed = *feed;
  return status;
}

shardeal_status shardeal_stream_open(MPI_Comm comm, const shardeal_schema *schema,
                                     const shardeal_options *options, shardeal_sampler **stream,
                                     shardeal_error *error) {
  shd_cluster cluster = {0};
  shd_feed *feed = NULL;
  *stream = NULL;
  shardeal_status status = shd_team_open(comm, shd_options_timeout(options), &cluster.job, error);
  if (!status) status = shd_sampler_begin(&cluster.job, options, true, stream, error);
  if (*stream) {
    if (!schema) status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "the schema is NULL");
    status =
        shd_match(&cluster.job, status, "the schema", schema ? shd_schema_hash(schema) : 0, error);
    status = shd_cluster_open(&cluster, status, (*stream)->setup.settings, error);
    if (!status) status = prepare(*stream, schema, &feed, error);
    status = shd_sampler_end(stream, &cluster, status, feed, error);
  }
  shd_cluster_close(&cluster);
  return status;
}

shardeal_status shardeal_stream_push(shardeal_sampler *stream, const shardeal_samples *samples,
                                     shardeal_error *error) {
  return stream->stream
             ? shd_stream_push(stream->stream->feed, samples, error)
             : shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "this sampler is no stream");
}

void shardeal_stream_finish(shardeal_sampler *stream) {
  if (stream->stream) shd_stream_finish(stream->stream->feed);
}

int64_t shardeal_stream_wanted(const shardeal_sampler *stream) {
  return stream->stream ? shd_stream_wanted(stream->stream->feed) : 0;
}

const char *shardeal_stream_note(const shardeal_sampler *stream, int number) {
  return stream->stream ? shd_note_at(&stream->stream->notes, number) : NULL;
}
