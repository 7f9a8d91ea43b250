description: >-
  Every calibrator on 30 public sets of classifiers' outputs, with all the calibration rows and
  with random draws of a few.

logits:
  public: [all]
  calibrators: [all]
  draws: {rows: [100, 300, 1000], repeats: 3}

resources:
  calibrate: {minutes: 4}
  score: {minutes: 60}
