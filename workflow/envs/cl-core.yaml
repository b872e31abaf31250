# Read only with `--sdm conda`. Set CL_CORE_PACKAGE to the wheel or git URL that you installed cl-core from.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - ${CL_CORE_PACKAGE}
