#include "results/meeting.h"

#include "base/clock.h"
#include "base/hash.h"
#include "cluster/watch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <shardeal/collective.h>
#include <shardeal/place.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CARD(X) "%" X "-%" X "-%" X "-%" X "-%" X
#define LONGEST_PAUSE 1.0 /* seconds: a listing burdens a shared file system */
#define ORPHAN_SECONDS 10.0
#define NOT_YET SHARDEAL_NEED_SAMPLES

enum { WAITING = 1, MERGED, FAILED, CLEARING };

typedef struct card_path {
  char text[PATH_MAX + 192];
} card_path;

static card_path path_of(const shd_meeting *meeting, shd_card card) {
  card_path path;
  snprintf(path.text, sizeof path.text, "%s/" CARD(PRIx64), meeting->folder, card.kind, card.job,
           card.worker, card.own, card.answer);
  return path;
}

static shd_card of_kind(shd_card card, uint64_t kind) {
  card.kind = kind;
  return card;
}

static double seconds_of(struct timespec time) {
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Seconds since this process began, which is field 22 of its line. 0 if that isn't known. */
static double process_age(void) {
  char line[1024] = "";
  FILE *file = fopen("/proc/self/stat", "re");
  const char *field = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
  if (file) fclose(file);
  for (int number = 2; field && number < 22; number++) field = strchr(field + 1, ' ');
  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return field ? seconds_of(now) - strtod(field, NULL) / (double)sysconf(_SC_CLK_TCK) : 0;
}

shardeal_status shd_meeting_open(shd_meeting *meeting, const char *path, int scratch,
                                 double timeout, shardeal_error *error) {
  struct stat info;
  if (fstat(scratch, &info) != 0) return shd_fail_errno(error, errno, "can't use its folder");
  double now = seconds_of(info.st_mtim);
  *meeting = (shd_meeting){
      .path = path, .owner = info.st_uid, .began = now - process_age(), .timeout = timeout};
  const char *name = strrchr(path, '/') + 1;
  snprintf(meeting->folder, sizeof meeting->folder, "%.*s.shardeal-%016" PRIx64 ".workers",
           (int)(name - path), path, shd_hash(shd_hash_text(0, name), geteuid()));
  meeting->own.own = shd_hash(shd_hash((uint64_t)getpid(), (uint64_t)(1e9 * shd_now())),
                              shd_hash(info.st_ino, (uint64_t)(1e9 * now)));
  return SHARDEAL_OK;
}

void shd_meeting_close(shd_meeting *meeting) {
  shd_buffer_free(&meeting->listing);
}

/* Others could have made the folder, or moved it away, wherever they may write beside it. So the
 * folder and each file are checked once they are open. */
static bool is_private(const shd_meeting *meeting, int file) {
  struct stat info;
  errno = EPERM;
  return fstat(file, &info) == 0 && info.st_uid == meeting->owner &&
         !(S_ISDIR(info.st_mode) && (info.st_mode & (S_IWGRP | S_IWOTH)));
}

/* A descriptor, or -1 with errno set. */
static int open_private(const shd_meeting *meeting, const char *path, int flags) {
  int file = open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0 || is_private(meeting, file)) return file;
  close(file);
  errno = EPERM;
  return -1;
}

static FILE *open_card(const shd_meeting *meeting, shd_card card, int flags) {
  int file = open_private(meeting, path_of(meeting, card).text, flags | O_RDWR);
  FILE *stream = file < 0 ? NULL : fdopen(file, "r+");
  if (!stream && file >= 0) close(file);
  return stream;
}

static bool read_card(const shd_meeting *meeting, shd_card card, void *to, size_t bytes) {
  FILE *file = open_card(meeting, card, 0);
  bool is_read = file && fread(to, bytes, 1, file) == 1;
  if (file) fclose(file);
  return is_read;
}

/* Gives a waiting card these contents, and only then its new kind. */
static void settle_card(const shd_meeting *meeting, shd_card card, uint64_t kind, const void *from,
                        size_t bytes) {
  FILE *file = open_card(meeting, card, O_TRUNC);
  if (!file) return;
  fwrite(from, bytes, 1, file);
  fclose(file);
  rename(path_of(meeting, card).text, path_of(meeting, of_kind(card, kind)).text);
}

static shardeal_status fail_folder(const shd_meeting *meeting, shardeal_error *error) {
  return shd_fail_errno(error, errno, "%s: the workers need '%s' as a folder of this user's alone",
                        meeting->path, meeting->folder);
}

static bool parse_card(const char *name, shd_card *card) {
  uint64_t words[sizeof *card / sizeof(uint64_t)];
  char *end = NULL;
  for (size_t w = 0; w < sizeof words / sizeof *words; w++) {
    if (w > 0 && *end != '-') return false;
    words[w] = strtoull(w ? end + 1 : name, &end, 16);
  }
  memcpy(card, words, sizeof *card);
  return !*end;
}

static shardeal_status list_cards(shd_meeting *meeting, shardeal_error *error) {
  meeting->card_count = 0;
  int folder = open_private(meeting, meeting->folder, O_RDONLY | O_DIRECTORY);
  if (folder < 0) return errno == ENOENT ? SHARDEAL_OK : fail_folder(meeting, error);
  DIR *listing = fdopendir(folder);
  shardeal_status status = listing ? SHARDEAL_OK : fail_folder(meeting, error);
  for (const struct dirent *entry; !status && listing && (entry = readdir(listing));) {
    int64_t count = meeting->card_count;
    shd_card *cards =
        shd_buffer_grow(&meeting->listing, count + 1, count, sizeof *cards, &status, error);
    if (!cards) break;
    meeting->cards = cards;
    meeting->card_count += parse_card(entry->d_name, &cards[count]);
  }
  (void)(listing ? closedir(listing) : close(folder));
  return status;
}

/* Whether it was written before this process began. */
static bool is_old(const shd_meeting *meeting, shd_card card) {
  struct stat info;
  return stat(path_of(meeting, card).text, &info) == 0 && seconds_of(info.st_mtim) < meeting->began;
}

static bool is_ours(const shd_meeting *meeting, shd_card card, uint64_t kind) {
  return card.kind == kind && card.job == meeting->own.job;
}

static bool is_failure(const shd_meeting *meeting, shd_card card) {
  return is_ours(meeting, card, FAILED) && !is_old(meeting, card);
}

/* The card with which a worker has answered the first, which this one is; or NULL. */
static const shd_card *answer_of(const shd_meeting *meeting, int64_t worker) {
  for (int64_t c = 0; c < meeting->card_count; c++) {
    const shd_card *card = &meeting->cards[c];
    if (card->worker == (uint64_t)worker && card->answer == meeting->own.own &&
        is_ours(meeting, *card, WAITING))
      return card;
  }
  return NULL;
}

/* Why the meeting has failed, if it has. A listing may miss a card that changes its name meanwhile,
 * so this worker's is looked for by its names, in the order that it gets them. */
static shardeal_status find_failure(const shd_meeting *meeting, shardeal_error *error) {
  shd_failure told;
  for (int64_t c = 0; c < meeting->card_count; c++)
    if (is_failure(meeting, meeting->cards[c]) &&
        read_card(meeting, meeting->cards[c], &told, sizeof told))
      return shd_recall(&told, error);
  if (access(path_of(meeting, meeting->own).text, F_OK) == 0 ||
      access(path_of(meeting, of_kind(meeting->own, MERGED)).text, F_OK) == 0)
    return SHARDEAL_OK;
  return shardeal_fail(error, SHARDEAL_ERROR_IO,
                       "%s: this worker's piece was removed; has another job begun to write the "
                       "same path?",
                       meeting->path);
}

/* Judges a listing. It returns NOT_YET, and names the worker that it waits for. */
typedef shardeal_status judge(shd_meeting *meeting, double waited, int64_t *absent,
                              shardeal_error *error);

static shardeal_status wait_until(shd_meeting *meeting, judge *is_over, shardeal_error *error) {
  double since = shd_now();
  int64_t absent = -1;
  for (;;) {
    double waited = shd_now() - since;
    shardeal_status status = list_cards(meeting, error);
    if (!status) status = is_over(meeting, waited, &absent, error);
    if (status != NOT_YET) return status;
    if (waited > meeting->timeout) break;
    shd_sleep(fmin(1e-3 + waited / 8, LONGEST_PAUSE));
  }
  char whom[48] = "the others";
  if (absent >= 0) snprintf(whom, sizeof whom, "worker %" PRId64, absent);
  return shardeal_fail(error, shd_fail_silence(0, meeting->timeout, "", NULL),
                       "%s: worker %" PRIu64 " of %" PRId64 " timed out after %g s, waiting for %s "
                       "to end their results. All must see this folder; to write alone, take the "
                       "batches with as-rank unset; if one is only slow, raise the option timeout",
                       meeting->path, meeting->own.worker, meeting->workers, meeting->timeout,
                       whom);
}

/* An earlier job's worker may still be waiting. It fails once its card is gone. */
static shardeal_status is_place_free(shd_meeting *meeting, double waited, int64_t *absent,
                                     shardeal_error *error) {
  (void)waited, (void)absent, (void)error;
  for (int64_t c = 0; c < meeting->card_count; c++) {
    shd_card card = meeting->cards[c];
    if (is_ours(meeting, card, CLEARING) && !is_old(meeting, card)) return NOT_YET;
    if (card.worker != meeting->own.worker) continue;
    if (is_failure(meeting, card)) return NOT_YET;
    unlink(path_of(meeting, card).text);
  }
  return SHARDEAL_OK;
}

shardeal_status shd_meeting_join(shd_meeting *meeting, shd_rank_of place, shardeal_error *error) {
  if (shardeal_has_timed_out())
    return shardeal_fail(error, SHARDEAL_ERROR_TIMEOUT,
                         "%s: an earlier call timed out, so the workers are out of step",
                         meeting->path);
  shardeal_place launched;
  shardeal_status doubt = shardeal_place_find(0, 0, &launched, NULL);
  (void)doubt; /* the caller has told the share */
  uint64_t job = shd_hash(launched.job, (uint64_t)place.ranks);
  meeting->own = (shd_card){WAITING, job, (uint64_t)place.rank, meeting->own.own, 0};
  meeting->workers = place.ranks;
  shardeal_status status = wait_until(meeting, is_place_free, error);
  if (status) meeting->workers = 0;
  return status;
}

/* Whoever leaves removes the folder if it is empty, so it may go between any two of these calls. */
shardeal_status shd_meeting_arrive(shd_meeting *meeting, FILE **piece, shardeal_error *error) {
  *piece = NULL;
  for (int tries = 0; !*piece; tries++) {
    if (mkdir(meeting->folder, 0700) != 0 && errno != EEXIST) return fail_folder(meeting, error);
    shardeal_status status = list_cards(meeting, error);
    if (status) return status;
    *piece = open_card(meeting, meeting->own, O_CREAT | O_EXCL);
    if (!*piece && (errno != ENOENT || tries == 8)) return fail_folder(meeting, error);
  }
  meeting->has_arrived = true;
  return SHARDEAL_OK;
}

/* A piece that is older than the first worker may be that of a worker who has outlived its job,
 * where the launcher doesn't tell jobs apart. This job's gets some time to come and remove it. */
static shardeal_status have_all_answered(shd_meeting *meeting, double waited, int64_t *absent,
                                         shardeal_error *error) {
  shardeal_status status = find_failure(meeting, error);
  for (*absent = 1; !status && *absent < meeting->workers; ++*absent) {
    const shd_card *card = answer_of(meeting, *absent);
    if (!card || (waited < fmin(ORPHAN_SECONDS, meeting->timeout / 2) && is_old(meeting, *card)))
      return NOT_YET;
  }
  return status;
}

shardeal_status shd_meeting_call(shd_meeting *meeting, shardeal_error *error) {
  return wait_until(meeting, have_all_answered, error);
}

shardeal_status shd_meeting_piece(shd_meeting *meeting, int64_t worker, FILE **piece,
                                  shardeal_error *error) {
  *piece = open_card(meeting, *answer_of(meeting, worker), 0);
  return *piece ? SHARDEAL_OK : shd_fail_errno(error, errno, "can't open its piece");
}

shardeal_status shd_meeting_recount(shd_meeting *meeting, shardeal_error *error) {
  int64_t absent = 0;
  shardeal_status status = list_cards(meeting, error);
  if (!status) status = have_all_answered(meeting, INFINITY, &absent, error);
  if (status != NOT_YET) return status;
  return shardeal_fail(error, SHARDEAL_ERROR_CLOSED,
                       "%s: worker %" PRId64 " left during the merge, so no file is written; if it "
                       "timed out, raise the option timeout",
                       meeting->path, absent);
}

/* The listing is from before anyone could go on to the next meeting, so all else in it is left
 * over. */
void shd_meeting_dismiss(shd_meeting *meeting, const void *news, size_t bytes) {
  for (int64_t c = 0; c < meeting->card_count; c++)
    if (meeting->cards[c].answer != meeting->own.own)
      unlink(path_of(meeting, meeting->cards[c]).text);
  for (int64_t c = 0; c < meeting->card_count; c++)
    if (meeting->cards[c].answer == meeting->own.own)
      settle_card(meeting, meeting->cards[c], MERGED, news, bytes);
}

/* The call may be a killed job's, and then a new one follows it. */
static shardeal_status is_merged(shd_meeting *meeting, double waited, int64_t *absent,
                                 shardeal_error *error) {
  (void)waited;
  if (access(path_of(meeting, of_kind(meeting->own, MERGED)).text, F_OK) == 0) return SHARDEAL_OK;
  shardeal_status status = find_failure(meeting, error);
  *absent = 0;
  for (int64_t c = 0; !status && c < meeting->card_count; c++) {
    if (meeting->cards[c].worker != 0 || !is_ours(meeting, meeting->cards[c], WAITING)) continue;
    shd_card answered = meeting->own;
    answered.answer = meeting->cards[c].own;
    if (answered.answer != meeting->own.answer &&
        rename(path_of(meeting, meeting->own).text, path_of(meeting, answered).text) == 0)
      meeting->own = answered;
    *absent = -1;
  }
  return status ? status : NOT_YET;
}

shardeal_status shd_meeting_answer(shd_meeting *meeting, void *news, size_t bytes,
                                   shardeal_error *error) {
  shardeal_status status = wait_until(meeting, is_merged, error);
  if (status) return status;
  meeting->own.kind = MERGED;
  read_card(meeting, meeting->own, news, bytes);
  return SHARDEAL_OK;
}

static void leave_failure(shd_meeting *meeting, shardeal_status status,
                          const shardeal_error *error) {
  shd_failure told = {status, *error};
  if (!shd_signature_length(error))
    shd_in_context(&told.error, status, "rank %" PRIu64, meeting->own.worker);
  FILE *file = NULL;
  /* One whose card was removed belongs to an earlier job, and must not fail this one. */
  if (!meeting->has_arrived) shd_meeting_arrive(meeting, &file, NULL);
  if (file) fclose(file);
  settle_card(meeting, meeting->own, FAILED, &told, sizeof told);
  int64_t failures = 0;
  list_cards(meeting, NULL);
  for (int64_t c = 0; c < meeting->card_count; c++)
    failures += is_failure(meeting, meeting->cards[c]);
  if (failures < meeting->workers) return;
  /* Until all are gone, nobody may begin the next meeting and take one for its own. */
  card_path failed = path_of(meeting, of_kind(meeting->own, FAILED));
  meeting->own.kind = CLEARING;
  if (rename(failed.text, path_of(meeting, meeting->own).text) != 0) return; /* another clears */
  for (int64_t c = 0; c < meeting->card_count; c++)
    if (is_ours(meeting, meeting->cards[c], FAILED))
      unlink(path_of(meeting, meeting->cards[c]).text);
}

/* After a time-out somebody is gone, so nobody would be the last to remove a failure. */
void shd_meeting_leave(shd_meeting *meeting, shardeal_status status, const shardeal_error *error) {
  if (status && status != SHARDEAL_ERROR_TIMEOUT) leave_failure(meeting, status, error);
  unlink(path_of(meeting, meeting->own).text);
  rmdir(meeting->folder);
}

void shd_meeting_sweep(shd_meeting *meeting) {
  list_cards(meeting, NULL);
  for (int64_t c = 0; c < meeting->card_count; c++)
    if (is_old(meeting, meeting->cards[c])) unlink(path_of(meeting, meeting->cards[c]).text);
  rmdir(meeting->folder);
}
