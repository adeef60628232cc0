# DES Y3 cosmic shear in flat LCDM, with the published analysis's fiducial cuts, TATT alignments and priors.
# The cosmological priors are cut to the Mira-Titan box.
# Fetch the data once with:  cobaya-install des_y3.yaml -p <packages folder>
theory:
  cobaya_emu.Emulator:

likelihood:
  cobaya_emu.CosmicShear:
    dataset: des_y3
    priors:   # leave these out for NLA
      A2_IA: {min: -5, max: 5}
      eta2_IA: {min: -5, max: 5}
      b_TA: {min: 0, max: 2}
  # DES's priors are flat in Omega_m, Omega_b and As. This is their Jacobian to the box's parameters, below
  des_jacobian:
    external: "lambda As, sigma8, H0: np.log(1e9 * As / sigma8 * (70 / H0) ** 4)"

params:
  num_massive_neutrinos: 3
  mnu:
    prior: {min: 0.06, max: 0.6}
    latex: \sum m_\nu
  ombh2:
    prior: {min: 0.0215, max: 0.0235}
    latex: \Omega_\mathrm{b} h^2
  ns:
    prior: {min: 0.87, max: 1.05}
    latex: n_\mathrm{s}
  omega_m:
    prior: {min: 0.12, max: 0.155}
    latex: \Omega_\mathrm{m} h^2
  H0:
    prior: {min: 55, max: 85}
    latex: H_0
  sigma8:
    prior: {min: 0.7, max: 0.9}
    latex: \sigma_8
  As: {latex: 'A_\mathrm{s}'}
  omegam: {latex: '\Omega_\mathrm{m}'}
  S8:
    derived: "lambda sigma8, omegam: sigma8 * (omegam / 0.3) ** 0.5"
    latex: S_8

sampler:
  cobaya_emu.MCMC:
    Rminus1_stop: 0.01

output: chains/des_y3
