# yaml-language-server: $schema=config.schema.json
# Both papers' experiments, sized for a first run on two cores. See docs/configuration.md.
seed: 0
output: results
report: reports/index.html
cluster: {kind: local}

diffusion:
  # Figures 1 and 2 of Towfic, Chen and Sayed. The truth, the graphs and the variances are ours.
  paper:
    problem: &paper_problem
      loss: logistic
      features: {kind: mixture, offset: 2}
      truth: [1.0, -0.5]
      regularization: 5
    step: {mu: 10}
    iterations: 100000
    seeds: 512
    strategies:
      alone: {kind: noncooperative}
      centralized: {kind: centralized}
      weighted centralized: {kind: centralized, weights: optimal}
      Metropolis: {kind: atc, weights: metropolis}
      Hastings: {kind: atc, weights: hastings}
    topologies:
      geometric: {kind: geometric, nodes: 8, radius: 0.6}
      # On a ring, the theory gives Hastings weights their final slope only after 400,000 steps.
      small world: {kind: small_world, nodes: 8}
    noise: &paper_noise
      two noisy: {variances: [100, 1, 2, 1.5, 1, 2.5, 1, 80]}

  network size:
    problem: *paper_problem
    step: {mu: 0.5}
    iterations: 3000
    seeds: 512
    strategies:
      alone: {kind: noncooperative}
      Metropolis: {kind: atc, weights: metropolis}
    topologies:
      2 nodes: {kind: exponential, nodes: 2}
      4 nodes: {kind: exponential, nodes: 4}
      8 nodes: {kind: exponential, nodes: 8}
      16 nodes: {kind: exponential, nodes: 16}
      32 nodes: {kind: exponential, nodes: 32}
    noise:
      flat: {variances: 1}

  # Every eigenvalue λ is one, so these steps give the three cases of equation (22).
  step regimes:
    claims: [rate, step_regimes, finite_time]
    problem: {loss: least_squares, dimension: 4, truth: [0.2, 0.1, -0.1, 0.2]}
    step: {mu: 1.5}
    iterations: 10000
    seeds: 256
    strategies:
      2λμ = 3: {kind: atc}
      2λμ = 1: {kind: atc, step: {mu: 0.5}}
      2λμ = 0.5: {kind: atc, step: {mu: 0.25}}
    topologies:
      ring: {kind: ring, nodes: 8}
    noise:
      flat: {variances: 1}

  step schedules:
    problem: {loss: least_squares, features: {kind: gaussian, variances: [0.5, 1, 2]}}
    step: {mu: 0.5, offset: 10, decay: 0.7}
    iterations: 30000
    seeds: 256
    strategies:
      constant: {kind: atc, step: {mu: 0.005, decay: 0}}
      decay 0.7: {kind: atc}
      averaged: {kind: atc, average_from: 300}
    topologies:
      ring: {kind: ring, nodes: 8}
    noise:
      flat: {variances: 1}

  # A short run, in which weights matter most. It is far from the limit.
  better weights:
    claims: [tuned_weights, adaptive_weights]
    problem: *paper_problem
    step: {mu: 10}
    iterations: 1000
    seeds: 512
    strategies:
      Metropolis: {kind: atc, weights: metropolis}
      Hastings: {kind: atc, weights: hastings}
      adaptive: {kind: atc, weights: adaptive}
      tuned: {kind: atc, weights: tuned}
    topologies:
      ring: {kind: ring, nodes: 8}
    noise: *paper_noise

  # It ranks methods before the limit is reached, so it tests no claim about the limit.
  sweep:
    claims: [atc_best, finite_time]
    problem: *paper_problem
    step: {mu: 1, offset: 10}
    iterations: 3000
    seeds: 128
    strategies:
      Metropolis: {kind: atc, weights: metropolis}
      Hastings: {kind: atc, weights: hastings}
      uniform: {kind: atc, weights: uniform}
      CTA: {kind: cta, weights: metropolis}
      consensus: {kind: consensus, weights: metropolis}
    topologies:
      ring: {kind: ring, nodes: 16}
      star: {kind: star, nodes: 16}
      grid: {kind: grid, nodes: 16}
      small world: {kind: small_world, nodes: 16}
      scale-free: {kind: scale_free, nodes: 16}
      karate club: {kind: karate_club}
    noise:
      flat: {variances: 1}
      uneven: {variances: 1, noisy: {fraction: 0.25, variance: 100}}

rls:
  # The slides' example. It has too few points to test the fit, which the next study does.
  sine, 32 points:
    claims: []
    data: {dataset: sine, rows: 32, standardize: false}
    kernel: {kind: rbf, gamma: [0.5, 2, 8]}
    alpha: [1e-6, 1e-3, 1]
  sine, 2048 points:
    data: {dataset: sine, rows: 2048, standardize: false}
    kernel: {kind: rbf, gamma: 8}
    alpha: 1e-3
  diabetes:
    data: {dataset: diabetes}
  RLS against the SVM:
    data: {dataset: breast_cancer}
    splits: 10
    models:
      SVM: {kind: svm}
      RLS: {kind: rls}

scaling:
  slides:
    sizes: [32, 64, 128, 256, 512, 1024, 2048, 5120]
    workers: [1, 2, 4, 8, 12]
    solvers: [cg, cholesky, nystrom, svm]
    speedup_size: {cg: 16000, cholesky: 5120, nystrom: 80000, svm: 50000}
    weak: false
    break_even: false

kernel_diffusion:
  diabetes on a ring:
    data: {dataset: diabetes}
    random_features: {count: 100}
    iterations: 2000
    splits: 5
    strategies:
      diffusion: {kind: atc}
      ten local steps: {kind: atc, local_steps: 10}
    topologies:
      ring: {kind: ring, nodes: 16}
