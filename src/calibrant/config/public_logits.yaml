# The public sets of classifiers' outputs. Their labels are their publishers' work.
#
#   task                   sets that share their rows or labels have one task
#   logits or probs        the scores. One probability is that of class 1 of two.
#   labels                 class numbers, or a row of 0s and a 1 for each
#     file                 REPOSITORY/PATH
#     take                 its column or columns, or the name of its array
#   layout                 `matrix` for bare numbers between spaces, whatever the files' suffix
#   classes                the labels' names, in the order of the scores
#   positive_if_equal_to   a column. The label is 1 where it equals that of `labels`, and else 0.
#   validation             the publisher's own validation rows. Without them the rows are halved.
#   rows                   how many to keep before halving, if not all

sets:
  cifar10_resnet20:
    task: cifar10
    logits: {file: expected_cost/notebooks/data/cifar10_resnet-20/scores.npy}
    labels: {file: expected_cost/notebooks/data/cifar10_resnet-20/targets.npy}
  cifar10_repvgg_a2:
    task: cifar10
    logits: {file: expected_cost/notebooks/data/cifar10_repvgg_a2/scores.npy}
    labels: {file: expected_cost/notebooks/data/cifar10_repvgg_a2/targets.npy}
  cifar10_vgg19_bn:
    task: cifar10
    logits: {file: expected_cost/notebooks/data/cifar10_vgg19_bn/scores.npy}
    labels: {file: expected_cost/notebooks/data/cifar10_vgg19_bn/targets.npy}
  cifar10_resnet50:
    task: cifar10
    logits: {file: psr-calibration/experiments/calibration_comparison/data/resnet-50_cifar10/tst/predictions.npy}
    labels: {file: psr-calibration/experiments/calibration_comparison/data/resnet-50_cifar10/tst/targets.npy}
    validation:
      logits: {file: psr-calibration/experiments/calibration_comparison/data/resnet-50_cifar10/val/predictions.npy}
      labels: {file: psr-calibration/experiments/calibration_comparison/data/resnet-50_cifar10/val/targets.npy}
  cifar10_resnet50_mukhoti:
    task: cifar10
    logits: {file: df-posthoc-calibration/data/cifar10_resnet50/test_logits}
    labels: {file: df-posthoc-calibration/data/cifar10_resnet50/test_labels}
    layout: matrix
    validation:
      logits: {file: df-posthoc-calibration/data/cifar10_resnet50/val_logits}
      labels: {file: df-posthoc-calibration/data/cifar10_resnet50/val_labels}
  cifar10_wrn16_4:
    task: cifar10
    probs: {file: calibration-framework/examples/classification/records/cifar10/wideresnet-16-4-cifar-10.npz, take: predictions}
    labels: {file: calibration-framework/examples/classification/records/cifar10/wideresnet-16-4-cifar-10.npz, take: ground_truth}
  cifar10_cleanlab:
    task: cifar10
    probs: {file: label-errors/cross_validated_predicted_probabilities/cifar10_test_set_pyx.npy}
    labels: {file: label-errors/original_test_labels/cifar10_test_set_original_labels.npy}
  cifar100_resnet20:
    task: cifar100
    logits: {file: expected_cost/notebooks/data/cifar100_resnet-20/scores.npy}
    labels: {file: expected_cost/notebooks/data/cifar100_resnet-20/targets.npy}
  cifar100_repvgg_a2:
    task: cifar100
    logits: {file: expected_cost/notebooks/data/cifar100_repvgg_a2/scores.npy}
    labels: {file: expected_cost/notebooks/data/cifar100_repvgg_a2/targets.npy}
  cifar100_vgg19_bn:
    task: cifar100
    logits: {file: expected_cost/notebooks/data/cifar100_vgg19_bn/scores.npy}
    labels: {file: expected_cost/notebooks/data/cifar100_vgg19_bn/targets.npy}
  cifar100_densenet_bc100:
    task: cifar100
    probs: {file: calibration-framework/examples/classification/records/cifar100/densenet-bc-100-cifar-100.npz, take: predictions}
    labels: {file: calibration-framework/examples/classification/records/cifar100/densenet-bc-100-cifar-100.npz, take: ground_truth}
  pathmnist_resnet50:
    task: pathmnist
    logits: {file: expected_cost/notebooks/data/pathmnist_resnet50/scores.npy}
    labels: {file: expected_cost/notebooks/data/pathmnist_resnet50/targets.npy}
  emotion4:
    task: iemocap
    logits: {file: psr-calibration/experiments/calibration_comparison/data/emotion_final/tst/predictions.npy}
    labels: {file: psr-calibration/experiments/calibration_comparison/data/emotion_final/tst/targets.npy}
  iemocap_wav2vec:
    task: iemocap
    logits: {file: expected_cost/notebooks/data/iemocap_wav2vec_pt/scores.npy}
    labels: {file: expected_cost/notebooks/data/iemocap_wav2vec_pt/targets.npy}
  supernova_boosted_forest:
    task: supernova
    probs: {file: proclam/examples/SNPhotCC/TemplatesBoostForest/predicted_prob_TemplatesBoostForest.csv}
    labels: {file: proclam/examples/SNPhotCC/TemplatesBoostForest/truth_table_TemplatesBoostForest.csv}
    layout: matrix
    rows: 10000
  supernova_knn:
    task: supernova
    probs: {file: proclam/examples/SNPhotCC/TemplatesKNN/predicted_prob_TemplatesKNN.csv}
    labels: {file: proclam/examples/SNPhotCC/TemplatesKNN/truth_table_TemplatesKNN.csv}
    layout: matrix
    rows: 10000
  supernova_mlp:
    task: supernova
    probs: {file: proclam/examples/SNPhotCC/WaveletsNeuralNetwork/predicted_prob_WaveletsNeuralNetwork.csv}
    labels: {file: proclam/examples/SNPhotCC/WaveletsNeuralNetwork/truth_table_WaveletsNeuralNetwork.csv}
    layout: matrix
    rows: 10000
  supernova_naive_bayes:
    task: supernova
    probs: {file: proclam/examples/SNPhotCC/TemplatesNB/predicted_prob_TemplatesNB.csv}
    labels: {file: proclam/examples/SNPhotCC/TemplatesNB/truth_table_TemplatesNB.csv}
    layout: matrix
    rows: 10000
  supernova_svm:
    task: supernova
    probs: {file: proclam/examples/SNPhotCC/WaveletsSVM/predicted_prob_WaveletsSVM.csv}
    labels: {file: proclam/examples/SNPhotCC/WaveletsSVM/truth_table_WaveletsSVM.csv}
    layout: matrix
    rows: 10000
  pneumoniamnist_resnet50:
    task: pneumoniamnist
    logits: {file: expected_cost/notebooks/data/pneumoniamnist_resnet50/scores.npy}
    labels: {file: expected_cost/notebooks/data/pneumoniamnist_resnet50/targets.npy}
  sst2_gpt2:
    task: sst2
    logits: {file: expected_cost/notebooks/data/sst2_gpt2/scores.npy}
    labels: {file: expected_cost/notebooks/data/sst2_gpt2/targets.npy}
  sst2_gpt2_4shot:
    task: sst2
    logits: {file: expected_cost/notebooks/data/sst2_gpt2_4shot/scores.npy}
    labels: {file: expected_cost/notebooks/data/sst2_gpt2_4shot/targets.npy}
  imdb_cleanlab:
    task: imdb
    probs: {file: label-errors/cross_validated_predicted_probabilities/imdb_test_set_pyx.npy}
    labels: {file: label-errors/original_test_labels/imdb_test_set_original_labels.npy}
  fvcaus_plda:
    task: fvcaus
    logits: {file: expected_cost/notebooks/data/fvcaus_plda/scores.npy}
    labels: {file: expected_cost/notebooks/data/fvcaus_plda/targets.npy}
    rows: 20000
  imagenet_top1_efficientnet_b3:
    task: imagenet_top1
    probs: {file: reliability-diagrams/results/ImageNet_pytorch-image-models/efficientnet_b3a.csv, take: confidence}
    labels: {file: reliability-diagrams/results/ImageNet_pytorch-image-models/efficientnet_b3a.csv, take: true_label}
    positive_if_equal_to: pred_label
    rows: 20000
  imagenet_top1_resnext101:
    task: imagenet_top1
    probs: {file: reliability-diagrams/results/ImageNet_torchvision/resnext101_32x8d.csv, take: confidence}
    labels: {file: reliability-diagrams/results/ImageNet_torchvision/resnext101_32x8d.csv, take: true_label}
    positive_if_equal_to: pred_label
    rows: 20000
  nba_games_538:
    task: nba
    probs: {file: checking-our-work-data/nba_games.csv, take: prob1}
    labels: {file: checking-our-work-data/nba_games.csv, take: prob1_outcome}
  cell_segment_logistic:
    task: cell_segment
    probs: {file: probably/data/segment_logistic.RData, take: [.pred_poor, .pred_good]}
    labels: {file: probably/data/segment_logistic.RData, take: Class}
    classes: [poor, good]
  cell_segment_naive_bayes:
    task: cell_segment
    probs: {file: probably/data/segment_naive_bayes.RData, take: [.pred_poor, .pred_good]}
    labels: {file: probably/data/segment_naive_bayes.RData, take: Class}
    classes: [poor, good]
  census_employment:
    task: census
    probs: {file: nannyml/nannyml/datasets/data/employment_MA_reference.pq, take: predicted_probability}
    labels: {file: nannyml/nannyml/datasets/data/employment_MA_reference.pq, take: employed}
    rows: 20000

# On GitHub, with the SHA-256 of each file.
repositories:
  expected_cost:  # MIT; Ferrer and Ramos, TMLR 2025
    owner: luferrer
    commit: 96253fe48a4ab0f5934b252fb38351bd1838aa14
    files:
      notebooks/data/cifar10_resnet-20/scores.npy: 885787701a30e8d15c1108c40f4dccce9714d54c3a94583b33b16b6bf63999fa
      notebooks/data/cifar10_resnet-20/targets.npy: 66f9a58d50e4ddc50e1fc698ea759325fedd091ae85b67ddf9d092ac5eabb65c
      notebooks/data/cifar10_repvgg_a2/scores.npy: bfdbe47f9898160dd6e90933d4780a99309bf4f59945477a61a54d04cdef30ac
      notebooks/data/cifar10_repvgg_a2/targets.npy: b715def1e4eef3667bff9b5d38cededee23f23e70d554c3cdb459c0fed727a41
      notebooks/data/cifar10_vgg19_bn/scores.npy: a2d39341e5a1b54254581f133d12bec28c25151956b69d5376017fb8f7f9ec73
      notebooks/data/cifar10_vgg19_bn/targets.npy: ff669c54139e75decf3c2e5ae25f3e03757e7bf589b075c9a3d9aab37d6312f8
      notebooks/data/cifar100_resnet-20/scores.npy: f46d2ca72317f38df9d38d8af19a9c46ab8ce21179276e3956ddad0c7902a2b0
      notebooks/data/cifar100_resnet-20/targets.npy: 4493c2838b7813c9456f6a6a926fa65440529037bde7e8ef1f21390917fe4eae
      notebooks/data/cifar100_repvgg_a2/scores.npy: 3c9235e51b7fab6b84bd89bf0af521be836b626c86b1dc90137684f7f338e394
      notebooks/data/cifar100_repvgg_a2/targets.npy: 6733e17ae0c7762bdb5b8b9fefcee04bf0f295c667542386b0045e081b3fecc7
      notebooks/data/cifar100_vgg19_bn/scores.npy: 13007bf76660bf257215589ef82bf077a64fadabc05549c0a54d9c40c3b058c8
      notebooks/data/cifar100_vgg19_bn/targets.npy: ad1f8dcef5e33a417f59534a31a98f88942e981ac16bfb91b0197f342a0d2c11
      notebooks/data/pathmnist_resnet50/scores.npy: 151078c4232cfdde0a1742b3a2222a2acfdb3e7f7eca4f6042f11c22adcbf85e
      notebooks/data/pathmnist_resnet50/targets.npy: 466eec63e7540ce0c3997d1a1acbba39c2422b2c75a89c96bc4db90cdca22415
      notebooks/data/iemocap_wav2vec_pt/scores.npy: f7aa4010a70e688729df77900ac0ea194a29685a6c0826b12b35e68c080f8fd0
      notebooks/data/iemocap_wav2vec_pt/targets.npy: 69d4ea6605620edc49c1d28878218dcd1c6f65def9e2fae91bbc78fdc94b078a
      notebooks/data/pneumoniamnist_resnet50/scores.npy: 8f4b8dbc75044a54b5bd53ef6ead8b249e51ef12ae376bcefc6923599df99fa7
      notebooks/data/pneumoniamnist_resnet50/targets.npy: b4fd412d25a92b7f3d6d01ed063609627464fca4f52d66d6ce6c493cdf99d130
      notebooks/data/sst2_gpt2/scores.npy: 61e13c77c2f444c7ad1d6b3d15aee0ea0a9ad03e0194fac7ccb8234b04a4b47e
      notebooks/data/sst2_gpt2/targets.npy: bc20fd4f02577ac1dbb1ec5ce895dc988242ac54b8a19d61dd3f67d7a2497cb4
      notebooks/data/sst2_gpt2_4shot/scores.npy: 4fc628b8b5de057dfd1a6cbc125c38904967709bce0116de737d3cdfd9b3ffef
      notebooks/data/sst2_gpt2_4shot/targets.npy: 1e65b1bdf393368c50cc38b4b12fc863ce58b5dc578ff2ec02c68d8a99fd82ab
      notebooks/data/fvcaus_plda/scores.npy: 3e6d2ef1721707b4691161ab71eb6f3a31d03ff88489dbb0500e242c432499c9
      notebooks/data/fvcaus_plda/targets.npy: c5828c45bb1ad254bc782d5aa7d6974bf758d6b11633e69a4b4f2889bb04ac3e
  psr-calibration:  # MIT; Alvarez-Balanya, Ferrer and Brummer
    owner: luferrer
    commit: 831c0e66cabc369ef9a609450bb3a32cd9cd1940
    files:
      experiments/calibration_comparison/data/resnet-50_cifar10/tst/predictions.npy: 81ff3336ea08e0c0c3bb585bc38c2229daad511d28eda67545e7b11d57cd8c00
      experiments/calibration_comparison/data/resnet-50_cifar10/tst/targets.npy: fc48d9ecfdbeacce2dacf004498170f2df12e75e3485475017d2663b587a92f3
      experiments/calibration_comparison/data/resnet-50_cifar10/val/predictions.npy: 351fb6993fb07e871445214b90306bbc1d3e3edacc7d2378575370b600a6d500
      experiments/calibration_comparison/data/resnet-50_cifar10/val/targets.npy: 41b4421ecd60086e36b5e0ac724d7b7223e8b8e3d3e577c981ee04aa9f988bc4
      experiments/calibration_comparison/data/emotion_final/tst/predictions.npy: 63c391e9c09daea729bf8357599b5e3f122a3ea173df9058830a9e99ffa727e0
      experiments/calibration_comparison/data/emotion_final/tst/targets.npy: 628031449e79e3033b11b49bc302949da763f5998c27b324815cecfb0058a903
  calibration-framework:  # Apache-2.0; Kuppers et al.
    owner: EFS-OpenSource
    commit: 2a3db8d7cb2a557f3b563c98ce00954f43dfe927
    files:
      examples/classification/records/cifar10/wideresnet-16-4-cifar-10.npz: ce2bafe1fa22e8da7b132cb45556b5d154bd50bbec5d91913bba2e04fbd76182
      examples/classification/records/cifar100/densenet-bc-100-cifar-100.npz: 6b8c33de93bdf1ae7de335f485c73c9f7198b359f85de6b1f21066a7e7c6379e
  label-errors:  # Apache-2.0; Northcutt et al. 2021
    owner: cleanlab
    commit: 6d5d6b31a13216290afc40e5c6319399c4d15c06
    files:
      cross_validated_predicted_probabilities/cifar10_test_set_pyx.npy: c445b25cee680e3919b4bd81d230a5c7c2179ed556609d84e000ee046bb44b49
      original_test_labels/cifar10_test_set_original_labels.npy: 8fba587d5b11011df52b2a20eb4a272eeaf20c2d162554059f714d4b78d23aed
      cross_validated_predicted_probabilities/imdb_test_set_pyx.npy: 0ff95c853bbe5060a8321a534d2bacadee32974f87810791df37d594765e3fa7
      original_test_labels/imdb_test_set_original_labels.npy: f489eda3b18f3cdb66877809ca0768ac99facebbdad57114e4162b02c08169c4
  df-posthoc-calibration:  # MIT; the network is from torrvision/focal_calibration
    owner: AIgen
    commit: 55e9cb4f3349db299ca06ea4ed34740036025aff
    files:
      data/cifar10_resnet50/test_logits: 6f4e4d4420371ce42f1b1a5d49f23c63d58d725628f7ea623fe40eccb1ac0bfb
      data/cifar10_resnet50/test_labels: 2355c54d6e9f603fc5c4a937385c707ff02692c510e2459d578566b6a5c78e96
      data/cifar10_resnet50/val_logits: b184b841b7309ac26f133fe39582c88a8c282b3a0b36c4cde6714ebb71cf515c
      data/cifar10_resnet50/val_labels: c62d7f591b3aa6b3a1b3f26c9bc8e972ce9b068d640d9b0296a96f5f7a271eb0
  reliability-diagrams:  # MIT
    owner: hollance
    commit: e133f3d3a63356920c7d5cb7b032c3e03b38afb5
    files:
      results/ImageNet_pytorch-image-models/efficientnet_b3a.csv: c8402811815716aef8e8312f4e1a9f71516c8f99d9102374d3da6a5cd1704ef9
      results/ImageNet_torchvision/resnext101_32x8d.csv: fb3c23fc7e9b9765df2f14a062f7615186962309e3b583e49b94fb5470d6c267
  checking-our-work-data:  # CC BY 4.0
    owner: fivethirtyeight
    commit: f6d5b2e1d6da2889345d381c41431f9a4ee208dd
    files:
      nba_games.csv: fb99d5a4870ae761684313b36433926f9f53b0e0d272b922c73aa287da20ab20
  probably:  # MIT
    owner: tidymodels
    commit: 265ecbad3a3a7cb061a256f43966c70a924193ae
    files:
      data/segment_logistic.RData: 137a979484841de7d72904a6ca7ae68114f257f0f35d1a4a3eb38c9314c1c9cb
      data/segment_naive_bayes.RData: b58b0e95bdf1b215b5bc27b61fc424f95235730aff278bfa1731162ff78ca282
  nannyml:  # Apache-2.0
    owner: NannyML
    commit: 4c86ee350dc541cb244f965cf555b4b2a004ae99
    files:
      nannyml/datasets/data/employment_MA_reference.pq: 21d0e33655666071bde9ed21bf35b24fe14c1476e3dd37a5194b827ad5a570e4
  proclam:  # MIT, with a duty to cite the repository
    owner: aimalz
    commit: e3c4ecf8080c2bc246d8c9be24f7c4c8cbd3f805
    files:
      examples/SNPhotCC/TemplatesBoostForest/predicted_prob_TemplatesBoostForest.csv: 6cd7e418022d0b911a8c2ff02f63bbc0952b4bce7e744a8b760a06981f2f77a2
      examples/SNPhotCC/TemplatesBoostForest/truth_table_TemplatesBoostForest.csv: e96cd958ee1fde64e634d058b27713e3d46622f9d0c6d3025885e0ede1cc6efc
      examples/SNPhotCC/TemplatesKNN/predicted_prob_TemplatesKNN.csv: 188e353cea21a4c2369f3d213ddbb14cef455561dc40232a9482a7097693b013
      examples/SNPhotCC/TemplatesKNN/truth_table_TemplatesKNN.csv: 52fa212f0f7a0ea92599821ab72ef441d41921758aaaf198f93a27ff382c17d1
      examples/SNPhotCC/WaveletsNeuralNetwork/predicted_prob_WaveletsNeuralNetwork.csv: c87c89c0f5681e4d9f4d8f5b1a9790fdb3a9d5486a66f1a3248fda2712198e74
      examples/SNPhotCC/WaveletsNeuralNetwork/truth_table_WaveletsNeuralNetwork.csv: db4dc2afb9fda65facd6726ca6ae1bd6b7f0ccbffce84a41493d6064c840ad3e
      examples/SNPhotCC/TemplatesNB/predicted_prob_TemplatesNB.csv: 67eb0ad800686477a6e8ec2b9e4b49aefeba8235bc5887ff388fb9c4db606ad6
      examples/SNPhotCC/TemplatesNB/truth_table_TemplatesNB.csv: 8ccc43d14d7b1947b8310a484e158ad438055ef4a9e5eb9d3657bec3079b6a1b
      examples/SNPhotCC/WaveletsSVM/predicted_prob_WaveletsSVM.csv: db6bf372c097a68d34d395355f5e014262f27ca3ff1417a73a9fdc6f319088f0
      examples/SNPhotCC/WaveletsSVM/truth_table_WaveletsSVM.csv: db4dc2afb9fda65facd6726ca6ae1bd6b7f0ccbffce84a41493d6064c840ad3e
