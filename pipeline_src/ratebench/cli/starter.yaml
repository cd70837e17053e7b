# `ratebench check` validates this file and estimates its cost.
# `ratebench run` runs it. A second run computes only what you have added or changed.

seed: 0
output: results              # stored cells, logs and tables
report: reports/index.html
cluster: {kind: local}       # or existing, slurm, pbs, sge, lsf

# Learning over a network. Every label, such as `first` or `ring`, is yours to choose.
# The cells are all combinations of strategy, topology, noise and seed.
diffusion:
  first:
    problem:
      loss: logistic         # or least_squares
      dimension: 2
      features: {kind: mixture, offset: 2}
      truth: [1.0, -0.5]
      regularization: 5
    step: {mu: 10}           # mu / i at iteration i
    iterations: 10000
    seeds: 64
    strategies:
      alone: {kind: noncooperative}
      fusion: {kind: centralized}
      metropolis: {kind: atc, weights: metropolis}
      hastings: {kind: atc, weights: hastings}
      # tuned: {kind: atc, weights: tuned}        # the best weights for this many iterations
      # mine: {kind: custom, path: my_method.py}  # a file that defines linear_step or numpy_step
    topologies:
      ring: {kind: ring, nodes: 8}
      # mine: {kind: file, path: network.graphml}
    noise:
      uneven: {variances: 1, noisy: {fraction: 0.25, variance: 100}}  # or count, or nodes: [a, b]

# Kernel regularized least squares on a table.
rls:
  diabetes:
    data: {dataset: diabetes}    # or {path: table.csv, target: price}
    kernel: {kind: rbf}
    alpha: [0.01, 0.1, 1, 10]    # chosen on the training rows
    test_fraction: 0.2
