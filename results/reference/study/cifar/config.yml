logits:
- file: logits/resnet20.npz
  name: idelbayev_resnet20
  network_of: cifar10
- file: logits/resnet32.npz
  name: idelbayev_resnet32
  network_of: cifar10
- file: logits/resnet44.npz
  name: idelbayev_resnet44
  network_of: cifar10
- file: logits/resnet56.npz
  name: idelbayev_resnet56
  network_of: cifar10
- file: logits/resnet50.npz
  name: psr_resnet50
  network_of: cifar10
- file: logits/cifar100_resnet56_chenyaofo.npz
  name: chenyaofo_resnet56
  network_of: cifar100
- file: logits/cifar100_resnet8_distiller.npz
  name: distiller_resnet8
  network_of: cifar100
- file: logits/cifar100_resnet14_distiller.npz
  name: distiller_resnet14
  network_of: cifar100
- file: logits/cifar100_resnet20_distiller.npz
  name: distiller_resnet20
  network_of: cifar100
- file: logits/cifar100_resnet26_distiller.npz
  name: distiller_resnet26
  network_of: cifar100
- file: logits/cifar100_resnet32_distiller.npz
  name: distiller_resnet32
  network_of: cifar100
- file: logits/cifar100_densenet_bc100_dice.npz
  name: dice_densenet_bc100
  network_of: cifar100
- file: logits/cifar100_densenet_bc100_tyarok9.npz
  name: tyarok9_densenet_bc100
  network_of: cifar100
plugins: []
