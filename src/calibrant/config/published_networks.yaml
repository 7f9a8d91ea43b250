# The settings that the thesis chose for its networks (chapter 3, and the author's code and appendix).

# By family of backbone. Under the tuned recipe `decay` and `decay_epochs` are left out.
schedules:
  resnet: {epochs: 200, learning_rate: 0.1, weight_decay: 1.0e-4, decay_epochs: [80, 120]}
  densenet: {epochs: 350, learning_rate: 0.1, weight_decay: 5.0e-4, decay_epochs: [151, 251]}
  wrn: {epochs: 200, learning_rate: 0.1, weight_decay: 5.0e-4, decay_epochs: [61, 121, 161], decay: 0.2}

# Ours: the families that take each of those. A plug-in's, if it is not listed, takes resnet's.
nearest:
  resnet:
    [convnet, efficientnet, lenet, mobilenet, mobilenetv3, preactresnet, regnet, res2net, resnest,
     resnetv2, senet]
  densenet: [dpn, resnext]
  wrn: [vgg]

# Ours: what changes for families that are not known to train under SGD at that rate. These are
# the ones here, and any of timm's that is not listed above.
unstable:
  families: [convnext, swin, vit]
  training: {optimiser: adamw, learning_rate: 5.0e-4, weight_decay: 0.05}

# With pretrained weights, the new head's share of the family's rate.
head_share: 0.1

#   training     augmentation and standardisation
#   validation   rows held out under `validation: published`
#   alpha        of every loss with mixup
#   pretrained   whether a backbone that has ImageNet weights starts from them
#   plain        each loss's settings for networks without dropout; `on_BACKBONE` overrides them
#   dropout      the same for networks with it
datasets:
  cifar10:
    training:
      augmentation: crop_flip
      mean: [0.4914, 0.4822, 0.4465]
      deviation: [0.2023, 0.1994, 0.2010]
    validation: 5000
    alpha: 1.0
    plain:
      arc: {variant: v1, bins: [1], beta: 1}
      arc_mixup: {variant: v1, bins: [1], beta: 4, mode: pair}
      mmce: {beta: 0.5}
      mmce_mixup: {beta: 0.4}
    dropout:
      arc: {variant: v2, bins: &three [5, 15, 30], beta: 2}
      arc_mixup: {variant: v1, bins: [1], beta: 2, mode: pair}
      mmce: {beta: 0.5}
      mmce_mixup: {beta: 0.4}
  cifar100:
    training:
      augmentation: crop_flip
      mean: [0.5071, 0.4867, 0.4408]
      deviation: [0.2675, 0.2565, 0.2761]
    validation: 5000
    alpha: 1.0
    plain:
      arc: {variant: v2, bins: [1], beta: 0.5}
      arc_mixup: {variant: v1, bins: [15], beta: 4, mode: mixed}
      mmce: {beta: 2}
      mmce_mixup: {beta: 0.4}
      on_densenet121: {arc_mixup: {bins: *three, mode: pair}}
      on_resnet18: {arc_mixup: {bins: *three, beta: 1, mode: pair}}
    dropout:
      arc: {variant: v1, bins: [15], beta: 0.5}
      arc_mixup: {variant: v1, bins: [1], beta: 8, mode: mixed}
      mmce: {beta: 2}
      mmce_mixup: {beta: 0.1}
  svhn:
    training: {mean: [0], deviation: [1]}
    validation: 5000
    alpha: 0.6
    plain:
      arc: {variant: v1, bins: [1], beta: 1}
      arc_mixup: {variant: v1, bins: [15], beta: 16, mode: pair}
      mmce: {beta: 0.1}
      mmce_mixup: {beta: 0.3}
      on_wrn16_8: {arc_mixup: {bins: [1], beta: 20}}
    dropout:
      arc: {variant: v1, bins: [1], beta: 1}
      arc_mixup: {variant: v1, bins: *three, beta: 1, mode: pair}
      mmce: {beta: 0.1}
      mmce_mixup: {beta: 0.2}
  birds:
    training: &fine_grained {augmentation: resized_crop_flip, crop: 224, mean: [0.5], deviation: [0.5]}
    validation: 1000
    alpha: 0.4
    pretrained: true
    plain:
      arc: {variant: v1, bins: [15], beta: 0.5}
      arc_mixup: {variant: v1, bins: *three, beta: 30, mode: mixed}
      mmce: {beta: 0.5}
      mmce_mixup: {beta: 0.3}
    dropout:
      arc: {variant: v1, bins: [15], beta: 0.5}
      arc_mixup: {variant: v2, bins: [15], beta: 20, mode: mixed}
      mmce: {beta: 0.5}
      mmce_mixup: {beta: 0.5}
  cars:
    training: *fine_grained
    validation: 1960
    alpha: 0.4
    pretrained: true
    plain:
      arc: {variant: v1, bins: [15], beta: 10}
      arc_mixup: {variant: v2, bins: *three, beta: 46, mode: pair}
      mmce: {beta: 0.5}
      mmce_mixup: {beta: 2}
      on_resnet101: {arc_mixup: {variant: v1}}
    dropout:
      arc: {variant: v2, bins: [1], beta: 10}
      arc_mixup: {variant: v2, bins: *three, beta: 28, mode: pair}
      mmce: {beta: 0.5}
      mmce_mixup: {beta: 2}

  # The thesis records nothing for the faces, and does not use Fashion-MNIST. These are ours.
  adience: &like_cifar {training: {augmentation: crop_flip}}
  vggface2: *like_cifar
  fashion_mnist: *like_cifar
