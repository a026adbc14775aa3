/* The life of results: batches become records in a sorter, and the commit merges those. */
#include "base/hash.h"
#include "batch/batch.h"
#include "dataset/dataset.h"
#include "hdf5/draft.h"
#include "results/fields.h"
#include "results/meeting.h"
#include "results/merge.h"
#include "results/piece.h"

#include <shardeal/collective.h>
#include <stdio.h>

#define RUN_BYTES (4 * SHD_MIB)
#define ROUND_BYTES (2 * SHD_MIB)
#define OPENING "to begin results"
#define ENDING "to commit or discard results"

struct shardeal_results {
  shardeal_dataset *dataset;
  shd_team team;
  shardeal_options *options;
  char path[PATH_MAX + NAME_MAX + 1];     /* absolute, since the process may change its folder */
  enum { TAKING, DISCARDED, ENDED } life; /* DISCARDED: the roll call that says so is under way */
  shd_failure failure;                    /* that lost some results */
  shardeal_schema *schema;                /* NULL before the first samples */
  shd_layout layout;
  shd_sorter *sorter;
  shd_notes notes;
  shd_rank_of worker; /* by the option as-rank, and once a batch has come, by its sampler's */
  bool has_batch;
  shd_meeting meeting;
};

/* Collective and agreed. A draft is made only to learn now, and not at the end of the job, that the
 * path can be written. The scratch files borrow its name. */
static shardeal_status open_scratch(shardeal_results *results, const char *path,
                                    shardeal_error *error) {
  shd_draft draft;
  shardeal_status status = shd_draft_open(&results->team, SHARDEAL_OK, path, &draft, error);
  if (!status) {
    int folder_length = (int)(strlen(draft.path) - strlen(draft.name));
    snprintf(results->path, sizeof results->path, "%.*s%s", folder_length, draft.path,
             draft.target);
    char name[sizeof draft.name + 16];
    snprintf(name, sizeof name, "%s-%d", draft.name, results->team.rank);
    status = shd_sorter_open(draft.folder, name, RUN_BYTES, &results->sorter, error);
  }
  if (!status)
    status = shd_meeting_open(&results->meeting, results->path, shd_sorter_file(results->sorter),
                              shd_options_timeout(results->options), error);
  shd_draft_close(&draft);
  return shd_in_context(error, shd_agree(&results->team, status, OPENING, error), "%s", path);
}

static shardeal_status open_results(shardeal_dataset *dataset, const char *path,
                                    const shardeal_options *options, shardeal_results **results,
                                    shardeal_error *error) {
  shardeal_status status = shd_options_check(options, error);
  if (!status && (!path || !*path))
    status = shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "results need a path");
  shd_rank_of worker = !status && options ? shd_settings_of(options)->as_rank : (shd_rank_of){0};
  if (!shardeal_options_get(options, "timeout")) options = shd_dataset_options(dataset);
  shardeal_results *made = *results = shd_allocate(1, sizeof *made, &status, error);
  if (made) {
    made->life = ENDED;
    made->dataset = shd_dataset_retain(dataset);
    status = shd_options_copy(options, &made->options, error);
  }
  shd_team *job = &shd_dataset_cluster(dataset)->job;
  if (!status && worker.ranks && job->size > 1)
    status =
        shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                      "option as-rank is for a job of one rank, and this one has %d", job->size);
  status = shd_match(job, status, "the path", shd_hash_text(0, path), error);
  status = shd_match(job, status, "the view", shd_dataset_hash(dataset), error);
  if (status || !made) return status;
  status = shd_team_split(job, status, 0, &made->team, error);
  if (!status) status = open_scratch(made, path, error);
  made->worker = worker;
  if (!status && worker.ranks > 1) status = shd_meeting_join(&made->meeting, worker, error);
  if (!status) made->life = TAKING;
  return status;
}

shardeal_status shardeal_results_open(shardeal_dataset *dataset, const char *path,
                                      const shardeal_options *options, shardeal_results **results,
                                      shardeal_error *error) {
  *results = NULL;
  shardeal_status status = shd_dataset_enter(dataset, options, OPENING, error);
  if (!status) status = open_results(dataset, path, options, results, error);
  if (status) {
    shardeal_results_close(*results);
    *results = NULL;
  }
  return shd_dataset_leave(dataset, status);
}

static shardeal_status check_taking(const shardeal_results *results, shardeal_error *error) {
  if (results->life == TAKING) return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                       "the results were committed or discarded, and can only be closed");
}

static bool is_real(const shardeal_batch *batch, int64_t place) {
  const shardeal_spec *spec = batch->spec;
  return !spec->has_sample_mask || ((const uint8_t *)batch->arrays[spec->sample_mask].data)[place];
}

static bool is_same_worker(shd_rank_of a, shd_rank_of b) {
  return (a.ranks <= 1 && b.ranks <= 1) || (a.rank == b.rank && a.ranks == b.ranks);
}

/* Any worker may fetch any ids, so such a batch doesn't say that it takes all samples. */
static bool tells_worker(const shardeal_batch *batch) {
  return !batch->is_by_id || batch->as_rank.ranks;
}

static shardeal_status check_batch(const shardeal_results *results, const shardeal_batch *batch,
                                   shardeal_error *error) {
  if (batch->as_rank.ranks > 1 ? results->team.size > 1 : batch->ranks > results->team.size)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the batch is of another job's sampler than the results' data set");
  if (results->has_batch && tells_worker(batch) && !is_same_worker(batch->as_rank, results->worker))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the batch's sampler has another as-rank than that of the batches before");
  shardeal_status status = SHARDEAL_OK;
  for (int64_t place = 0; !status && place < batch->size; place++)
    if (is_real(batch, place))
      status = shd_dataset_check_id(results->dataset, shardeal_batch_ids(batch)[place], error);
  return status;
}

/* `fields` are in the order of the schema. */
static shardeal_status add_samples(shardeal_results *results, const shardeal_batch *batch,
                                   const shardeal_result *fields, shardeal_error *error) {
  const shardeal_schema *schema = results->schema;
  int in_batch[SHD_TIERS] = {SHARDEAL_PER_SAMPLE};
  int64_t counts[SHARDEAL_MAX_LEVELS];
  const int64_t *rows[SHARDEAL_MAX_LEVELS];
  for (int l = 0; l < schema->level_count; l++) {
    in_batch[shd_tier(l)] = shardeal_schema_find_level(batch->spec->schema, schema->levels[l]);
    rows[l] = &counts[l];
  }
  shardeal_status status = SHARDEAL_OK;
  const void **values = shd_allocate(schema->field_count, sizeof *values, &status, error);
  for (int64_t place = 0; !status && place < batch->size; place++) {
    if (!is_real(batch, place)) continue;
    for (int f = 0; f < schema->field_count; f++) {
      int own = schema->fields[f].level, level = in_batch[shd_tier(own)];
      int64_t markers = shd_batch_markers(batch, level, place);
      int64_t start =
          (shd_batch_start(batch, level, place) + markers) * results->layout.fields[f].row_bytes;
      if (own != SHARDEAL_PER_SAMPLE)
        counts[own] = shd_batch_count(batch, level, place) - 2 * markers;
      values[f] = start ? (const char *)fields[f].values + start : fields[f].values;
    }
    char *record;
    status = shd_sorter_add(results->sorter, shd_result_key(shardeal_batch_ids(batch)[place]),
                            shd_layout_bytes(&results->layout, 1, counts), &record, error);
    if (!status)
      shd_pack_records(&results->layout, &(shardeal_samples){1, rows, values}, NULL, record, 0,
                       NULL);
  }
  free(values);
  return status;
}

/* Takes over the first schema, and holds the later ones to it. */
static shardeal_status keep_schema(shardeal_results *results, shardeal_schema **schema,
                                   shardeal_error *error) {
  if (results->schema) return shd_results_compare(*schema, results->schema, "before", error);
  results->schema = *schema;
  *schema = NULL;
  return shd_layout_init(&results->layout, results->schema, error);
}

/* The first batch settles whose results these are. */
static shardeal_status keep_worker(shardeal_results *results, shd_rank_of worker,
                                   shardeal_error *error) {
  bool joins = worker.ranks > 1 && !is_same_worker(worker, results->worker);
  results->worker = worker;
  results->has_batch = true;
  return joins ? shd_meeting_join(&results->meeting, worker, error) : SHARDEAL_OK;
}

bool shardeal_results_are_of_workers(const shardeal_results *results) {
  return results->worker.ranks > 1 && results->meeting.workers > 1;
}

shardeal_status shardeal_results_put(shardeal_results *results, const shardeal_batch *batch,
                                     const shardeal_result *fields, int count,
                                     shardeal_error *error) {
  shardeal_status status = check_taking(results, error);
  if (!status) status = shd_recall(&results->failure, error);
  if (status) return status;
  if (!batch || count < 0 || (count > 0 && !fields))
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT, "results need a batch, and its fields");
  shd_failure own = {0};
  shardeal_schema *schema = NULL;
  status = check_batch(results, batch, &own.error);
  shardeal_result *ordered = shd_allocate((int64_t)count + 1, sizeof *ordered, &status, &own.error);
  if (!status) status = shd_results_describe(batch, fields, count, ordered, &schema, &own.error);
  if (!status && batch->size > 0) status = keep_schema(results, &schema, &own.error);
  if (!status && tells_worker(batch)) status = keep_worker(results, batch->as_rank, &own.error);
  if (!status && batch->size > 0 && !batch->is_replica)
    status = add_samples(results, batch, ordered, &own.error);
  shardeal_schema_destroy(schema);
  free(ordered);
  own.status = status;
  if (status && status != SHARDEAL_ERROR_ARGUMENT) {
    shd_in_context(&own.error, status, "%s", results->path);
    results->failure = own;
  }
  return shd_recall(&own, error);
}

static bool is_whole(const shd_view *view) {
  return !view->parent && !view->ids;
}

/* Each rank announces a part of the view's ids. Those of a whole data set need no list. */
static shardeal_status expect_view(shardeal_results *results, shardeal_error *error) {
  const shd_view *view = &results->dataset->view;
  if (is_whole(view)) return SHARDEAL_OK;
  shd_view part = shd_view_portion(view, results->team.rank, results->team.size);
  shardeal_status status = SHARDEAL_OK;
  char *body;
  for (shd_view_scan scan = {.view = &part}; !status && shd_view_next(&scan);)
    for (int64_t i = 0; !status && i < scan.count; i++)
      status = shd_sorter_add(results->sorter, shd_expected_key(scan.ids[i]), 0, &body, error);
  return status;
}

static void note_attendance(shardeal_results *results, shd_attendance ids) {
  const shd_view *view = &results->dataset->view;
  if (is_whole(view)) ids = (shd_attendance){ids.came, .expected = view->size, .both = ids.came};
  if (ids.both < ids.expected)
    shd_note(&results->notes,
             "%s: %" PRId64 " of the view's %" PRId64 " ids never came, and are not in the file",
             results->path, ids.expected - ids.both, ids.expected);
  if (ids.both < ids.came)
    shd_note(&results->notes, "%s: %" PRId64 " of the file's %" PRId64 " ids are not in the view",
             results->path, ids.came - ids.both, ids.came);
}

/* Collective and agreed. */
static shardeal_status write_file(shardeal_results *results, shd_attendance *attendance,
                                  shardeal_error *error) {
  shd_team *team = &results->team;
  shardeal_status status = shd_recall(&results->failure, error);
  if (!status) {
    status = expect_view(results, error);
    if (!status) status = shd_sorter_finish(results->sorter, error);
    shd_in_context(error, status, "%s", results->path);
  }
  shd_layout_free(&results->layout);
  status = shd_results_share_schema(team, status, &results->schema, error);
  if (status) return status;
  shardeal_writer *writer;
  status = shardeal_writer_open(team->comm, results->path, results->schema, results->options,
                                &writer, error);
  if (status) return status;
  status = shd_layout_init(&results->layout, results->schema, error);
  status = shd_merge(team, status, results->sorter, &results->layout, ROUND_BYTES, writer,
                     attendance, error);
  if (!status && shardeal_results_are_of_workers(results))
    status = shd_meeting_recount(&results->meeting, error);
  if (!status) status = shardeal_writer_commit(writer, error);
  shardeal_writer_close(writer);
  return status;
}

static void drop_scratch(shardeal_results *results) {
  shd_sorter_close(results->sorter);
  results->sorter = NULL;
}

static shardeal_status gather_pieces(shardeal_results *results, uint64_t view,
                                     shardeal_error *error) {
  shardeal_status status = shd_meeting_call(&results->meeting, error);
  for (int64_t worker = 1; !status && worker < results->worker.ranks; worker++) {
    FILE *piece;
    status = shd_meeting_piece(&results->meeting, worker, &piece, error);
    if (!status) status = shd_piece_read(piece, view, &results->schema, results->sorter, error);
    shd_in_context(error, status, "rank %" PRId64 ": %s", worker, results->path);
  }
  return status;
}

/* The first worker writes the file, as if it had been given all the batches. */
static shardeal_status commit_as_worker(shardeal_results *results, shd_attendance *attendance,
                                        shardeal_error *error) {
  shd_meeting *meeting = &results->meeting;
  shd_digest digest = {0};
  FILE *piece;
  shardeal_status status = shd_dataset_enter(results->dataset, NULL, ENDING, error);
  if (!status) status = shd_dataset_digest(results->dataset, &digest, error);
  status = shd_dataset_leave(results->dataset, status);
  if (!status) status = shd_recall(&results->failure, error);
  if (!status) status = shd_meeting_arrive(meeting, &piece, error);
  if (status) return status;
  uint64_t view = shd_hash(shd_dataset_hash(results->dataset), digest.values);
  if (results->worker.rank > 0) {
    status = shd_piece_write(piece, view, results->schema, results->sorter, error);
    drop_scratch(results);
    if (status) return shd_in_context(error, status, "%s", results->path);
    return shd_meeting_answer(meeting, attendance, sizeof *attendance, error);
  }
  fclose(piece);
  status = gather_pieces(results, view, error);
  if (!status) status = write_file(results, attendance, error);
  if (!status) shd_meeting_dismiss(meeting, attendance, sizeof *attendance);
  return status;
}

static shardeal_status fail_discarded(const shardeal_results *results, int64_t rank,
                                      shardeal_error *error) {
  return shardeal_fail(error, SHARDEAL_ERROR_CLOSED,
                       "rank %" PRId64 ": %s: it discarded its results, so no file is written",
                       rank, results->path);
}

/* Ends the roll call that each rank joins once, by its commit or by its discard. */
static shardeal_status hear_all_ranks(shardeal_results *results, shardeal_error *error) {
  int first;
  bool are_done;
  shardeal_status status = shd_roll_call_end(&results->team, ENDING, &first, &are_done, error);
  if (status || first == results->team.size) return status;
  return fail_discarded(results, first, error);
}

static shardeal_status commit_as_rank(shardeal_results *results, shd_attendance *attendance,
                                      shardeal_error *error) {
  shardeal_status status = shd_roll_call_begin(&results->team, false, true, error);
  if (!status) status = hear_all_ranks(results, error);
  if (!status) status = write_file(results, attendance, error);
  if (!status && results->team.rank == 0) shd_meeting_sweep(&results->meeting);
  return status;
}

shardeal_status shardeal_results_commit(shardeal_results *results, shardeal_error *error) {
  shd_failure own = {0};
  own.status = check_taking(results, &own.error);
  if (own.status) return shd_recall(&own, error);
  results->life = ENDED;
  shd_attendance attendance = {0};
  bool is_worker = shardeal_results_are_of_workers(results);
  own.status = (is_worker ? commit_as_worker : commit_as_rank)(results, &attendance, &own.error);
  drop_scratch(results);
  if (is_worker) shd_meeting_leave(&results->meeting, own.status, &own.error);
  if (!own.status) note_attendance(results, attendance);
  return shd_recall(&own, error);
}

const char *shardeal_results_note(const shardeal_results *results, int number) {
  return shd_note_at(&results->notes, number);
}

void shardeal_results_discard(shardeal_results *results) {
  if (!results) return;
  drop_scratch(results);
  if (results->life != TAKING) return;
  results->life = ENDED;
  shardeal_error cause;
  if (shardeal_results_are_of_workers(results))
    shd_meeting_leave(&results->meeting, fail_discarded(results, results->worker.rank, &cause),
                      &cause);
  else if (!shd_roll_call_begin(&results->team, true, true, NULL))
    results->life = DISCARDED;
}

void shardeal_results_close(shardeal_results *results) {
  if (!results) return;
  shardeal_results_discard(results);
  results->team.timed_out |= shardeal_has_timed_out(); /* don't wait for a silent rank again */
  if (results->life == DISCARDED && !results->team.timed_out) hear_all_ranks(results, NULL);
  shd_meeting_close(&results->meeting);
  shd_layout_free(&results->layout);
  shardeal_schema_destroy(results->schema);
  shardeal_options_destroy(results->options);
  shd_team_close(&results->team);
  shardeal_dataset_close(results->dataset);
  free(results);
}
