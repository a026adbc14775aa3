/* The option decode. Its rule is public, for `pack`: see shardeal_foreign_decoding. */
#ifndef SHD_DECODING_H
#define SHD_DECODING_H

#include <shardeal/foreign.h>

/* For an array whose attributes are not to be applied. Decoding then only widens. */
shardeal_decoding shd_decoding_none(shardeal_type stored);

/* Whether it may change a value, or refuse one. */
bool shd_decoding_acts(const shardeal_decoding *decoding);

#endif
