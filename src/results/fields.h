/* The schema of results, which their first batch fixes. */
#pragma once

#include "cluster/team.h"

#include <shardeal/results.h>

/* Checks the fields against the batch, and describes them. The schema has `id`, and then the fields
 * in the order of their names. `ordered` has room for count + 1 fields, and gets them in that
 * order too. An empty batch says nothing about its fields, and gives no schema. */
shardeal_status shd_results_describe(const shardeal_batch *batch, const shardeal_result *fields,
                                     int count, shardeal_result *ordered, shardeal_schema **schema,
                                     shardeal_error *error);

/* Fails with the first difference. `where` is where `known` comes from, such as "before". */
shardeal_status shd_results_compare(const shardeal_schema *schema, const shardeal_schema *known,
                                    const char *where, shardeal_error *error);

/* Collective and agreed. The schemas must be the same on all ranks that have one, and the others
 * get it. If no rank has one, all get the schema of `id` alone. */
shardeal_status shd_results_share_schema(shd_team *team, shardeal_status status,
                                         shardeal_schema **schema, shardeal_error *error);
