/* The life of a batch: taken from a pool, counted by reference, and returned to it. */
#include "batch/batch.h"

#include "base/arithmetic.h"

#include <pthread.h>
#include <shardeal/operations.h>

struct shd_pool {
  shardeal_spec *spec;
  void *(*allocate)(void *context, size_t bytes);
  void (*release)(void *context, void *memory);
  void *context;
  atomic_long references; /* its owner's, and one for each batch that is out */
  atomic_llong largest;   /* bytes in an ordinary batch so far */
  atomic_llong usual; /* bytes in the recent batches, as a mean that one huge one hardly moves */

  pthread_mutex_t lock; /* never held while the caller's code runs */
  shardeal_batch *idle; /* the most recent first, as its memory is the warmest */
  bool is_closed;
  atomic_bool has_model_form;
  shardeal_model_form model_form;
};

static void *allocate_plain(void *context, size_t bytes) {
  (void)context;
  return shd_allocate_block((int64_t)bytes);
}

shardeal_status shd_pool_open(shardeal_spec *spec, const shd_settings *settings, shd_pool **pool,
                              shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shd_pool *made = *pool = shd_allocate(1, sizeof *made, &status, error);
  if (!made) return status;
  bool is_custom = settings && settings->allocate;
  made->spec = shd_spec_retain(spec);
  made->allocate = is_custom ? settings->allocate : allocate_plain;
  made->release = is_custom ? settings->release : NULL;
  made->context = is_custom ? settings->allocator_context : NULL;
  atomic_init(&made->references, 1);
  pthread_mutex_init(&made->lock, NULL);
  return SHARDEAL_OK;
}

static void free_memory(shardeal_batch *batch) {
  if (batch->pool->allocate == allocate_plain)
    shd_free_block(batch->memory, batch->capacity);
  else if (batch->memory && batch->pool->release)
    batch->pool->release(batch->pool->context, batch->memory);
  batch->memory = NULL;
  batch->capacity = 0;
}

static void destroy_batch(shardeal_batch *batch) {
  free_memory(batch);
  shd_buffer_free(&batch->absent_ids);
  free(batch);
}

static void let_go(shd_pool *pool) {
  if (atomic_fetch_sub(&pool->references, 1) > 1) return;
  pthread_mutex_destroy(&pool->lock);
  shd_spec_release(pool->spec);
  free(pool);
}

void shd_pool_close(shd_pool *pool) {
  if (!pool) return;
  pthread_mutex_lock(&pool->lock);
  pool->is_closed = true;
  shardeal_batch *idle = pool->idle;
  pthread_mutex_unlock(&pool->lock);
  while (idle) {
    shardeal_batch *batch = idle;
    idle = batch->next_idle;
    destroy_batch(batch);
  }
  let_go(pool);
}

static shardeal_batch *take_idle_or_new(shd_pool *pool, const void *builder,
                                        shardeal_status *status, shardeal_error *error) {
  pthread_mutex_lock(&pool->lock);
  shardeal_batch **link = &pool->idle;
  while (*link && (*link)->builder != builder) link = &(*link)->next_idle;
  if (!*link) link = &pool->idle;
  shardeal_batch *batch = *link;
  if (batch) *link = batch->next_idle;
  pthread_mutex_unlock(&pool->lock);
  if (!batch) {
    size_t descriptors = (size_t)pool->spec->array_count * sizeof *batch->arrays;
    batch = shd_allocate(1, sizeof *batch + descriptors, status, error);
    if (!batch) return NULL;
    batch->pool = pool;
    batch->spec = pool->spec;
    memcpy(batch->arrays, pool->spec->arrays, descriptors);
  }
  batch->builder = builder;
  atomic_fetch_add(&pool->references, 1);
  atomic_store(&batch->references, 1);
  return batch;
}

static int64_t array_bytes(const shardeal_array *array) {
  return shd_multiply(shardeal_array_elements(array), (int64_t)shardeal_type_size(array->type));
}

/* Closes the open axes, and adds up the bytes that the arrays need. */
static void shape_arrays(shardeal_batch *batch) {
  const shardeal_spec *spec = batch->spec;
  batch->bytes = batch->payload = 0;
  for (int a = 0; a < spec->array_count; a++) {
    shardeal_array *array = &batch->arrays[a];
    int level = spec->array_levels[a];
    if (shd_spec_is_padded(spec, level)) array->shape[0] = batch->size;
    if (level != SHARDEAL_PER_SAMPLE)
      array->shape[array->row_axis] = batch->extents[level];
    else if (array->role != SHARDEAL_ROLE_COLUMNS)
      array->shape[0] = batch->size + (array->role == SHARDEAL_ROLE_PTR);
    int64_t bytes = array_bytes(array);
    batch->payload = shd_add(batch->payload, bytes);
    batch->bytes = shd_add(batch->bytes, shd_round_up(bytes, SHD_ALIGNMENT));
  }
}

/* A block grows to the largest ordinary batch so far, with headroom, so that the pool soon stops
 * growing. */
static shardeal_status provide_memory(shardeal_batch *batch, shardeal_error *error) {
  shd_pool *pool = batch->pool;
  int64_t usual = atomic_load(&pool->usual), ordinary = shd_add(shd_multiply(usual, 2), SHD_MIB);
  atomic_store(&pool->usual,
               usual ? usual + (shd_min(batch->bytes, ordinary) - usual) / 4 : batch->bytes);
  if (batch->memory && batch->bytes <= batch->capacity) return SHARDEAL_OK;
  free_memory(batch);
  int64_t largest = shd_min(shd_max(batch->bytes, atomic_load(&pool->largest)), ordinary);
  int64_t capacity = shd_round_up(shd_max(largest + largest / 4 + 1, batch->bytes), SHD_ALIGNMENT);
  batch->memory = capacity < INT64_MAX ? pool->allocate(pool->context, (size_t)capacity) : NULL;
  if (!batch->memory) return shd_fail_memory(error, capacity);
  if ((uintptr_t)batch->memory % SHD_ALIGNMENT)
    return shardeal_fail(error, SHARDEAL_ERROR_ARGUMENT,
                         "the allocator returned memory that is not aligned to %d bytes",
                         SHD_ALIGNMENT);
  batch->capacity = capacity;
  atomic_store(&pool->largest, largest);
  return SHARDEAL_OK;
}

shardeal_status shd_pool_take(shd_pool *pool, const void *builder, int64_t size,
                              const int64_t *extents, shardeal_batch **batch,
                              shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  shardeal_batch *taken = take_idle_or_new(pool, builder, &status, error);
  *batch = NULL;
  if (!taken) return status;
  size_t levels = (size_t)pool->spec->schema->level_count;
  taken->size = size;
  memcpy(taken->extents, extents, levels * sizeof *extents);
  memset(taken->totals, 0, (levels + 1) * sizeof *taken->totals);
  shape_arrays(taken);
  status = provide_memory(taken, error);
  if (status) {
    shardeal_batch_release(taken);
    return status;
  }
  char *next = taken->memory;
  for (int a = 0; a < pool->spec->array_count; a++) {
    taken->arrays[a].data = next;
    next += shd_round_up(array_bytes(&taken->arrays[a]), SHD_ALIGNMENT);
  }
  *batch = taken;
  return SHARDEAL_OK;
}

const shardeal_model_form *shd_pool_model_form(shd_pool *pool, const shardeal_model_form *offered) {
  if (offered && !pool->has_model_form) {
    pthread_mutex_lock(&pool->lock);
    if (!pool->has_model_form) pool->model_form = *offered;
    pool->has_model_form = true;
    pthread_mutex_unlock(&pool->lock);
  }
  return pool->has_model_form ? &pool->model_form : NULL;
}

shardeal_status shd_batch_set_absent(shardeal_batch *batch, shd_row_lookup *lookup,
                                     const shd_id *ids, int64_t count, shardeal_error *error) {
  shardeal_status status = SHARDEAL_OK;
  if (count == 0 || !shd_buffer_reserve(&batch->absent_ids, count, sizeof *ids, &status, error))
    return status;
  memcpy(batch->absent_ids.data, ids, (size_t)count * sizeof *ids);
  batch->absent_count = count;
  batch->lookup = lookup;
  atomic_fetch_add(&lookup->references, 1);
  return SHARDEAL_OK;
}

shardeal_batch *shardeal_batch_retain(shardeal_batch *batch) {
  if (batch) atomic_fetch_add(&batch->references, 1);
  return batch;
}

void shardeal_batch_release(shardeal_batch *batch) {
  if (!batch || atomic_fetch_sub(&batch->references, 1) > 1) return;
  shardeal_batch_attach(batch, NULL, NULL);
  shd_row_lookup_release(batch->lookup);
  if (batch->model_arrays) free(atomic_exchange(&batch->model_arrays, NULL));
  batch->lookup = NULL;
  batch->absent_count = 0;
  shd_pool *pool = batch->pool;
  if (batch->capacity > shd_pool_largest_kept(atomic_load(&pool->usual))) free_memory(batch);
  pthread_mutex_lock(&pool->lock);
  bool is_kept = !pool->is_closed;
  if (is_kept) {
    batch->next_idle = pool->idle;
    pool->idle = batch;
  }
  pthread_mutex_unlock(&pool->lock);
  if (!is_kept) destroy_batch(batch);
  let_go(pool);
}
