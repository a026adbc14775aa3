/* The formats. One that Python reads is a row here, and a module in shardeal._readers. */
#include "import/formats/formats.h"
#include "import/formats/python.h"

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

extern const importer import_hdf5, import_tu, import_xyz, import_conll, import_csv;

/* In the order in which they are tried: the later ones take more. */
const importer *const import_formats[] = {
    &import_hdf5,
    &import_tu,
    &import_xyz,
    &import_conll,
    &import_csv,
    &(const importer){.name = "deepmd",
                      .summary = "a folder of DeePMD systems: the fields of xyz",
                      .options = of_structures,
                      .endings = "type.raw",
                      PYTHON_MODULE("deepmd")},
    &(const importer){
        .name = "ase",
        .summary = ".aselmdb, .db, .traj and ASE's other formats: the fields of xyz",
        .options = of_structures,
        .endings = ".aselmdb .traj",
        .folder_endings =
            ".db .cif .pdb .gro .sdf .mol .gen .xsf .cube .res .cell .castep .magres .cfg "
            ".pwi .pwo .lammpstrj .dump .vasp .poscar POSCAR CONTCAR OUTCAR XDATCAR vasprun.xml",
        PYTHON_MODULE("structures")},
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
                      .folder_endings = ".npy .npz",
                      PYTHON_MODULE("arrays")},
    NULL};
