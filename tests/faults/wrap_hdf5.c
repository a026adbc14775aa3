/* Wrappers of HDF5. A call that may be collective fails after the real one has returned, since the
 * other ranks would otherwise wait inside HDF5. */
#include "faults.h"

#include <hdf5.h>

static bool is_open(uintptr_t handle) {
  return H5Iis_valid((hid_t)handle) > 0;
}

static hid_t made(const char *call, hid_t handle, bool is_due) {
  if (handle < 0) return handle;
  acquired(call, (uintptr_t)handle, is_open);
  if (is_due) H5Idec_ref(handle);
  return is_due ? H5I_INVALID_HID : handle;
}

#define WRAP_HANDLE(name, parameters, arguments)                                                   \
  WRAP(name);                                                                                      \
  hid_t __wrap_##name parameters {                                                                 \
    return made(#name, __real_##name arguments, fails(HDF5_CALL, #name));                          \
  }

#define WRAP_BEFORE(name, type, failed, parameters, arguments)                                     \
  WRAP(name);                                                                                      \
  type __wrap_##name parameters {                                                                  \
    return fails(HDF5_CALL, #name) ? (failed) : __real_##name arguments;                           \
  }

#define WRAP_AFTER(name, parameters, arguments)                                                    \
  WRAP(name);                                                                                      \
  herr_t __wrap_##name parameters {                                                                \
    herr_t result = __real_##name arguments;                                                       \
    return fails(HDF5_CALL, #name) ? -1 : result;                                                  \
  }

WRAP_HANDLE(H5Acreate2, (hid_t at, const char *name, hid_t type, hid_t space, hid_t a, hid_t b),
            (at, name, type, space, a, b))
WRAP_HANDLE(H5Aget_space, (hid_t of), (of))
WRAP_HANDLE(H5Aget_type, (hid_t of), (of))
WRAP_HANDLE(H5Aopen, (hid_t at, const char *name, hid_t access), (at, name, access))
WRAP_HANDLE(H5Dcreate2,
            (hid_t at, const char *name, hid_t type, hid_t space, hid_t a, hid_t b, hid_t c),
            (at, name, type, space, a, b, c))
WRAP_HANDLE(H5Dget_create_plist, (hid_t of), (of))
WRAP_HANDLE(H5Dget_space, (hid_t of), (of))
WRAP_HANDLE(H5Dget_type, (hid_t of), (of))
WRAP_HANDLE(H5Dopen2, (hid_t at, const char *name, hid_t access), (at, name, access))
WRAP_HANDLE(H5Fcreate, (const char *path, unsigned flags, hid_t a, hid_t b), (path, flags, a, b))
WRAP_HANDLE(H5Gopen2, (hid_t at, const char *name, hid_t access), (at, name, access))
WRAP_HANDLE(H5Oopen, (hid_t at, const char *name, hid_t access), (at, name, access))
WRAP_HANDLE(H5Pcreate, (hid_t kind), (kind))
WRAP_HANDLE(H5Screate, (H5S_class_t kind), (kind))
WRAP_HANDLE(H5Screate_simple, (int axes, const hsize_t *now, const hsize_t *most),
            (axes, now, most))
WRAP_HANDLE(H5Tcopy, (hid_t type), (type))
WRAP_HANDLE(H5Tcreate, (H5T_class_t kind, size_t size), (kind, size))
WRAP_HANDLE(H5Tenum_create, (hid_t base), (base))
WRAP_HANDLE(H5Tget_member_type, (hid_t type, unsigned member), (type, member))
WRAP_HANDLE(H5Tget_super, (hid_t type), (type))

WRAP_BEFORE(H5Aexists, htri_t, -1, (hid_t at, const char *name), (at, name))
WRAP_BEFORE(H5Aread, herr_t, -1, (hid_t from, hid_t type, void *to), (from, type, to))
WRAP_BEFORE(H5Awrite, herr_t, -1, (hid_t to, hid_t type, const void *from), (to, type, from))
WRAP_BEFORE(H5Fget_filesize, herr_t, -1, (hid_t file, hsize_t *size), (file, size))
WRAP_BEFORE(H5Lexists, htri_t, -1, (hid_t at, const char *name, hid_t access), (at, name, access))
WRAP_BEFORE(H5Pget_chunk, int, -1, (hid_t list, int axes, hsize_t *shape), (list, axes, shape))
WRAP_BEFORE(H5Pget_layout, H5D_layout_t, H5D_LAYOUT_ERROR, (hid_t list), (list))
WRAP_BEFORE(H5Pget_nfilters, int, -1, (hid_t list), (list))
WRAP_BEFORE(H5Pset_chunk, herr_t, -1, (hid_t list, int axes, const hsize_t *shape),
            (list, axes, shape))
WRAP_BEFORE(H5Pset_deflate, herr_t, -1, (hid_t list, unsigned level), (list, level))
WRAP_BEFORE(H5Pset_dxpl_mpio, herr_t, -1, (hid_t list, H5FD_mpio_xfer_t mode), (list, mode))
WRAP_BEFORE(H5Sget_simple_extent_dims, int, -1, (hid_t space, hsize_t *now, hsize_t *most),
            (space, now, most))
WRAP_BEFORE(H5Sget_simple_extent_ndims, int, -1, (hid_t space), (space))
WRAP_BEFORE(H5Sget_simple_extent_npoints, hssize_t, -1, (hid_t space), (space))
WRAP_BEFORE(H5Sselect_hyperslab, herr_t, -1,
            (hid_t space, H5S_seloper_t how, const hsize_t *start, const hsize_t *stride,
             const hsize_t *count, const hsize_t *block),
            (space, how, start, stride, count, block))
WRAP_BEFORE(H5Sselect_none, herr_t, -1, (hid_t space), (space))
WRAP_BEFORE(H5Tset_size, herr_t, -1, (hid_t type, size_t size), (type, size))

#if H5_VERSION_GE(1, 12, 0)
WRAP_BEFORE(H5Oget_info3, herr_t, -1, (hid_t of, H5O_info2_t *info, unsigned parts),
            (of, info, parts))
WRAP_BEFORE(H5Literate2, herr_t, -1,
            (hid_t group, H5_index_t index, H5_iter_order_t order, hsize_t *at,
             H5L_iterate2_t visit, void *context),
            (group, index, order, at, visit, context))
#else
WRAP_BEFORE(H5Oget_info2, herr_t, -1, (hid_t of, H5O_info_t *info, unsigned parts),
            (of, info, parts))
WRAP_BEFORE(H5Literate, herr_t, -1,
            (hid_t group, H5_index_t index, H5_iter_order_t order, hsize_t *at, H5L_iterate_t visit,
             void *context),
            (group, index, order, at, visit, context))
#endif

WRAP_AFTER(H5Dclose, (hid_t array), (array))
WRAP_AFTER(H5Dflush, (hid_t array), (array))
WRAP_AFTER(H5Dset_extent, (hid_t array, const hsize_t *shape), (array, shape))
WRAP_AFTER(H5Fclose, (hid_t file), (file))
WRAP_AFTER(H5Pset_fapl_mpio, (hid_t list, MPI_Comm comm, MPI_Info info), (list, comm, info))

static bool is_collective(hid_t transfer) {
  H5FD_mpio_xfer_t mode = H5FD_MPIO_INDEPENDENT;
  if (transfer != H5P_DEFAULT) H5Pget_dxpl_mpio(transfer, &mode);
  return mode == H5FD_MPIO_COLLECTIVE;
}

#define WRAP_TRANSFER(name, buffer)                                                                \
  WRAP(name);                                                                                      \
  herr_t __wrap_##name(hid_t array, hid_t type, hid_t in_memory, hid_t in_file, hid_t transfer,    \
                       buffer values) {                                                            \
    bool is_due = fails(HDF5_CALL, #name);                                                         \
    if (is_due && !is_collective(transfer)) return -1;                                             \
    herr_t result = __real_##name(array, type, in_memory, in_file, transfer, values);              \
    return is_due ? -1 : result;                                                                   \
  }

WRAP_TRANSFER(H5Dread, void *)
WRAP_TRANSFER(H5Dwrite, const void *)

/* A file that ranks open together can only be closed together. So that fault reaches all of them,
 * as one in MPI_File_open does. */
WRAP(H5Fopen);
hid_t __wrap_H5Fopen(const char *path, unsigned flags, hid_t access) {
  int is_due = fails(HDF5_CALL, "H5Fopen");
  if (access != H5P_DEFAULT && H5Pget_driver(access) == H5FD_MPIO) {
    MPI_Comm comm;
    H5Pget_fapl_mpio(access, &comm, NULL);
    MPI_Allreduce(MPI_IN_PLACE, &is_due, 1, MPI_INT, MPI_MAX, comm);
    MPI_Comm_free(&comm);
  }
  return made("H5Fopen", __real_H5Fopen(path, flags, access), is_due);
}
