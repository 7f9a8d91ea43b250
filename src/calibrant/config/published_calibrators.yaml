# The thesis's Bayesian networks for each data set and backbone (the author's code and appendix).
# They apply under the thesis recipe. The number of draws in prediction is chosen afresh.

mfvilr:
  cifar10:
    wrn28_10: {hidden: [512], samples: 1, stages: [[50, 0.01]], beta: 0.01}
    densenet121: {hidden: [32, 32], samples: 1, stages: [[50, 0.01]], beta: 0.1}
    densenet169: {hidden: [64, 64], samples: 1, stages: [[10, 0.01], [500, 0.001]], beta: 0.1}
    dpn92: {hidden: [512, 512], samples: 1, stages: [[10, 0.01], [1000, 0.001]], beta: 0.1}
    resnet101: {hidden: [64, 64], samples: 10, stages: [[10, 0.01], [1000, 0.001]], beta: 0.1, checkpoint: 950}
    vgg19: {hidden: [64, 64], samples: 30, stages: [[10, 0.01], [100, 0.001]], beta: 0.1, checkpoint: 95}
    preactresnet18: {hidden: [128, 128], samples: 1, stages: [[10, 0.01], [100, 0.001]], beta: 0.1}
    preactresnet164: {hidden: [24, 24], samples: 30, stages: [[10, 0.01], [100, 0.001]], beta: 0.1}
    resnext29_8x16: {hidden: [128], samples: 30, stages: [[10, 0.01], [100, 0.001]], beta: 0.01}
    wrn40_10: {hidden: [128], samples: 1, stages: [[10, 0.01]], beta: 0.01}
  svhn:
    wrn40_10: {hidden: [64, 64], samples: 10, stages: [[10, 0.01], [100, 0.001]], beta: 0.1}
    densenet121: {hidden: [64, 64], samples: 30, stages: [[10, 0.01], [100, 0.001]], beta: 0.1}
    densenet169: {hidden: [64, 64], samples: 10, stages: [[10, 0.01]], beta: 0.1}
    resnet50: {hidden: [128], samples: 10, stages: [[10, 0.01], [500, 0.001]], beta: 0.01}
    preactresnet164: {hidden: [32, 32], samples: 1, stages: [[10, 0.01], [1000, 0.001]], beta: 0.1}
    wrn16_8: {hidden: [128], samples: 100, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 800}
    preactresnet18: {hidden: [48, 48], samples: 10, stages: [[10, 0.01], [500, 0.001]], beta: 0.1}
    wrn28_10: {hidden: [64, 64], samples: 30, stages: [[10, 0.01], [500, 0.001]], beta: 0.1}
  adience:
    vgg19: {hidden: [64, 64], samples: 10, stages: [[10, 0.01], [1000, 0.001]], beta: 1}
    densenet121: {hidden: [64, 64], samples: 10, stages: [[10, 0.01], [500, 0.001]], beta: 1}
  vggface2:
    mobilenet_v2: {hidden: [32], samples: 30, stages: [[10, 0.01], [500, 0.001]], beta: 0.1}
    senet18: {hidden: [64, 64], samples: 1, stages: [[10, 0.01], [100, 0.001]], beta: 1}
    vgg16: {hidden: [32, 32], samples: 1, stages: [[10, 0.01], [500, 0.001]], beta: 0.1}
  cifar100:
    wrn28_10: {hidden: [2048], samples: 50, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 250}
    densenet121: {hidden: [128], samples: 50, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 750}
    densenet169: {hidden: [512], samples: 50, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 750}
    resnet101: {hidden: [128], samples: 200, stages: [[10, 0.01], [2000, 0.001]], beta: 0.01, checkpoint: 750}
    vgg19: {hidden: [25], samples: 1, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 50}
    preactresnet18: {hidden: [256], samples: 100, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 200}
    preactresnet164: {hidden: [1024], samples: 50, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 450}
    resnext29_8x16: {hidden: [5000], samples: 50, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 750}
    wrn40_10: {hidden: [512], samples: 100, stages: [[10, 0.01], [1000, 0.001]], beta: 0.01, checkpoint: 850}
  cars:
    densenet169: {hidden: [4096, 4096], samples: 50, stages: [[50, 0.01]], beta: 0.01, checkpoint: 40, learn_prior: true}
    densenet121: {hidden: [], samples: 200, stages: [[10, 0.1], [100, 0.01]], beta: 0.0001, checkpoint: 10}
    resnet18: {hidden: [], samples: 200, stages: [[10, 0.1], [15, 0.01]], beta: 0.0001, checkpoint: 20}
    resnet50: {hidden: [], samples: 200, stages: [[10, 0.1], [15, 0.01]], beta: 0.0001, checkpoint: 15}
    resnet101: {hidden: [4096, 4096], samples: 50, stages: [[50, 0.01]], beta: 0.1, checkpoint: 10, learn_prior: true}
  birds:
    densenet169: {hidden: [], samples: 400, stages: [[10, 0.1], [100, 0.01]], beta: 0.0001, checkpoint: 20}
    densenet121: {hidden: [], samples: 100, stages: [[10, 0.1], [100, 0.01]], beta: 0.0001, checkpoint: 45}
    resnet18: {hidden: [], samples: 100, stages: [[10, 0.1], [2000, 0.01]], beta: 0.0001, checkpoint: 1950}
    resnet50: {hidden: [], samples: 200, stages: [[10, 0.1], [1000, 0.01]], beta: 0.0001, checkpoint: 250}
    resnet101: {hidden: [], samples: 100, stages: [[10, 0.1], [100, 0.01]], beta: 0.0001, checkpoint: 90}

mfvi:
  cifar10:
    wrn28_10: {hidden: [512, 512], samples: 30, stages: [[110, 0.001]], beta: 0.1}
    densenet121: {hidden: [512, 512], samples: 30, stages: [[10, 0.001], [500, 0.0001]], beta: 0.1}
    densenet169: {hidden: [512, 512], samples: 200, stages: [[10, 0.001], [500, 0.0001]], beta: 0.1}
    dpn92: {hidden: [512, 512], samples: 200, stages: [[50, 0.001]], beta: 0.1}
    resnet101: {hidden: [512, 512], samples: 200, stages: [[10, 0.001], [500, 0.0001]], beta: 0.1}
    vgg19: {hidden: [512, 512], samples: 200, stages: [[10, 0.001], [500, 0.0001]], beta: 0.1}
    preactresnet18: {hidden: [512, 512], samples: 100, stages: [[50, 0.001]], beta: 0.1}
    preactresnet164: {hidden: [512, 512], samples: 30, stages: [[30, 0.001]], beta: 0.1}
    resnext29_8x16: {hidden: [1000, 1000], samples: 400, stages: [[20, 0.001]], beta: 0.1}
    wrn40_10: {hidden: [512, 512], samples: 30, stages: [[10, 0.001], [500, 0.0001]], beta: 0.1}
  svhn:
    wrn40_10: {hidden: [128, 128], samples: 100, stages: [[110, 0.001]], beta: 0.1}
    densenet121: {hidden: [512, 512], samples: 30, stages: [[50, 0.001]], beta: 0.1}
    densenet169: {hidden: [1000, 1000], samples: 200, stages: [[110, 0.001]], beta: 0.1}
    resnet50: {hidden: [512, 512], samples: 30, stages: [[10, 0.001], [200, 0.0001]], beta: 0.1}
    preactresnet164: {hidden: [512, 512], samples: 400, stages: [[110, 0.001]], beta: 0.1}
    preactresnet18: {hidden: [512, 512], samples: 800, stages: [[15, 0.001]], beta: 0.1}
    wrn16_8: {hidden: [512, 512], samples: 200, stages: [[30, 0.001]], beta: 0.1}
    wrn28_10: {hidden: [128, 128], samples: 200, stages: [[110, 0.001]], beta: 0.1}
  adience:
    vgg19: {hidden: [25, 25], samples: 30, stages: [[10, 0.001], [100, 0.0001]], beta: 0.1}
    densenet121: {hidden: [10, 10], samples: 30, stages: [[50, 0.001]], beta: 0.1}
  cifar100:
    wrn28_10: {hidden: [2000, 2000], samples: 100, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 1700}
    densenet121: {hidden: [2000, 2000], samples: 100, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 1100}
    densenet169: {hidden: [2000, 2000], samples: 100, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 1400}
    resnet101: {hidden: [6000, 6000], samples: 10, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 900}
    vgg19: {hidden: [1200, 1200], samples: 100, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 100}
    preactresnet18: {hidden: [2000, 2000], samples: 100, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 2000}
    preactresnet164: {hidden: [4500, 4500], samples: 30, stages: [[10, 0.001], [3000, 0.0001]], beta: 0.1, checkpoint: 2100}
    resnext29_8x16: {hidden: [5000, 5000], samples: 20, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 1900}
    wrn40_10: {hidden: [2000, 2000], samples: 100, stages: [[10, 0.001], [2000, 0.0001]], beta: 0.1, checkpoint: 1600}
