description: >-
  As much of the thesis's chapter 5 as a workstation does overnight, with the tuned recipe and the
  published flows. The larger data sets get fewer models, inducing counts and splits, and year,
  airline and activity are left out.

exhibits: true

logits:  # those that config.yaml lists
  calibrators:
    [ts, ets, vs, ms, svs, sms, histogram, isotonic, bbq, ne, bayes_linear, mfvi, mfvilr, gpcal]

tables:  # those that config.yaml lists
  models: [svgp, dgp2, tgp, petgp, batgp]
  inducing: [20, 100]
  splits: 1-10

gps:
  - part: regression
    datasets: [boston, concrete, energy, wine_red]
    models: [svgp, dgp2, dgp3, tgp, petgp, batgp]
    inducing: [5, 20, 100]
    splits: 1-10

  - part: regression
    plugins: [flow, gp]
    datasets: [kin8nm, naval, power, wine_white]
    models: [svgp, dgp2, tgp, petgp, batgp]
    inducing: [5, 100]
    splits: 1-3

  - part: classification
    datasets: [banknote, heart]
    models: &shallow [svgp, tgp, petgp, batgp]
    splits: 1-10

  - {part: regression, plugins: [], datasets: [protein], models: *shallow}
  - {part: classification, plugins: [], datasets: [avila, movement], models: *shallow}

  - part: air_quality
    plugins: []
    datasets: [air_quality]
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
  protein: &large {minutes: 60}
  avila: *large
