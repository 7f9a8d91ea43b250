description: >-
  As much of the thesis as two cores do in about six hours, with the tuned recipe and the published
  flows. Its one small network is no evidence for or against the tables of chapters 3 and 4.

exhibits: true

# The six methods of Table 3.1, with the settings that the thesis chose for CIFAR-10. The block has
# no `part`, so it stays out of that table and of the verdicts.
networks:
  - datasets: [fashion_mnist]
    backbones: [{name: convnet4, width: 8}]
    losses: [baseline, mixup, mmce, mmce_mixup, arc, {name: arc_mixup, beta: 4}]
    seeds: 1-5
    training: {epochs: 6, augmentation: none}
    validation: 5000
    calibrators: [ts]

toy: {hidden: [0, 25], prior_variances: [16], steps: 1000}

logits:  # those that config.yaml lists
  calibrators: [all]

tables:  # those that config.yaml lists
  models: [svgp, dgp2, tgp, petgp, batgp]
  inducing: [20, 100]
  splits: 1-10

gps:
  - &regression
    part: regression
    datasets: [boston, concrete, energy, wine_red]
    models: &shallow [svgp, tgp, petgp, batgp]
    inducing: [5, 100]
    splits: 1-10

  - <<: *regression
    plugins: []
    datasets: [kin8nm, naval, power, protein, wine_white]
    models: [svgp]

  - &three {<<: *regression, plugins: [], datasets: [wine_white, kin8nm, power, naval, protein], splits: 1-3}
  - <<: *three
    datasets: [concrete, energy]
    models: [svgp, tgp, petgp, batgp, dgp2, dgp3, dgp4]
    inducing: [5, 10, 20, 50, 100]
  - {<<: *three, datasets: [boston, wine_red, wine_white, kin8nm, power, naval, protein], models: [dgp2]}

  # Ours and the usual rivals. With no `part`, they stay out of the thesis's tables and verdicts.
  - datasets: [boston, concrete, energy, wine_red, wine_white, kin8nm, power, naval, protein]
    plugins: []
    models: [auto, boosting, mdn, constant]
    splits: 1-3

  # The author's example, by his schedule.
  - datasets: [power]
    plugins: []
    models: [{name: petgp, recipe: thesis}, {name: batgp, recipe: thesis}]
    splits: 1

  # The thesis's own comparison of cost, at equal epochs. With no `part`, it is outside the verdicts.
  - datasets: [energy]
    plugins: []
    models: [{name: batgp, recipe: thesis}, {name: dgp3, recipe: thesis}]
    inducing: [100]
    splits: 1

  - part: classification
    datasets: [banknote, heart]
    models: *shallow
    splits: 1-5

  - {part: classification, plugins: [], datasets: [movement], models: *shallow, splits: 1-3}
  - {part: classification, plugins: [], datasets: [avila, activity], models: *shallow, splits: 1}

  - part: air_quality
    plugins: []
    datasets: [marylebone]  # a substitute for the thesis's site and year
    models: [svgp, tgp, vwgp]
    inducing: [29, 58]  # 5% and 10% of the training rows
    splits: 1-5

  - part: rainfall
    plugins: []
    datasets: [rainfall]
    models: [svgp, tgp, vwgp]
    inducing: [374]  # 100% of the training rows
    splits: 1-5

resources:
  default: {device: cpu, memory_mb: 4000, minutes: 10}
  score: {minutes: 60}
  train: {minutes: 30}
  mfvilr/thesis: {minutes: 30}
  batgp/thesis: {minutes: 120}
  dgp3/thesis: {minutes: 30}
