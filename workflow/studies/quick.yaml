description: >-
  The whole pipeline in minutes, on real data that ships with calibrant's dependencies. Its networks
  and data sets are small, so it is no evidence for or against the thesis's tables.

networks:
  - datasets: [mnist5k]
    backbones: [lenet5, convnet4]
    losses: [baseline, mixup]
    seeds: 1-3
    training: &brief {epochs: 15, batch_size: 64, learning_rate: 0.05, weight_decay: 5.0e-4}
    validation: 1000
    calibrators: [all]

  # Some of the same networks, which are trained once, on rotated digits.
  - datasets: [mnist5k]
    plugins: [loss, shift]
    backbones: [lenet5]
    losses: [baseline, mixup]
    seeds: 1-3
    training: *brief
    validation: 1000
    calibrators: [ts]
    shifts: [rotation]

  - datasets: [mnist5k]
    plugins: []
    backbones: [convnet4]
    losses: [arc, {name: arc_mixup, beta: 4}, mmce]
    training: *brief
    validation: 1000

  - datasets: [mnist5k]
    plugins: []
    backbones: [{name: convnet8, width: 8, dropout: 0.2}]
    training: {<<: *brief, epochs: 8}
    validation: 1000
    mc_dropout: [25]

  - datasets: [mnist5k]
    plugins: []
    backbones: [lenet5]
    losses: [adversarial]
    seeds: 1-3
    training: {<<: *brief, epochs: 8}
    validation: 1000
    ensembles: [3]

logits:  # those that config.yaml lists
  calibrators: [all]

gps:  # with a short flow, and fewer epochs than the tuned recipe would allow
  - datasets: [boston]
    published: false
    models:
      - svgp
      - {name: tgp, flow: [tanh_steps, affine], epochs: 300}
      - {name: petgp, epochs: 800}
      - {name: batgp, epochs: 800}
      - vwgp
    inducing: [5, 30]
    splits: 1-3

  - datasets: [boston]
    plugins: []
    models: [{name: dgp2, epochs: 300}, {name: dgp3, epochs: 300}, {name: dgp4, epochs: 300}]
    inducing: [30]
    splits: 1-3

  - datasets: [boston]
    plugins: []
    models: [constant, boosting, {name: mdn, epochs: 30}, {name: auto, members: [svgp, boosting], epochs: 40}]
    splits: 1-3

  - datasets: [breast_cancer]
    plugins: [dataset]
    models: [{name: svgp, epochs: 200}, {name: petgp, epochs: 200}, {name: batgp, epochs: 200}]
    inducing: [30]
    splits: 1-3

resources:
  default: {device: cpu, memory_mb: 2000, minutes: 2}
