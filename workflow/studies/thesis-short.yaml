description: >-
  Every claim of the thesis on one GPU in a few days: data that can be downloaded, ResNets and a wide
  ResNet, and the tuned schedules. They are shorter than the thesis's, so compare directions.

recipe: tuned
exhibits: true

networks:
  # A verdict across data sets needs five. Fashion-MNIST stands in for those that are got by hand.
  - &chapter3
    part: chapter3
    plugins: [loss]
    datasets: [cifar10, cifar100, svhn, fashion_mnist]
    backbones: [resnet18, wrn16_8]
    losses: [baseline, mixup, mmce, mmce_mixup, arc, arc_mixup]
    seeds: 1-2
    validation: published
    training: {epochs: 60}
    shifts: []  # [all] also scores every method under noise, blur, low contrast, JPEG and rotation
  - &birds {<<: *chapter3, datasets: [birds], backbones: [resnet18, resnet50]}

  # The same baselines, which are trained once.
  - <<: *chapter3
    part: chapter4
    plugins: [calibrator]
    losses: [baseline]
    calibrators: &calibrators [ts, ne, mfvi, mfvilr, gpcal]
  - {<<: *birds, part: chapter4, plugins: [calibrator], losses: [baseline], calibrators: *calibrators}

gps:
  - part: regression
    datasets: [boston, concrete, energy, kin8nm, naval, power, protein, wine_red, wine_white]
    models: [svgp, dgp3, tgp, petgp, batgp]
    inducing: [5, 100]
    splits: 1-5

resources:
  score: {memory_mb: 8000, minutes: 60}
  train: {device: cuda, threads: 4}
  predict: {device: cuda}
