#include "dataset/room.h"

#include "cluster/limits.h"

/* Half of a small limit is left all the same, so that it still bounds something. */
static int64_t less_the_process(int64_t bytes) {
  return bytes - shd_min(SHD_PROCESS_BYTES, bytes / 2);
}

int64_t shd_buffer_size_under_cap(const shd_settings *settings, int64_t wish) {
  if (settings->memory == SHD_UNSET) return wish;
  return shd_min(wish, shd_max(less_the_process(settings->memory) / 32, 4096));
}

/* Code takes 3/4 of SHD_PROCESS_BYTES, and the rest covers as much of what is held. */
static int64_t less_what_is_held(int64_t bytes, int64_t held) {
  return shd_max(less_the_process(bytes) - shd_max(held - SHD_PROCESS_BYTES / 4, 0), 0);
}

/* Workers get equal parts, as ranks do. */
static int64_t room_under(shd_memory_limit limit, const shd_cluster *cluster,
                          int64_t machine_holds) {
  int64_t ranks = cluster->machine.size, workers = cluster->job.size == 1 ? shd_local_workers() : 1;
  return shd_min(less_what_is_held(limit.total / workers / ranks, machine_holds / ranks),
                 less_the_process(limit.free / workers / ranks));
}

/* A cap that leaves a process no room, or that is hardly larger than a bare one, can't be meant to
 * include what it holds. */
static int64_t room_under_cap(shardeal_dataset *dataset, int64_t held) {
  int64_t cap = shd_settings_of(shd_dataset_options(dataset))->memory;
  if (cap == SHD_UNSET) return INT64_MAX;
  if (less_what_is_held(cap, held) > 0 && cap > 2 * SHD_PROCESS_BYTES)
    return less_what_is_held(cap, held);
  if (cap > 2 * SHD_PROCESS_BYTES)
    shd_note(shd_dataset_notes(dataset), "a rank holds as much memory already as the option memory "
                                         "allows, so that cap counts only what "
                                         "is loaded and built from here on");
  return less_the_process(cap);
}

shardeal_status shd_find_room(shardeal_dataset *dataset, shd_room *room, shardeal_error *error) {
  const char *what = "to compare memory limits";
  shd_cluster *cluster = shd_dataset_cluster(dataset);
  int64_t most_held = shd_held_bytes(), machine_holds = most_held, rooms[SHD_LIMIT_SOURCES];
  shardeal_status status =
      shd_allreduce(&cluster->machine, SHARDEAL_OK, what, &machine_holds, 1, MPI_SUM, error);
  for (shd_limit_source source = 0; source < SHD_LIMIT_SOURCES; source++)
    rooms[source] = room_under(shd_memory_limit_of(source), cluster, machine_holds);
  status = shd_allreduce(&cluster->job, status, what, rooms, SHD_LIMIT_SOURCES, MPI_MIN, error);
  status = shd_allreduce(&cluster->job, status, what, &most_held, 1, MPI_MAX, error);
  *room = (shd_room){room_under_cap(dataset, most_held), "the option memory"};
  for (shd_limit_source source = 0; source < SHD_LIMIT_SOURCES; source++)
    if (rooms[source] < room->bytes)
      *room = (shd_room){rooms[source], shd_limit_source_name(source)};
  return status;
}
