# The settings that the thesis chose for each data set (appendix B.2, and the author's code).
#
#   tgp, vwgp   that model's flow
#   networks    petgp's and batgp's
#   start       of svgp, tgp and vwgp alike
#   thesis      of the same three, under the thesis recipe alone
#   like        the data set whose settings a substitute takes
#   notes       shown beside the results

boston:
  tgp: {flow: [{name: tanh_steps, terms: 2}, affine], blocks: 10}
  networks: {blocks: 1, hidden: [25], activation: tanh, dropout: 0.5}
  notes:
    - >-
      These are the correct Boston data. The thesis's copy lost the tens digit in 191 cells, so its
      figures are not comparable with these.
concrete:
  tgp: {flow: [{name: inverse_box_cox_steps, terms: 2}, affine], blocks: 5}
  networks: {blocks: 1, hidden: [50], activation: relu, dropout: 0.25}
energy:
  tgp: {flow: [{name: tanh_steps, terms: 4}, affine], blocks: 15}
  networks: {blocks: 3, hidden: [50, 50], activation: relu, dropout: 0.5}
kin8nm:
  tgp: {flow: [inverse_box_cox, affine], blocks: 1}
  networks: {blocks: 3, hidden: [50, 50], activation: relu, dropout: 0.25}
naval:
  tgp: {flow: [sinh_arcsinh, affine, inverse_box_cox, affine], blocks: 1}
  networks: {blocks: 1, hidden: [25], activation: relu, dropout: 0.5}
  notes:
    - >-
      As in the thesis, the target is turbine decay, and compressor decay is one of 17 inputs. Other
      papers predict compressor decay from the 16 sensors alone, so their figures are not
      comparable with these.
power:
  tgp: {flow: [sinh_arcsinh, affine], blocks: 2}
  networks: {blocks: 3, hidden: [50, 50], activation: relu, dropout: 0.25}
protein:
  tgp: {flow: [{name: tanh_steps, terms: 2}, affine], blocks: 10}
  networks: {blocks: 1, hidden: [25], activation: relu, dropout: 0.25}
wine_red:
  tgp: {flow: [sinh_arcsinh, affine], blocks: 3}
  networks: {blocks: 3, hidden: [25], activation: tanh, dropout: 0.25}
wine_white:
  tgp: {flow: [sinh_arcsinh, affine, box_cox, affine], blocks: 10}
  networks: {blocks: 3, hidden: [50, 50], activation: tanh, dropout: 0.25}
year:
  tgp: {flow: [sinh_arcsinh, affine], blocks: 5}
  networks: {blocks: 1, hidden: [50, 50], activation: tanh, dropout: 0.25}
airline:
  tgp: {flow: [{name: tanh_steps, terms: 6}, affine], blocks: 5}
  networks: {blocks: 1, hidden: [50, 50], activation: tanh, dropout: 0.25}
  notes:
    - As in the thesis, aircraft whose build year is given as 0 are kept, with an age of 2008.

avila:
  tgp: {flow: [sinh_arcsinh, affine, arcsinh, affine], blocks: 1}
  networks: {blocks: 1, hidden: [25], activation: tanh, dropout: 0.75}
banknote:
  tgp: {flow: [box_cox, affine, arcsinh, affine], blocks: 5}
  networks: {blocks: 1, hidden: [50, 50], activation: tanh, dropout: 0.25}
heart:
  tgp: {flow: [sinh_arcsinh, affine, inverse_box_cox, affine], blocks: 1}
  networks: {blocks: 1, hidden: [25], activation: tanh, dropout: 0.5}
movement:
  tgp: {flow: [arcsinh, affine], blocks: 2}
  networks: {blocks: 1, hidden: [25, 25], activation: relu, dropout: 0.25}
  notes: &split_by_row
    - >-
      As in the thesis, each time step is a row and the splits are by row. One recording therefore
      feeds both training and test, and the scores flatter what a new recording would get.
activity:
  tgp: {flow: [box_cox, affine, arcsinh, affine], blocks: 1}
  networks: {blocks: 1, hidden: [25], activation: tanh, dropout: 0.75}
  notes: *split_by_row

air_quality: &application
  start: {length_scale: 0.1, noise: 1.0}
  tgp: {flow: [sinh_arcsinh, affine, softplus], flow_start: data}
  vwgp: {warp: [sinh_arcsinh, affine, softplus], flow_start: data}
  thesis: {epochs: 10000, standardise_target: false}  # on raw targets a tuned fit stalls
rainfall:
  <<: *application
  thesis: {epochs: 20000, standardise_target: false}

marylebone:
  like: air_quality
  notes:
    - >-
      A substitute for the thesis's air quality data, from another site and year (Marylebone Road).
      The thesis's figures are not comparable with these.
airline_nyc2013:
  like: airline
  notes:
    - >-
      A substitute for the thesis's airline data: the flights that left New York in 2013. The
      thesis's figures are not comparable with these.
year_subset:
  like: year
  notes:
    - >-
      A substitute for the thesis's year data: 6 724 songs and 12 of the 90 inputs. The thesis's
      figures are not comparable with these.
