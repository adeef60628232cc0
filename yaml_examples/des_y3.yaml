# DES Y3 cosmic shear with the fiducial cuts, in flat LCDM, with priors inside the Mira-Titan box.
# Fetch the data once with:  cobaya-install des_y3.yaml -p <packages folder>
theory:
  cobaya_emu.Emulator:

likelihood:
  cobaya_emu.CosmicShear:
    dataset: des_y3
    priors:   # TATT alignments, as in the published analysis. Leave these out for NLA
      A2_IA: {min: -5, max: 5}
      eta2_IA: {min: -5, max: 5}
      b_TA: {min: 0, max: 2}

params:
  mnu: 0.06
  ombh2:
    prior: {min: 0.0215, max: 0.0235}
    latex: \Omega_\mathrm{b} h^2
  ns:
    prior: {min: 0.87, max: 1.05}
    latex: n_\mathrm{s}
  omch2:
    prior: {min: 0.098, max: 0.13}
    latex: \Omega_\mathrm{c} h^2
  H0:
    prior: {min: 55, max: 85}
    latex: H_0
  sigma8:
    prior: {min: 0.7, max: 0.9}
    latex: \sigma_8
  omegam: {latex: '\Omega_\mathrm{m}'}
  S8:
    derived: "lambda sigma8, omegam: sigma8 * (omegam / 0.3) ** 0.5"
    latex: S_8

sampler:
  cobaya_emu.MCMC:
    Rminus1_stop: 0.01

output: chains/des_y3
