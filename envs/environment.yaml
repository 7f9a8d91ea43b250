# calibrant's dependencies, for `conda env create` and for `snakemake --sdm conda`.
# Snakemake copies this file elsewhere before it reads it, so it cannot refer to constraints.txt.
name: calibrant
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - annotated-types==0.8.0
      - filelock==4.7.0
      - gpytorch==1.15.2
      - h5py==3.16.0
      - huggingface-hub==2.8.0
      - jinja2==3.1.6
      - lightgbm==4.7.0
      - matplotlib==3.11.2
      - mlxtend==0.25.0
      - numpy==2.4.6
      - openpyxl==3.1.5
      - pandas==3.1.2
      - pillow==13.0.0
      - platformdirs==4.16.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pylatexenc==2.11
      - python-calamine==0.11.0
      - pyyaml==6.0.5
      - rdata==1.1.0
      - requests==2.34.2
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - seaborn==0.13.2
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - timm==1.0.32
      - torch==2.14.1
      - torchvision==0.29.1
      - typer==0.29.5
