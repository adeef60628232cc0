format_version: 1
made_by: cobaya-emu 0.1.0
model: eft
bias_basis: EggScoSmi
counterterm_basis: Comet
relations: []
seed: null
cosmology:
  ombh2: 0.02237
  omch2: 0.12
  H0: 67.36
  ns: 0.9649
  logA: 3.044
  mnu: 0.06
derived:
  omegam: 0.3151934089038872
  sigma8: 0.8110375409148398
  S8: 0.8313212718286338
  As: 2.0989031673191437e-09
  rdrag: 147.10236548962632
nuisance:
  b1_lrg: 2.1
  b2_lrg: -0.3
  g2_lrg: -0.3
  g21_lrg: 0.1
  c0_lrg: 5.0
  c2_lrg: 15.0
  c4_lrg: -2.0
  cnlo_lrg: 50.0
  NP0_lrg: 0.1
  NP20_lrg: 0.0
  NP22_lrg: 0.0
