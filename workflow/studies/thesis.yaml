description: >-
  The thesis's Boston experiment (chapter 5) under the published protocol. Chapters 3 and 4, the
  other data sets and the deep GPs are not in this study. The thesis's own copy of Boston is
  corrupted, so its figures are not comparable with these.

recipe: thesis

logits:  # those that config.yaml lists
  calibrators: [ts, ms, bayes_linear, ne, mfvi, mfvilr]

gps:
  - datasets: [boston]
    models:
      - svgp
      - {name: tgp, flow: [{name: tanh_steps, terms: 2}, affine], blocks: 10}
      - &input_dependent
        name: batgp
        flow: [sinh_arcsinh, affine]
        blocks: 1
        hidden: [25]
        activation: tanh
        dropout: 0.5
      - {<<: *input_dependent, name: petgp}
    inducing: [5, 10, 20, 50, 100]
    splits: 1-10

resources:
  default: {device: cpu, memory_mb: 4000, minutes: 10}
  tgp: {minutes: 20}
  bayes_linear: &neural {device: cuda, minutes: 60}
  ne: *neural
  mfvi: *neural
  mfvilr: *neural
