/* The formats that the Python package reads. Its module shardeal.pack takes the same arguments. */
#include "import/importer.h"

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
static const import_option of_structures[] = {NAMED_OPTIONS, {0}};
static const import_option of_tables[] = {NAMED_OPTIONS, CHOOSING_OPTIONS, {0}};
static const import_option of_arrays[] = {
    NAMED_OPTIONS,
    CHOOSING_OPTIONS,
    {"offsets", "LEVEL=NAME", "cut flat arrays at these offsets", .repeats = true},
    {"counts", "LEVEL=NAME", "cut flat arrays by these row counts", .repeats = true},
    {0},
};

const importer import_deepmd = {
    .name = "deepmd",
    .summary = "a folder of DeePMD systems: the fields of xyz",
    .options = of_structures,
    .endings = "type.raw",
    .extra = "deepmd",
};

const importer import_ase = {
    .name = "ase",
    .summary = ".aselmdb, .db, .traj and ASE's other formats: the fields of xyz",
    .options = of_structures,
    .endings = ".aselmdb .traj",
    .folder_endings =
        ".db .cif .pdb .gro .sdf .mol .gen .xsf .cube .res .cell .castep .magres .cfg "
        ".pwi .pwo .lammpstrj .dump .vasp .poscar POSCAR CONTCAR OUTCAR XDATCAR vasprun.xml",
    .extra = "ase",
};

const importer import_megatron = {
    .name = "megatron",
    .summary = "Megatron's .bin and .idx: tokens",
    .options = no_options,
    .endings = ".idx",
    .extra = "",
};

const importer import_parquet = {
    .name = "parquet",
    .summary = "Parquet: a field for each column, and levels for lists",
    .options = of_tables,
    .endings = ".parquet .parq .pq",
    .extra = "arrow",
};

const importer import_arrow = {
    .name = "arrow",
    .summary = "Arrow and Feather, as Parquet",
    .options = of_tables,
    .endings = ".arrow .arrows .feather .ipc",
    .extra = "arrow",
};

const importer import_numpy = {
    .name = "numpy",
    .summary = ".npy and .npz: a field for each array",
    .options = of_arrays,
    .folder_endings = ".npy .npz",
    .extra = "",
};
