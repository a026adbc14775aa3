#include "cluster/transfer.h"

#include "base/clock.h"
#include "batch/kernels.h"

#include <limits.h>

/* MPI's counts are ints. In these units they reach 128 GiB. */
enum { UNIT = 64 };

/* The words of the agreement, each reduced to its maximum. */
enum { QUITS, TOO_LARGE, MOST_DUE, ROUNDS, VERDICT_WORDS };

typedef struct progress {
  int64_t span, byte;
} progress;

struct shd_transfer {
  shd_team *team;
  const bool *partners;
  int64_t outbox_bytes;
  MPI_Datatype unit;
  enum { IDLE, STARTING, SIZING, AGREEING, SENDING, CONFIRMING, ABANDONED } phase;
  bool quits, has_failed;
  MPI_Request *requests; /* of the phase */
  int request_count;
  shd_shipment shipment;
  int64_t verdict[VERDICT_WORDS], round;
  shd_traffic traffic;
  shd_buffer outbox;
  /* By rank: */
  int64_t *sending, *receiving, *arrivals;
  progress *packed;
};

shardeal_status shd_transfer_open(shd_team *team, const bool *partners, int64_t outbox_bytes,
                                  shd_transfer **transfer, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_transfer *made = *transfer = shd_allocate(1, sizeof *made, &status, error);
  if (!made) return status;
  *made = (shd_transfer){team, partners, outbox_bytes, .unit = MPI_DATATYPE_NULL};
  int64_t ranks = team->size;
  made->sending = shd_allocate(3 * ranks + 1, sizeof *made->sending, &status, error);
  made->packed = shd_allocate(ranks, sizeof *made->packed, &status, error);
  made->requests = shd_allocate(2 * ranks, sizeof(MPI_Request), &status, error);
  if (status) return status;
  made->receiving = made->sending + ranks;
  made->arrivals = made->receiving + ranks;
  shd_mpi_enter(team);
  int code = MPI_Type_contiguous(UNIT, MPI_BYTE, &made->unit);
  return shd_mpi_leave(team, code == MPI_SUCCESS ? MPI_Type_commit(&made->unit) : code, error);
}

void shd_transfer_close(shd_transfer *transfer) {
  if (!transfer) return;
  shd_mpi_enter(transfer->team);
  if (transfer->unit != MPI_DATATYPE_NULL) MPI_Type_free(&transfer->unit);
  shd_mpi_leave(transfer->team, MPI_SUCCESS, NULL);
  shd_buffer_free(&transfer->outbox);
  free(transfer->sending);
  free(transfer->packed);
  free(transfer->requests);
  free(transfer);
}

void shd_transfer_start(shd_transfer *transfer, shd_shipment shipment) {
  transfer->shipment = shipment;
  transfer->phase = STARTING;
}

void shd_transfer_quit(shd_transfer *transfer) {
  transfer->quits = true;
}

/* A rank sends nothing to itself, and a team of one makes no MPI call, so that any thread can drive
 * it at any thread level. */
static bool is_partner(const shd_transfer *transfer, int rank) {
  return rank != transfer->team->rank && (!transfer->partners || transfer->partners[rank]);
}

/* Ranks take their partners in turns that start at themselves, so that they don't all pick one. */
static int rank_at_turn(const shd_transfer *transfer, int turn) {
  return (transfer->team->rank + turn) % transfer->team->size;
}

/* Both pass an MPI failure on. Messages need no tags, since each pair sends in one order. */
static int post_receive(shd_transfer *transfer, int code, void *to, int count, MPI_Datatype type,
                        int rank) {
  if (code != MPI_SUCCESS || count == 0 || !is_partner(transfer, rank)) return code;
  return MPI_Irecv(to, count, type, rank, 0, transfer->team->comm,
                   &transfer->requests[transfer->request_count++]);
}

static int post_send(shd_transfer *transfer, int code, const void *from, int count,
                     MPI_Datatype type, int rank) {
  if (code != MPI_SUCCESS || count == 0 || !is_partner(transfer, rank)) return code;
  return MPI_Isend(from, count, type, rank, 0, transfer->team->comm,
                   &transfer->requests[transfer->request_count++]);
}

static int64_t first_span(const shd_shipment *shipment, int rank) {
  return shipment->starts ? shipment->starts[rank] : rank;
}

static shardeal_status send_sizes(shd_transfer *transfer, shardeal_error *error) {
  const shd_shipment *shipment = &transfer->shipment;
  int code = MPI_SUCCESS, own = transfer->team->rank;
  for (int turn = 0; turn < transfer->team->size; turn++) {
    int r = rank_at_turn(transfer, turn);
    transfer->sending[r] = 0;
    if (!transfer->quits) {
      transfer->packed[r] = (progress){first_span(shipment, r), 0};
      for (int64_t p = first_span(shipment, r); p < first_span(shipment, r + 1); p++)
        transfer->sending[r] += shipment->spans[p].bytes;
    }
    code = post_receive(transfer, code, &transfer->receiving[r], 1, MPI_INT64_T, r);
    code = post_send(transfer, code, &transfer->sending[r], 1, MPI_INT64_T, r);
  }
  transfer->receiving[own] = transfer->sending[own];
  transfer->phase = SIZING;
  return shd_mpi(code, error);
}

static shardeal_status make_room(shd_transfer *transfer, shardeal_error *error) {
  int ranks = transfer->team->size;
  int64_t *arrivals = transfer->arrivals, outgoing = 0;
  arrivals[0] = shd_round_up(transfer->shipment.kept, UNIT);
  for (int r = 0; r < ranks; r++) {
    arrivals[r + 1] = shd_add(arrivals[r], shd_round_up(transfer->receiving[r], UNIT));
    if (r != transfer->team->rank)
      outgoing = shd_add(outgoing, shd_round_up(transfer->sending[r], UNIT));
  }
  transfer->verdict[ROUNDS] = shd_max(shd_divide_up(outgoing, transfer->outbox_bytes),
                                      transfer->sending[transfer->team->rank] > 0);
  int64_t due = transfer->verdict[MOST_DUE] = arrivals[ranks] - arrivals[0];
  transfer->verdict[TOO_LARGE] =
      transfer->shipment.most_bytes && due > transfer->shipment.most_bytes;
  if (transfer->verdict[TOO_LARGE]) return SHARDEAL_OK;
  if (arrivals[ranks] / UNIT > INT_MAX)
    return shardeal_fail(error, SHARDEAL_ERROR_MEMORY, "a rank can't receive %s in one exchange",
                         shd_format_size(arrivals[ranks]).text);
  shardeal_status status = SHARDEAL_OK;
  /* Rounding adds at most a unit per rank to a round. */
  shd_buffer_reserve(&transfer->outbox,
                     shd_min(outgoing, transfer->outbox_bytes + (int64_t)ranks * UNIT), 1, &status,
                     error);
  shd_buffer_grow(transfer->shipment.inbox, arrivals[ranks], transfer->shipment.kept, 1, &status,
                  error);
  return status;
}

static shardeal_status reduce_verdict(shd_transfer *transfer, shardeal_error *error) {
  if (transfer->team->size == 1) return SHARDEAL_OK;
  transfer->request_count = 1;
  return shd_mpi(MPI_Iallreduce(MPI_IN_PLACE, transfer->verdict, VERDICT_WORDS, MPI_INT64_T,
                                MPI_MAX, transfer->team->comm, transfer->requests),
                 error);
}

static shardeal_status agree_on_room(shd_transfer *transfer, shardeal_error *error) {
  shardeal_status status = transfer->quits ? SHARDEAL_OK : make_room(transfer, error);
  transfer->verdict[QUITS] = transfer->quits || status;
  transfer->phase = AGREEING;
  transfer->round = 0;
  shardeal_status started = reduce_verdict(transfer, error);
  return started ? started : status;
}

/* Copies the next `bytes` that a rank is due, with zeros after its last span. */
static shardeal_status pack(shd_transfer *transfer, int rank, char *to, int64_t bytes,
                            shardeal_error *error) {
  enum { AHEAD = 4, PREFETCH_MOST = 2048 }; /* spans lie at random in memory */
  const shd_span *spans = transfer->shipment.spans;
  const shd_spill *spill = transfer->shipment.spill;
  progress *at = &transfer->packed[rank];
  shardeal_status status = SHARDEAL_OK;
  int64_t end = first_span(&transfer->shipment, rank + 1);
  while (!status && bytes > 0 && at->span < end) {
    const shd_span *span = &spans[at->span];
    if (!spill && at->span + AHEAD < end)
      shd_prefetch(span[AHEAD].data, shd_min(span[AHEAD].bytes, PREFETCH_MOST));
    int64_t length = shd_min(span->bytes - at->byte, bytes);
    if (spill)
      status = shd_spill_read(spill, span->first + at->byte, to, length, error);
    else if (length > 0)
      memcpy(to, (const char *)span->data + at->byte, (size_t)length);
    transfer->traffic.read += spill ? length : 0;
    to += length;
    bytes -= length;
    at->byte += length;
    if (at->byte == span->bytes) *at = (progress){at->span + 1, 0};
  }
  if (bytes > 0) memset(to, 0, (size_t)bytes);
  return status;
}

/* The unit at which a round starts in a run of bytes. Both ends of a pair work it out alike. */
static int round_start(const shd_transfer *transfer, int64_t bytes, int64_t round) {
  return (int)shd_portion(shd_divide_up(bytes, UNIT), round, transfer->verdict[ROUNDS]);
}

static int round_units(const shd_transfer *transfer, int64_t bytes) {
  return round_start(transfer, bytes, transfer->round + 1) -
         round_start(transfer, bytes, transfer->round);
}

static char *arrival_in_round(const shd_transfer *transfer, int rank) {
  return (char *)transfer->shipment.inbox->data + transfer->arrivals[rank] +
         (int64_t)round_start(transfer, transfer->receiving[rank], transfer->round) * UNIT;
}

/* A send is posted before the receive from the same rank. Else the go-ahead for it may come behind
 * that rank's data, and a link then carries one way at a time.
 *
 * This rank's own part comes last, while the messages are under way. If the spill can't be read,
 * the rounds go on all the same, and the transfer is abandoned at their end. */
static shardeal_status send_round(shd_transfer *transfer, shardeal_error *error) {
  int code = MPI_SUCCESS, own = transfer->team->rank;
  shardeal_status status = SHARDEAL_OK;
  for (int64_t turn = 1, filled = 0; turn <= transfer->team->size; turn++) {
    int r = rank_at_turn(transfer, (int)turn), units = round_units(transfer, transfer->sending[r]);
    if (units > 0) {
      char *to = r == own ? arrival_in_round(transfer, r) : (char *)transfer->outbox.data + filled;
      if (!status && !transfer->has_failed)
        status = pack(transfer, r, to, (int64_t)units * UNIT, error);
      code = post_send(transfer, code, to, units, transfer->unit, r);
      filled += (int64_t)units * UNIT;
    }
    code = post_receive(transfer, code, arrival_in_round(transfer, r),
                        round_units(transfer, transfer->receiving[r]), transfer->unit, r);
    transfer->traffic.received += r != own && transfer->round == 0 ? transfer->receiving[r] : 0;
  }
  transfer->has_failed |= status != SHARDEAL_OK;
  transfer->round++;
  transfer->phase = SENDING;
  return code == MPI_SUCCESS ? status : shd_mpi(code, error);
}

static shardeal_status enter_next_phase(shd_transfer *transfer, shardeal_error *error) {
  transfer->request_count = 0;
  if (transfer->phase == STARTING) return send_sizes(transfer, error);
  if (transfer->phase == SIZING) return agree_on_room(transfer, error);
  if (!transfer->verdict[QUITS] && !transfer->verdict[TOO_LARGE] &&
      transfer->round < transfer->verdict[ROUNDS])
    return send_round(transfer, error);
  if (transfer->phase == SENDING && transfer->shipment.spill) {
    transfer->verdict[QUITS] = transfer->has_failed;
    transfer->phase = CONFIRMING;
    return reduce_verdict(transfer, error);
  }
  transfer->phase = transfer->verdict[QUITS] ? ABANDONED : IDLE;
  return SHARDEAL_OK;
}

shardeal_status shd_transfer_advance(shd_transfer *transfer, shd_transfer_state *state,
                                     shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  *state = SHD_TRANSFER_WAITING;
  shd_mpi_enter(transfer->team);
  for (int done = 1; !status && done;) {
    if (transfer->phase == IDLE && transfer->quits) transfer->phase = STARTING;
    if (transfer->phase == IDLE || transfer->phase == ABANDONED) {
      *state = transfer->phase == IDLE ? SHD_TRANSFER_DONE : SHD_TRANSFER_ABANDONED;
      break;
    }
    if (transfer->request_count > 0)
      status = shd_mpi(
          MPI_Testall(transfer->request_count, transfer->requests, &done, MPI_STATUSES_IGNORE),
          error);
    if (status || !done) break;
    *state = SHD_TRANSFER_MOVED;
    status = enter_next_phase(transfer, error);
  }
  shd_mpi_leave(transfer->team, MPI_SUCCESS, NULL);
  return status;
}

shardeal_status shd_transfer_run(shd_transfer *transfer, shd_shipment shipment, const char *what,
                                 shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_transfer_state state = SHD_TRANSFER_MOVED;
  shd_transfer_start(transfer, shipment);
  for (double since = 0; state == SHD_TRANSFER_MOVED || state == SHD_TRANSFER_WAITING;) {
    if (state == SHD_TRANSFER_MOVED) since = shd_now();
    if (shd_now() - since > transfer->team->timeout)
      return shd_time_out(transfer->team, what, error);
    shd_sleep(shd_pause_length(shd_now() - since, 2e-3));
    shardeal_status advanced = shd_transfer_advance(transfer, &state, error);
    if (advanced == SHARDEAL_ERROR_MPI) return advanced;
    if (advanced) status = advanced;
  }
  return state == SHD_TRANSFER_DONE ? status : shd_agree(transfer->team, status, what, error);
}

int64_t shd_transfer_arrived(const shd_transfer *transfer, int rank, int64_t *bytes) {
  if (bytes) *bytes = transfer->receiving[rank];
  return transfer->arrivals[rank];
}

int64_t shd_transfer_most_due(const shd_transfer *transfer) {
  return transfer->verdict[MOST_DUE];
}

bool shd_transfer_was_too_large(const shd_transfer *transfer) {
  return transfer->verdict[TOO_LARGE];
}

shd_traffic shd_transfer_take_traffic(shd_transfer *transfer) {
  shd_traffic traffic = transfer->traffic;
  transfer->traffic = (shd_traffic){0};
  return traffic;
}
