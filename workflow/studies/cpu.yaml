description: >-
  The thesis's Boston experiment (chapter 5) with the tuned recipe, which a workstation finishes.
  The thesis's other data sets and its deep GPs are not in this study. Its own copy of Boston is
  corrupted, so its figures are not comparable with these.

logits:  # those that config.yaml lists
  calibrators:
    [ts, ets, vs, ms, svs, sms, histogram, isotonic, bbq, ne, bayes_linear, mfvi, mfvilr, gpcal]

gps:
  - datasets: [boston]
    models:
      - svgp
      - {name: tgp, flow: [tanh_steps, affine], blocks: 10}
      - petgp
      - batgp
    inducing: [5, 10, 20, 50, 100]
    splits: 1-10

resources:
  default: {device: cpu, memory_mb: 2000, minutes: 2}
