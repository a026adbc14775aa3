# What `pip install .` needs, from conda-forge: conda env create --file environment.yml
name: shardeal
channels: [conda-forge]
dependencies:
  - python>=3.11
  - pip
  - c-compiler
  - cmake
  - ninja
  - openmpi
  - hdf5=*=mpi_openmpi*
  - jansson
  - libarchive
  - zlib
  - libutf8proc
