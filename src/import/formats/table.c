/* The formats. One that Python reads is a row here, and a module in shardeal._readers. */
#include "import/formats/table.h"

#include "import/formats/python.h"

#include <string.h>

#define NAMED_OPTIONS                                                                              \
  {"label", "NAME", "a column or key for y", .repeats = true},                                     \
      {"drop", "NAME", "a column or key to leave out", .repeats = true}, {                         \
    "category", "NAME", "a column or key to store as codes", .repeats = true                       \
  }
#define CHOOSING_OPTIONS                                                                           \
  {"field", "FIELD=NAME[:AXES]", "keep only these, under these names", .repeats = true}, {         \
    "indexes", "FIELD=LEVEL", "declare an index field", .repeats = true                            \
  }

static const import_option no_options[] = {{0}};
static const import_option of_frames[] = {NAMED_OPTIONS, {0}};
static const import_option of_typed_frames[] = {
    NAMED_OPTIONS, {"types", "A,B,...", .help = "the elements of the atom types, in order"}, {0}};
static const import_option of_series[] = {
    NAMED_OPTIONS,
    {"decode", NULL, "--decode=off stores the numbers as they are", .is_on = true},
    {0}};
static const import_option of_tables[] = {NAMED_OPTIONS, CHOOSING_OPTIONS, {0}};
static const import_option of_arrays[] = {
    NAMED_OPTIONS,
    CHOOSING_OPTIONS,
    {"offsets", "LEVEL=NAME", "cut flat arrays at these offsets", .repeats = true},
    {"counts", "LEVEL=NAME", "cut flat arrays by these row counts", .repeats = true},
    {0},
};

const importer *const import_formats[] = {
    &import_hdf5,
    &import_tu,
    &import_xyz,
    &import_conll,
    &import_csv,
    &(const importer){.name = "ase",
                      .summary = ".aselmdb, .db, .traj and ASE's other formats: the fields of xyz",
                      .options = of_typed_frames,
                      .endings = ".aselmdb .traj .cif .pdb .lammpstrj .vasp .poscar POSCAR CONTCAR",
                      .beside = "id_prop.csv metadata.npz",
                      PYTHON_MODULE("structures")},
    &(const importer){.name = "vasp",
                      .summary = "the converged steps of OUTCAR and vasprun.xml",
                      .options = of_frames,
                      .endings = "OUTCAR vasprun.xml",
                      .beside =
                          "POSCAR CONTCAR vaspin.h5 vaspout.h5 vaspwave.h5 transformations.json",
                      PYTHON_MODULE("vasp")},
    &(const importer){.name = "cp2k",
                      .summary = "CP2K's output, with the trajectory beside it",
                      .options = of_frames,
                      .beside = ".xyz",
                      PYTHON_MODULE("cp2k")},
    &(const importer){.name = "deepmd",
                      .summary = "DeePMD's systems, in folders or in HDF5",
                      .options = of_typed_frames,
                      .endings = "type.raw",
                      .beside = ".npy",
                      PYTHON_MODULE("deepmd")},
    &(const importer){.name = "pymatgen",
                      .summary = "JSON with pymatgen's structures, as in MPtrj and MatPES",
                      .options = of_frames,
                      PYTHON_MODULE("pymatgen")},
    &(const importer){.name = "atompack",
                      .summary = "atompack's databases",
                      .options = of_frames,
                      .endings = ".atp",
                      PYTHON_MODULE("atompack")},
    &(const importer){.name = "megatron",
                      .summary = "Megatron's .bin and .idx: tokens",
                      .options = no_options,
                      .endings = ".idx",
                      PYTHON_MODULE("megatron")},
    &(const importer){.name = "parquet",
                      .summary = "Parquet: a field for each column, and levels for lists",
                      .options = of_tables,
                      .endings = ".parquet .parq .pq",
                      PYTHON_MODULE("tables")},
    &(const importer){.name = "arrow",
                      .summary = "Arrow and Feather, as Parquet",
                      .options = of_tables,
                      .endings = ".arrow .arrows .feather .ipc",
                      PYTHON_MODULE("tables")},
    &(const importer){.name = "numpy",
                      .summary = ".npy and .npz: a field for each array",
                      .options = of_arrays,
                      .endings = ".npy .npz",
                      PYTHON_MODULE("arrays")},
    &(const importer){.name = "netcdf",
                      .alias = "zarr",
                      .summary = "Zarr, and netCDF that is no data set as it is: a sample per time",
                      .options = of_series,
                      PYTHON_MODULE("series")},
    NULL};

const importer *import_format_named(const char *name) {
  for (const importer *const *format = import_formats; *format; format++)
    if (!strcmp(name, (*format)->name) || ((*format)->alias && !strcmp(name, (*format)->alias)))
      return *format;
  return NULL;
}

bool import_has_option(const importer *format, const char *name) {
  for (const import_option *option = format->options; option->name; option++)
    if (strcmp(option->name, name) == 0) return true;
  return false;
}
