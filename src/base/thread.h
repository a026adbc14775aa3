/* The library's own threads. */
#pragma once

#include "base/error.h"

#include <pthread.h>

shardeal_status shd_start_thread(pthread_t *thread, void *(*body)(void *), void *context,
                                 shardeal_error *error);
