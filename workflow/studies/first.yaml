description: >-
  A first look, in about a minute: one small network with and without mixup, two calibrators, and two
  Gaussian processes. It is no evidence for or against the thesis's tables.

networks:
  - datasets: [mnist5k]
    backbones: [lenet5]
    losses: [baseline, mixup]
    seeds: 1-2
    training: {epochs: 8, batch_size: 64, learning_rate: 0.05}
    validation: 1000
    calibrators: [ts, gpcal]

gps:
  - datasets: [boston]
    published: false
    models: [svgp, {name: tgp, epochs: 300}]
    inducing: [20]
    splits: 1-3

resources:
  default: {device: cpu, memory_mb: 2000, minutes: 1}
