description: >-
  Chapters 3 and 4 on CIFAR-10 and CIFAR-100, with the latter's networks under shift too. Ours are
  smaller and more briefly trained than the thesis's, so compare directions and not figures.

exhibits: true

# The rule for a verdict is that of docs/thesis.md, on each data set. Chapter 3's counts only if the
# baseline reaches 90% on CIFAR-10 and 68% on CIFAR-100, and mixup comes within half a point of it.
networks:
  # CIFAR-100. The backbone and schedule were chosen on its validation rows.
  # Tables 3.1 and A.1. The losses have the thesis's settings.
  - &network
    part: chapter3
    plugins: [loss]
    datasets: [cifar100]
    backbones: [resnet8]
    losses: [baseline, mixup, arc_mixup]
    seeds: 1-3
    validation: published
    training:
      {optimiser: muon, epochs: 28, batch_size: 256, learning_rate: 0.5, momentum: 0.7, weight_decay: 5.0e-4}
  - {<<: *network, plugins: [], losses: [mmce, mmce_mixup, arc], seeds: [1]}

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

  # The same networks and fits on shifted images, and on CIFAR-10's
  - &shifted
    <<: *network
    part: further
    plugins: [loss, shift]
    shifts: [all]
    unfamiliar: [cifar10]
    calibrators: [*ts]
  - &more {<<: *shifted, plugins: [shift], losses: [baseline], calibrators: [gpcal, mfvilr], ensembles: [3]}
  - {<<: *more, seeds: [1], ensembles: [], calibrators: [*searched]}
  - {<<: *shifted, plugins: [shift], seeds: [1], losses: [mmce, mmce_mixup, arc], calibrators: []}

  # CIFAR-10. These networks are too briefly trained for their verdicts to count.
  # Tables 3.1 and A.1
  - &brief
    part: chapter3
    plugins: [loss]
    datasets: [cifar10]
    backbones: [resnet7]
    losses: [baseline, mixup, arc_mixup]
    seeds: 1-3
    validation: published
    # Chosen on the validation rows of the baseline, to be both accurate and over-confident.
    training:
      {optimiser: muon, epochs: 6, learning_rate: 0.4, momentum: 0.7, weight_decay: 0, augmentation: flip}
  - {<<: *brief, plugins: [], losses: [mmce, mmce_mixup, arc], seeds: 1-2}

  # The kept logits of this network are where a plug-in's calibrator can be tried.
  - <<: *brief
    part: further
    plugins: [calibrator]
    losses: [baseline]
    seeds: [1]
    calibrators: [*ts, gpcal]

  # Figure 4.4: the recipe's defaults, and the thesis's three quickest settings for CIFAR-10
  - <<: *brief
    part: robustness
    plugins: []
    losses: [baseline]
    seeds: [1]
    calibrators:
      - *ts
      - &mfvi {name: mfvi, recipe: thesis, samples: 30}  # its commonest number on CIFAR-10
      - &mfvilr {name: mfvilr, recipe: thesis}
      - {<<: *mfvilr, hidden: [512], samples: 1, stages: [[50, 0.01]], beta: 0.01}
      - {<<: *mfvilr, hidden: [32, 32], samples: 1, stages: [[50, 0.01]], beta: 0.1}
      - &bnn {<<: *mfvilr, hidden: [128], samples: 1, stages: [[10, 0.01]], beta: 0.01}

  # Table 4.6
  - &implicit
    <<: *brief
    part: implicit
    plugins: []
    losses: [baseline]
    seeds: [1]
  - {<<: *implicit, plugins: [calibrator], calibrators: [*ts, *bnn]}
  - {<<: *implicit, seeds: 1-3, ensembles: [3]}
  - {<<: *implicit, losses: [mmce], seeds: 1-2}
  - {<<: *implicit, backbones: [&dropout {name: resnet7, dropout: 0.5}], mc_dropout: [1, 25, 100]}
  - {<<: *implicit, backbones: [*dropout], losses: [vwci]}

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
