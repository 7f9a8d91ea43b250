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
plugins: []
