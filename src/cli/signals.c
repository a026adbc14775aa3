#include "signals.h"

#include "clock.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

#define PATIENCE_MILLISECONDS 1000

/* When the first signal came, or 0. A handler can only reach a global. */
static atomic_llong signalled_at;

static void note_signal(int number) {
  long long first = 0, now = 1 + (long long)(cli_now() * 1000);
  if (atomic_compare_exchange_strong(&signalled_at, &first, now)) return;
  if (number != SIGINT || now - first < PATIENCE_MILLISECONDS) return;
  signal(SIGINT, SIG_DFL);
  raise(SIGINT);
}

void cli_catch_signals(void) {
  struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
  sigemptyset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  sigaction(SIGINT, &action, NULL);
}

bool cli_was_signalled(void) {
  return atomic_load(&signalled_at) != 0;
}
