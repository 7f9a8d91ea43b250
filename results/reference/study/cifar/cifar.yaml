description: >-
  Chapters 3 and 4 on all of CIFAR-10 and CIFAR-100, and the same networks under shift. They are
  smaller and more briefly trained than the thesis's, so compare directions and not figures.

exhibits: true

# The rule for a verdict is that of docs/thesis.md, on each data set.
# Backbones and schedules were chosen on validation rows.
networks:
  # Tables 3.1 and A.1. The losses have the thesis's settings for each data set.
  - &network
    part: chapter3
    plugins: [loss]
    datasets: [cifar10]
    backbones: [{name: resnet8, width: 64}]
    losses: [baseline, mixup, arc_mixup]
    seeds: 1-3
    validation: published
    training: &muon
      {optimiser: muon, epochs: 40, batch_size: 256, learning_rate: 0.3, momentum: 0.7, weight_decay: 5.0e-4}
  - &others {<<: *network, plugins: [], losses: [mmce, mmce_mixup, arc], seeds: [1]}

  # Tables 4.2 to 4.5. One seed joins the other networks, so that no backbone counts three times.
  - &baseline
    <<: *network
    part: chapter4
    plugins: [calibrator]
    losses: [baseline]
    seeds: [1]
    calibrators: &calibrators
      - &ts {name: ts, recipe: thesis}
      # As the author did, each network has its own settings, chosen on its validation rows. All six
      # are published ones for CIFAR. They have 20 epochs here, and 110 or more there.
      - &searched
        name: mfvilr
        recipe: thesis
        samples: 1
        stages: [[10, 0.01], [10, 0.001]]
        draws: 300
        candidates:
          - {hidden: [128], beta: 0.01}
          - {hidden: [256], beta: 0.01}
          - {hidden: [512], beta: 0.01}
          - {hidden: [64, 64], beta: 0.1}
          - {hidden: [128, 128], beta: 0.1}
          - {hidden: [512, 512], beta: 0.1}
      - {<<: *searched, name: mfvi}
      - name: ne  # of which the thesis records no settings
        recipe: thesis
        hidden: [128]
        stages: [[20, 0.001]]
        candidates: [{epsilon: 0.003}, {epsilon: 0.01}, {epsilon: 0.03}, {epsilon: 0.1}]
      - ne
      - mfvi
      - mfvilr
      - gpcal

  # Figure 4.4: the recipe's defaults, and the thesis's three quickest settings for CIFAR-10
  - <<: *baseline
    part: robustness
    plugins: []
    calibrators:
      - *ts
      - &fixed {name: mfvilr, recipe: thesis, draws: 300, max_accuracy_loss: 1}
      - {<<: *fixed, hidden: [512], samples: 1, stages: [[50, 0.01]], beta: 0.01}
      - {<<: *fixed, hidden: [32, 32], samples: 1, stages: [[50, 0.01]], beta: 0.1}
      - {<<: *fixed, hidden: [128], samples: 1, stages: [[10, 0.01]], beta: 0.01}

  # Table 4.6
  - &implicit {<<: *baseline, part: implicit, plugins: [], calibrators: []}
  - {<<: *implicit, plugins: [calibrator], calibrators: [*ts, *searched]}
  - {<<: *implicit, seeds: 1-3, ensembles: [3]}
  - {<<: *implicit, losses: [mmce]}
  - {<<: *implicit, backbones: [&dropout {name: resnet8, width: 64, dropout: 0.5}], mc_dropout: [100]}
  - {<<: *implicit, backbones: [*dropout], losses: [vwci]}

  # The same networks and fits on shifted images, and on those of the other data set
  - &shifted
    <<: *network
    part: further
    plugins: [loss, shift]
    shifts: [all]
    unfamiliar: [cifar10, cifar100]
    calibrators: [*ts]
  - &more {<<: *shifted, plugins: [shift], losses: [baseline], calibrators: [gpcal, mfvilr], ensembles: [3]}
  - &searching {<<: *more, seeds: [1], ensembles: [], calibrators: [*searched]}
  - &single {<<: *shifted, plugins: [shift], seeds: [1], losses: [mmce, mmce_mixup, arc], calibrators: []}
  - {<<: *single, backbones: [*dropout], losses: [baseline], mc_dropout: [100]}

  # CIFAR-100 needs a wider network and more epochs
  - <<:
      - &cifar100
        datasets: [cifar100]
        backbones: [resnet8]
        training: {<<: *muon, epochs: 44, learning_rate: 0.35}
      - *network
  - {<<: [*cifar100, *others]}
  - {<<: [*cifar100, *baseline]}
  - {<<: [*cifar100, *shifted]}
  - {<<: [*cifar100, *more]}
  - {<<: [*cifar100, *searching]}
  - {<<: [*cifar100, *single]}

# Those that config.yaml lists. With `network_of: cifar10` or `cifar100` they join chapter 4.
logits:
  calibrators: *calibrators

resources:
  default: {device: cpu, memory_mb: 4000, minutes: 10}
  train: {minutes: 100}
  apply: {minutes: 1}
  mfvi/thesis: {minutes: 30}
  mfvilr/thesis: {minutes: 30}
  score: {minutes: 120}
