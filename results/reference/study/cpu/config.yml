logits:
- file: logits/cifar100_densenet_bc100.npz
- file: logits/cifar100_resnet20.npz
- file: logits/cifar100_vgg19_bn.npz
- file: logits/cifar10_densenet40.npz
- file: logits/cifar10_repvgg_a2.npz
- file: logits/cifar10_resnet20.npz
- file: logits/cifar10_resnet50.npz
- file: logits/cifar10_wrn16_4.npz
- file: logits/emotion4.npz
- file: logits/pathmnist_resnet50.npz
- file: logits/pneumoniamnist_resnet50.npz
- file: logits/sst2_gpt2.npz
plugins: []
