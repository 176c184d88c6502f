# The tools and libraries for building symsweep, for a machine without root. See docs/install.md.
name: symsweep
channels: [conda-forge]
dependencies:
  - gcc>=16
  - cmake>=4.4
  - make
  - ninja
  - pkg-config
  - openmpi
  - hdf5=*=nompi*
  - openblas
  - xxhash
  - yaml
  - popt
  - libzip
  # For the Python package. A Python that has loaded an older OpenSSL cannot load this environment's HDF5.
  - python>=3.11
  - pip
