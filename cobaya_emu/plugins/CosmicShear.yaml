# Tomographic cosmic shear, xi+ and xi-, with NLA or TATT alignments. Baryons belong to the theory.

# A shipped name (kids1000, des_y3, des_y1), or the path of your own description
dataset:
# The folder of its files, if not the usual one
path:
# The cuts, in the data set's units. Empty means the data set's own. A cut is one value, one per pair of
# bins as in {1-2: 4.5}, or either of those under the keys xip and xim
theta_min:
theta_max:
# Average the model over each angular bin whose edges are known; false takes it at the bin's angle
bin_average: true
# Go from C_ell to xi by the flat-sky Hankel transform, as pyccl does, and not on the sphere
flat_sky: false
# P(k, z) is taken from the theory up to this k, in 1/Mpc, and is a power law beyond
k_max: 30

# Other priors than the data set's, for A_IA, eta_IA, offset (added to xi+), dz and m (all bins), or dz1, m1, ...
# A number fixes it, {min: 0, max: 1} is uniform, {dist: norm, loc: 0, scale: 1} is Gaussian.
# dz and m also take a list with one prior per bin, and dz a correlated {mean: [...], covariance: [[...]]}.
# A2_IA, eta2_IA and b_TA are 0 by default. Any other prior on A2_IA or b_TA makes the alignments TATT
priors: {}
# Which of m and offset are handled analytically: false, a list, or true (those with a Gaussian prior,
# which for m must be no wider than 0.03)
marginalise: true
# How: marginalise, or profile (their best values, for --minimize)
linear_method: marginalise
# For a covariance from mocks: hartlap, sellentin_heavens or none
correction: hartlap

# Ends the names of this likelihood's parameters; by default the name of its data set
label:
speed: 20000
# Points out of range are rejected in any case, so any other error is a fault
stop_at_error: true
type: LSS
