description: >-
  The experiments of the thesis's chapters 3, 4 and 5 under the published protocol, and a zoo of
  backbones through every calibrator under the tuned recipe.

recipe: thesis
exhibits: true

# The published settings are in src/calibrant/config/published*.yaml, and docs/thesis.md lists what
# we chose where none is recorded. `plugins` says which kinds of plug-in join a block.
networks:
  # Tables 3.1, 3.2, A.1 and A.2. These networks train on every training image.
  - &chapter3
    part: chapter3
    plugins: [loss]
    datasets: [cifar10, cifar100]
    backbones:
      - densenet121
      - resnet18
      - resnet101
      - wrn28_10
      - &densenet121_dropout {name: densenet121, dropout: 0.2}
      - &resnet18_dropout {name: resnet18, dropout: 0.5}
      - &resnet101_dropout {name: resnet101, dropout: 0.5}
      - &wrn28_dropout {name: wrn28_10, dropout: 0.3}
    losses: [baseline, mixup, mmce, mmce_mixup, arc, arc_mixup]
    search: false  # true chooses the settings of ARC and MMCE afresh, by 164 networks a data set
    shifts: []  # [all] also scores each network under noise, blur, low contrast, JPEG and rotation
  - <<: *chapter3
    datasets: [svhn]
    backbones:
      - densenet121
      - resnet18
      - resnet101
      - wrn16_8
      - *densenet121_dropout
      - *resnet18_dropout
      - *resnet101_dropout
      - &wrn16_dropout {name: wrn16_8, dropout: 0.3}
  - <<: *chapter3
    datasets: [birds, cars]
    backbones:
      - densenet121
      - resnet18
      - resnet101
      - resnet50
      - *densenet121_dropout
      - *resnet18_dropout
      - *resnet101_dropout
      - {name: resnet50, dropout: 0.5}

  # Table 3.3
  - part: arc_validation
    plugins: []
    datasets: [cifar10, cifar100, svhn]
    backbones: [densenet121]
    losses:
      - {name: arc_validation, beta: 0.5}
      - {name: arc_validation, beta: 1}
      - {name: arc_validation, beta: 2}
      - {name: arc_validation, beta: 4}
      - {name: arc_validation, beta: 8}
    validation: published

  # Tables 4.2 to 4.5: the 42 pairs. MFVI has no published settings for the last three data sets.
  - &chapter4
    part: chapter4
    plugins: [calibrator]
    datasets: [cifar10]
    backbones:
      [wrn28_10, densenet121, densenet169, dpn92, resnet101, vgg19, preactresnet18,
       preactresnet164, resnext29_8x16, wrn40_10]
    validation: published
    calibrators: [ts, ne, mfvi, mfvilr]
    shifts: []  # as above, for the calibrators too
  - <<: *chapter4
    datasets: [cifar100]
    backbones: &cifar100
      [wrn28_10, densenet121, densenet169, resnet101, vgg19, preactresnet18, preactresnet164,
       resnext29_8x16, wrn40_10]
  - <<: *chapter4
    datasets: [svhn]
    backbones: &svhn
      [wrn40_10, densenet121, densenet169, resnet50, preactresnet164, wrn16_8, preactresnet18,
       wrn28_10]
  - {<<: *chapter4, datasets: [adience], backbones: [vgg19, densenet121]}
  - <<: *chapter4
    datasets: [birds, cars]
    backbones: &fine_tuned [densenet169, densenet121, resnet18, resnet50, resnet101]
    calibrators: [ts, ne, mfvilr]
  - <<: *chapter4
    datasets: [vggface2]
    backbones: [mobilenet_v2, senet18, vgg16]
    calibrators: [ts, ne, mfvilr]

  # Table 4.1. One member with no hidden layer and no adversary is the point estimate.
  - &linear
    part: linear
    plugins: []
    datasets: [cifar100]
    backbones: *cifar100
    validation: published
    calibrators: [{name: ne, members: 1, hidden: [], epsilon: 0}, bayes_linear]
  - {<<: *linear, datasets: [svhn], backbones: *svhn}
  - {<<: *linear, datasets: [cars], backbones: *fine_tuned}

  # Figure 4.4
  - &robustness
    part: robustness
    plugins: []
    datasets: [cifar10]
    backbones: [densenet121]
    validation: published
    calibrators:
      - ts
      - {name: mfvilr, samples: 1, stages: &short [[10, 0.01], [100, 0.001]]}
      - {name: mfvilr, samples: 10, stages: *short}
      - {name: mfvilr, samples: 30, stages: *short}
      - {name: mfvilr, samples: 1, stages: &long [[10, 0.01], [500, 0.001]]}
      - {name: mfvilr, samples: 10, stages: *long}
      - {name: mfvilr, samples: 30, stages: *long}
  - <<: *robustness
    datasets: [cifar100]
    calibrators:
      - ts
      - {name: mfvilr, stages: &longest [[10, 0.01], [2000, 0.001]], checkpoint: 250}
      - {name: mfvilr, stages: *longest, checkpoint: 500}
      - {name: mfvilr, stages: *longest, checkpoint: 1000}
      - {name: mfvilr, stages: *longest, checkpoint: 1500}
      - {name: mfvilr, stages: *longest, checkpoint: 2000}

  # Table 4.6: temperature scaling and MFVILR, MC dropout, MMCE, and full ensembles
  - &subset
    part: implicit
    plugins: []
    datasets: [cifar10, cifar100]
    backbones: [densenet121, wrn28_10, wrn40_10]
    validation: published
    calibrators: [ts, mfvilr]
  - {<<: *subset, datasets: [svhn], backbones: [densenet121, wrn28_10, wrn16_8]}
  - &dropout
    <<: *subset
    backbones: [*densenet121_dropout, *wrn28_dropout, &wrn40_dropout {name: wrn40_10, dropout: 0.3}]
    calibrators: []
    mc_dropout: [1, 25, 50, 75, 100]
  - <<: *dropout
    datasets: [svhn]
    backbones: [*densenet121_dropout, *wrn28_dropout, *wrn16_dropout]
  - &mmce {<<: *subset, backbones: [densenet121, wrn28_10], losses: [mmce], validation: 0, calibrators: []}
  - {<<: *mmce, datasets: [svhn], backbones: [densenet121, wrn16_8]}
  - &ensemble
    <<: *subset
    datasets: [cifar10]
    backbones: [wrn28_10]
    losses: [{name: adversarial, epsilon: 0.05}, {name: adversarial, epsilon: 0.00976}]
    seeds: 1-5
    calibrators: []
    ensembles: [5]
  - {<<: *ensemble, backbones: [wrn40_10], losses: [{name: adversarial, epsilon: 0.00976}]}
  - <<: *ensemble
    datasets: [cifar100]
    backbones: [wrn28_10, wrn40_10]
    losses: [{name: adversarial, epsilon: 0.00781}]
  - {<<: *ensemble, datasets: [cifar100], backbones: [*wrn40_dropout], losses: [baseline]}
  - <<: *ensemble
    datasets: [svhn]
    backbones: [wrn28_10, wrn16_8]
    losses: [{name: adversarial, epsilon: 0.0195}]
  - {<<: *ensemble, datasets: [svhn], backbones: [wrn16_8], losses: [{name: adversarial, epsilon: 0.01}]}

  # Ours. `zoo: false` in config.yaml leaves it out.
  - part: zoo
    plugins: [backbone, calibrator, dataset]
    datasets: [cifar10, cifar100, svhn, birds, cars, vggface2, adience]
    backbones: all
    validation: published
    calibrators: {name: all, recipe: tuned}

toy: {hidden: [0, 25, 50], prior_variances: [16, 32], steps: 1000}

images:  # those that config.yaml lists
  backbones: [resnet18]
  training: {augmentation: crop_flip}
  calibrators: [ts, ne, mfvilr]

logits:  # those that config.yaml lists
  calibrators: [ts, ms, bayes_linear, ne, mfvi, mfvilr]

tables:  # those that config.yaml lists
  models: &classifiers [svgp, tgp, petgp, batgp]
  inducing: [100]
  splits: 1-10

gps:
  # Figures 5.6, 5.7, 5.9, 5.10 and 5.13
  - part: regression
    datasets: [boston, concrete, energy, kin8nm, naval, power, protein, wine_red, wine_white]
    models: &regressors [svgp, dgp2, dgp3, dgp4, tgp, petgp, batgp]
    inducing: [5, 10, 20, 50, 100]
    splits: 1-10

  # Figure 5.8. Each has a fixed test set.
  - part: large
    plugins: []
    datasets: [year, airline]
    models: *regressors
    inducing: [100]

  # Figure 5.11. Avila has a fixed test set.
  - part: classification
    datasets: [avila, banknote, heart, movement, activity]
    models: *classifiers
    inducing: [100]
    splits: 1-10

  # Figure 5.12
  - part: timings
    plugins: []
    datasets: [energy]
    models:
      - {name: svgp, epochs: 1200}
      - {name: batgp, epochs: 1200}
      - {name: dgp2, epochs: 1200}
      - {name: dgp3, epochs: 1200}
      - {name: dgp4, epochs: 1200}
    splits: 1-10

  # Figures 5.14 to 5.16, after appendix B.2.2. The splits are two shuffles of five folds, and each model is
  # fitted with its noise free, and with it held for 60% of the steps.
  - part: air_quality
    plugins: []
    datasets: [air_quality]
    models:
      - svgp
      - tgp
      - vwgp
      - {name: svgp, hold_noise: 0.6}
      - {name: tgp, hold_noise: 0.6}
      - {name: vwgp, hold_noise: 0.6}
    inducing: [29, 58, 585]  # 5%, 10% and 100% of the training rows
    splits: 1-10

  - part: rainfall
    plugins: []
    datasets: [rainfall]
    models:
      - svgp
      - {name: svgp, hold_noise: 0.6}
      - {name: tgp, flow: &sp [softplus]}
      - {name: tgp, flow: *sp, hold_noise: 0.6}
      - {name: tgp, flow: &sal_sp [sinh_arcsinh, affine, softplus], flow_start: identity}
      - {name: tgp, flow: *sal_sp, flow_start: identity, hold_noise: 0.6}
      - {name: tgp, flow: *sal_sp, flow_start: data}
      - {name: tgp, flow: *sal_sp, flow_start: data, hold_noise: 0.6}
      - name: tgp
        flow: &sal_sal_sp [sinh_arcsinh, affine, sinh_arcsinh, affine, softplus]
        flow_start: identity
      - {name: tgp, flow: *sal_sal_sp, flow_start: identity, hold_noise: 0.6}
      - {name: tgp, flow: *sal_sal_sp, flow_start: data}
      - {name: tgp, flow: *sal_sal_sp, flow_start: data, hold_noise: 0.6}
      - {name: vwgp, warp: *sp}
      - {name: vwgp, warp: *sp, hold_noise: 0.6}
      - {name: vwgp, warp: *sal_sp, flow_start: identity}
      - {name: vwgp, warp: *sal_sp, flow_start: identity, hold_noise: 0.6}
      - {name: vwgp, warp: *sal_sp, flow_start: data}
      - {name: vwgp, warp: *sal_sp, flow_start: data, hold_noise: 0.6}
      - {name: vwgp, warp: *sal_sal_sp, flow_start: identity}
      - {name: vwgp, warp: *sal_sal_sp, flow_start: identity, hold_noise: 0.6}
      - {name: vwgp, warp: *sal_sal_sp, flow_start: data}
      - {name: vwgp, warp: *sal_sal_sp, flow_start: data, hold_noise: 0.6}
    inducing: [374]  # 100% of the training rows
    splits: 1-10

# Times and memory that are not given here are counted from each run's settings.
resources:
  score: {memory_mb: 16000, minutes: 480}
  toy: {minutes: 20}
  calibrate: {memory_mb: 8000}

  train: {device: cuda, threads: 4}
  mc_dropout: &gpu {device: cuda}
  predict: *gpu
  ne/thesis: *gpu
  bayes_linear/thesis: *gpu
  mfvilr/thesis: *gpu
  mfvi/thesis: *gpu

  kin8nm: *gpu
  naval: *gpu
  power: *gpu
  protein: *gpu
  wine_white: *gpu
  year: *gpu
  airline: *gpu
  avila: *gpu
  movement: *gpu
  activity: *gpu
