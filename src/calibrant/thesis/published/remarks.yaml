# The CSV files here hold published figures as they were printed, typos included. They are from:
#
#   thesis.csv   J. Maroñas, Modeling Uncertainty for Reliable Probabilistic Modeling in Deep
#                Learning and Beyond, PhD thesis, Universitat Politècnica de València, 2021
#   toy.csv      J. Maroñas, R. Paredes, D. Ramos, Neurocomputing, 2020, Table 1
#   power.csv    the example that comes with the author's TGP code
#
# A remark applies to the figures that have all of its `table`, `dataset`, `method` and `metric`.

caveats:
  - table: ["1"]
    text: >-
      the paper records neither its sampler's settings nor its data, and its linear rows suggest
      a prior weighted N times too heavily. Read it as qualitative.
  - table: ["4.1"]
    text: the thesis records neither the backbones that it averaged nor how it fitted these models.
  - dataset: [vggface2, adience]
    text: the thesis records no split, image size or, for VGGFace2, label. These are ours.
  - table: ["4.2", "4.5"]
    dataset: [birds, cars]
    text: >-
      the published networks are not those of chapter 3 (their ECE on Birds is 13.22, against
      2.39), and their training is not recorded. Ours follow chapter 3.
  - method: [ne-decoupled]
    text: the settings of the published decoupled ensembles are not recorded.
  - method: [vwci]
    text: the thesis does not run VWCI, and quotes its figure from Seo et al. (2019).

errata:
  - {table: [A.1], dataset: [cifar10], method: [arc], metric: [acc], text: The eight runs average 94.82.}
  - table: ["3.2", A.2]
    dataset: [cifar10]
    method: [baseline]
    metric: [acc, ece]
    text: This is DenseNet-121. The best network is WRN-28x10, with 95.93 and an ECE of 2.07.
  - table: [A.2]
    dataset: [cars]
    method: [arc+mixup]
    metric: [mce_weighted, brier_per_class, nll]
    text: These belong to another network. The best one has 1.64, 0.069 and 0.38.
  - table: [A.2]
    dataset: [cars]
    method: [mmce+mixup]
    metric: [mce_weighted]
    text: This belongs to another network. The best one has 1.12.
  - table: [A.1]
    dataset: [svhn]
    method: [baseline]
    metric: [mce_weighted]
    text: The mean includes a value of 6.66, which exceeds that network's ECE and so cannot be right.
  - table: ["4.2", "4.5"]
    dataset: [cifar100]
    method: [mfvilr]
    text: >-
      For each backbone this takes the better of MFVI and MFVILR on validation. MFVILR alone, as
      in our cell, averages 74.17 with an ECE of 2.74.
  - table: ["4.2"]
    dataset: [cifar100]
    method: [uncalibrated]
    metric: [acc]
    text: The author's appendix averages 76.38.
  - {table: ["4.4"], dataset: [adience], text: "Counted once here, and twice (mean and variance) elsewhere."}
  - {table: ["4.4"], dataset: [svhn], method: [mfvilr], text: The published settings give 8.1.}
  - {table: ["4.4"], dataset: [mean], text: The printed rows average 6330.7 and 127.0.}
  - table: ["4.6"]
    dataset: [cifar10]
    method: [mc-dropout, ne]
    text: The author's appendix gives 1.36 for MC dropout at 100 passes, and 0.62 for ensembles.
  - table: ["4.6"]
    dataset: [cifar100]
    method: [ne]
    text: >-
      A fourth ensemble, with an ECE of 10.86, was left out for its poor result, and we do not
      train it. The Neurocomputing paper prints 3.73, the mean of two.
