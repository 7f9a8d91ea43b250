# Tables and figures, by chapter. Each is a Snakemake target, such as table_3_1.
#
#   make      its function, under calibrant.thesis or, for a chapter of our own, calibrant.report
#   parts     the blocks of the study whose results it shows
#   where     the labels to which those are narrowed
#   without   methods to leave out, where plug-ins are to stay in
#   draws     whether it needs a study with draws of calibration rows

Summary:
  claims:
    title: The thesis's claims
    make: claims.verdicts
    parts: [chapter3, chapter4, regression]
  ranks:
    title: Mean ranks across data sets
    make: ranks.ranks
    parts: [chapter3, chapter4, regression, zoo]

Chapter 2, calibration:
  figure-2.1: {title: Refinement, make: illustrations.calibration.refinement}
  figure-2.2: {title: Calibration, make: illustrations.calibration.calibration}
  figure-2.3: {title: Decisions of an uncalibrated model, make: illustrations.calibration.decisions}

Chapter 3, training losses:
  figure-3.1: {title: Mixup's virtual samples, make: illustrations.networks.mixup}
  table-3.1: {title: Mean accuracy and ECE of each loss, make: implicit.means, parts: [chapter3]}
  table-3.2: {title: The most accurate network of each loss, make: implicit.best, parts: [chapter3]}
  table-3.3: {title: ARC on a validation set, make: implicit.on_validation, parts: [arc_validation]}
  table-A.1: {title: Further mean scores of each loss, make: implicit.means, parts: [chapter3]}
  table-A.2:
    title: Further scores of the most accurate networks
    make: implicit.best
    parts: [chapter3]

Chapter 4, decoupled Bayesian networks:
  figure-4.2:
    title: Confidence on the toy problem
    make: figures.posthoc.toy
    parts: [toy]
  table-toy: {title: The toy problem, make: posthoc.toy, parts: [toy]}
  figure-4.3: {title: Priors over functions, make: illustrations.networks.priors}
  table-4.1:
    title: Point and Bayesian linear calibrators
    make: posthoc.linear
    parts: [linear]
  figure-draws:
    title: ECE against the number of draws K
    make: figures.posthoc.draws
    parts: [chapter4]
    where: {method: [mfvi, mfvilr], dataset: [cifar10, cifar100, svhn]}
  table-4.2:
    title: Accuracy and ECE under the Bayesian networks
    make: posthoc.bayesian
    parts: [chapter4]
    where: {method: [uncalibrated, mfvi, mfvilr]}
  table-4.3:
    title: MFVI and MFVILR on CIFAR-100
    make: posthoc.by_backbone
    parts: [chapter4]
    where: {method: [mfvi, mfvilr], dataset: [cifar100]}
  table-4.4:
    title: Parameters of the Bayesian networks
    make: posthoc.sizes
    parts: [chapter4]
    where: {method: [mfvi, mfvilr], dataset: [cifar10, cifar100, svhn, adience]}
  table-4.5:
    title: Against other calibrators
    make: posthoc.explicit
    parts: [chapter4]
    without: [uncalibrated, mfvi]
  figure-4.4:
    title: Robustness of the Bayesian network to its settings
    make: figures.posthoc.robustness
    parts: [robustness]
  table-4.6: {title: Against training-time methods, make: posthoc.implicit, parts: [implicit]}
  table-confidence:
    title: Confidence on right and wrong rows (section 4.3.6)
    make: confidence.tables
    parts: [chapter4]
    where: {method: [uncalibrated, ts, mfvilr]}
  table-zoo: {title: The zoo through every calibrator, make: zoo.tables, parts: [zoo]}

Chapter 5, Gaussian processes:
  figure-5.1: {title: Samples of Gaussian processes, make: illustrations.processes.samples}
  figure-5.3: {title: A flow's marginal and joint distributions, make: illustrations.processes.flow}
  figure-5.4: {title: An input-dependent flow, make: illustrations.processes.input_dependent_flow}
  figure-5.6:
    title: Point and Bayesian flows
    make: figures.gp_scores.flows
    parts: [regression]
    where: {method: [svgp, tgp, petgp, batgp], inducing: [100]}
  figure-5.7:
    title: Learned warping functions
    make: figures.gp_fits.warpings
    parts: [regression]
    where: {dataset: [power], method: [petgp, batgp], inducing: [100], split: [1]}
  figure-5.8: {title: Large regression sets, make: figures.gp_scores.large, parts: [large]}
  figure-5.9: {title: NLL by inducing count, make: figures.gp_scores.nll, parts: [regression]}
  figure-5.10: {title: RMSE by inducing count, make: figures.gp_scores.rmse, parts: [regression]}
  table-power:
    title: The author's example on power
    make: processes.power
    parts: [regression]
    where: {dataset: [power], method: [svgp, tgp, petgp, batgp], inducing: [5, 100], split: [1]}
  figure-5.11:
    title: Classification
    make: figures.gp_scores.classification
    parts: [classification]
  figure-5.12: {title: Clock times, make: figures.gp_scores.timings, parts: [timings]}
  figure-5.13:
    title: What the latent GP still does
    make: figures.gp_fits.latent
    parts: [regression]
    where: {dataset: [concrete, kin8nm, power], method: [batgp], inducing: [5], split: [1]}
  figure-5.14:
    title: Fits to air quality
    make: figures.gp_fits.air_quality
    parts: [air_quality]
    where: {inducing: [29], split: [1]}
  figure-5.15:
    title: RMSE on air quality and rainfall
    make: figures.gp_scores.applications
    parts: [air_quality, rainfall]
  figure-5.16:
    title: Rainfall maps
    make: figures.gp_fits.rainfall
    parts: [rainfall]
    where: {split: [1]}

# Of any study that has further test sets.
Shift:
  figure-shifts: {title: Scores against severity, make: shift_figure.against_severity, parts: [shifts]}
  table-shifts: {title: Methods by shift, make: shift_tables.by_shift, parts: [shifts]}

# Of any study that has several sets of logits.
Leaderboard:
  leaderboard: {title: The calibrators in order, make: tables.leaderboard, parts: [logits]}
  figure-ranks: {title: Critical differences, make: figures.ranks, parts: [logits]}
  table-logits: {title: Against the baselines, make: tables.against_baselines, parts: [logits]}
  figure-logits: {title: NLL against the baseline, make: figures.ratios, parts: [logits]}
  table-rows: {title: By the number of calibration rows, make: tables.by_rows, parts: [logits], draws: true}
  figure-rows: {title: Quality against calibration rows, make: figures.by_rows, parts: [logits], draws: true}
  figure-time: {title: Quality against time, make: figures.by_time, parts: [logits]}
  table-sets: {title: Every set and method, make: tables.by_set, parts: [logits]}
