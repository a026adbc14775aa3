#include "base/bytes.h"

#include "base/arithmetic.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

int shd_read_piece(int descriptor, shd_file_piece piece) {
  for (int64_t done = 0; done < piece.bytes;) {
    ssize_t got = pread(descriptor, piece.to + done, (size_t)(piece.bytes - done),
                        shd_add(piece.first, done));
    if (got == 0 || (got < 0 && errno != EINTR)) return got ? errno : ENODATA;
    done += shd_max(got, 0);
  }
  return 0;
}

/* Linux reads only so much ahead for one call, by default 128 KiB or more. */
void shd_announce_piece(int descriptor, int64_t first, int64_t bytes) {
  enum { MOST = 131072 };
  for (int64_t done = 0; done < bytes; done += MOST)
    posix_fadvise(descriptor, shd_add(first, done), shd_min(MOST, bytes - done),
                  POSIX_FADV_WILLNEED);
}

/* A read that doesn't wait saves the announcement, for as long as the bytes are cached. Not every
 * file system has it, and some kernels give 0 for "not yet", so only pread decides on a failure. */
int shd_read_pieces(int descriptor, shd_file_piece *pieces, int64_t count) {
  int64_t left = 0;
  bool can_try = true;
  for (int64_t i = 0; i < count; i++) {
    shd_file_piece piece = pieces[i];
    struct iovec to = {piece.to, (size_t)piece.bytes};
    ssize_t got = can_try ? preadv2(descriptor, &to, 1, piece.first, RWF_NOWAIT) : 0;
    if (got == piece.bytes) continue;
    can_try = false;
    got = shd_max(got, 0);
    pieces[left++] = (shd_file_piece){piece.to + got, piece.first + got, piece.bytes - got};
    shd_announce_piece(descriptor, piece.first + got, piece.bytes - got);
  }
  int code = 0;
  for (int64_t i = 0; !code && i < left; i++) code = shd_read_piece(descriptor, pieces[i]);
  return code;
}

shardeal_status shd_fail_reading(shardeal_error *error, int code) {
  if (code != ENODATA) return shd_fail_errno(error, code, "can't read it");
  return shardeal_fail(error, SHARDEAL_ERROR_DATA, "it ends before its data does; is it damaged?");
}
