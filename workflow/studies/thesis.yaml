description: >-
  The thesis's experiments with Gaussian processes (chapter 5), under the published protocol and
  with the flow and network that it chose for each data set. Its networks of chapters 3 and 4 are
  not in this study.

recipe: thesis

logits:  # those that config.yaml lists
  calibrators: [ts, ms, bayes_linear, ne, mfvi, mfvilr]

tables:  # those that config.yaml lists
  models: &classifiers [svgp, tgp, petgp, batgp]
  inducing: [100]
  splits: 1-10

gps:
  # Figures 5.9 and 5.10
  - datasets: [boston, concrete, energy, kin8nm, naval, power, protein, wine_red, wine_white]
    models: &regressors [svgp, dgp2, dgp3, dgp4, tgp, petgp, batgp]
    inducing: [5, 10, 20, 50, 100]
    splits: 1-10

  # Figure 5.8. Each has a fixed test set.
  - datasets: [year, airline]
    models: *regressors
    inducing: [100]

  # Figure 5.11. Avila has a fixed test set.
  - datasets: [avila, banknote, heart, movement, activity]
    models: *classifiers
    inducing: [100]
    splits: 1-10

  # Figure 5.15, after appendix B.2.2. The splits are two shuffles of five folds, and each model is
  # fitted with its noise free, and with it held for 60% of the steps.
  - datasets: [air_quality]
    models:
      - svgp
      - tgp
      - vwgp
      - {name: svgp, hold_noise: 0.6}
      - {name: tgp, hold_noise: 0.6}
      - {name: vwgp, hold_noise: 0.6}
    inducing: [29, 58, 585]  # 5%, 10% and 100% of the training rows
    splits: 1-10

  - datasets: [rainfall]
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

resources:
  default: {device: cpu, memory_mb: 4000, minutes: 10}
  score: {memory_mb: 16000, minutes: 480}
  tgp: {minutes: 30}
  batgp: {minutes: 20}
  dgp2: {minutes: 20}
  dgp3: {minutes: 40}
  dgp4: {minutes: 60}
  air_quality: {minutes: 40}
  rainfall: {minutes: 30}

  kin8nm: &thousands_of_rows {device: cuda, memory_mb: 8000, minutes: 20}
  naval: *thousands_of_rows
  power: *thousands_of_rows
  wine_white: *thousands_of_rows
  movement: *thousands_of_rows
  protein: &tens_of_thousands {device: cuda, memory_mb: 16000, minutes: 60}
  avila: *tens_of_thousands
  activity: *tens_of_thousands
  year: &largest {device: cuda, memory_mb: 32000, minutes: 240}
  airline: *largest

  bayes_linear: &neural {device: cuda, minutes: 60}
  ne: *neural
  mfvi: *neural
  mfvilr: *neural
