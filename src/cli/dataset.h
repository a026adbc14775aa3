/* What the commands that sample from a data set have in common. */
#pragma once

#include "import/import.h"
#include "launch/progress.h"
#include "output.h"

/* The operands as inputs to pack, with their notes and progress. `stages` must outlive it. */
import_request cli_request_inputs(const cli_call *call, shl_stages *stages);

/* Collective. Opens the operands as one data set. `is_packed`, unless it is NULL, says whether that
 * lies in the cache. */
shardeal_status cli_open_dataset(const cli_call *call, shardeal_dataset **dataset, bool *is_packed,
                                 shardeal_error *error);

/* Has the library's passes over the data shown on `bar`, which must outlive the samplers and plans.
 */
void cli_show_passes(const cli_call *call, shl_stages *bar);

/* Says the data set's notes, and what else the user must know to repeat or trust the run. */
void cli_say_notes(const cli_call *call, const shardeal_dataset *dataset, uint64_t seed,
                   int64_t oversized);

/* As cli_print_json, for an object that gets the member "seed" too. */
shardeal_status cli_print_json_with_seed(const cli_call *call, json_t *object, uint64_t seed,
                                         shardeal_error *error);

/* Whether a sampler option was set to this text. */
bool cli_option_is(const cli_call *call, const char *name, const char *value);

/* The option replicas, which has been checked. */
int cli_replicas(const cli_call *call);

/* Whether a field is the flag of another. */
bool cli_is_presence(const shardeal_schema *schema, int field);
