seed: 7
output: .
diffusion:
  logistic:
    problem: {truth: [1, -0.5], regularization: 2}
    step: {mu: 1, offset: 5}
    iterations: 200
    seeds: 20
    strategies:
      alone: {kind: noncooperative}
      centre: {kind: centralized}
      hastings: {kind: atc, weights: hastings}
      adaptive: {kind: atc, weights: adaptive}
      rare: {kind: cta, local_steps: 4}
      tracking: {kind: gradient_tracking}
    topologies:
      random: {kind: erdos_renyi, nodes: 6, probability: 0.6}
    noise:
      uneven: {variances: 1, noisy: {fraction: 0.34, variance: 20}}
  squares:
    problem: {loss: least_squares, dimension: 3}
    step: {mu: 0.05, decay: 0}
    iterations: 200
    seeds: 10
    strategies:
      atc: {kind: atc}
      consensus: {kind: consensus, average_from: 100}
    topologies:
      ring: {kind: ring, nodes: 5}
    noise:
      flat: {variances: 1}
    links:
      reliable: {}
      lossy: {loss: 0.2, sleep: 0.1, noise: 0.001, quantization: 0.01}
  table:
    problem:
      data: {dataset: breast_cancer}
      regularization: 0.5
      batch: 4
      partition: {kind: dirichlet, concentration: 0.5}
    step: {mu: 0.02, decay: 0}
    iterations: 100
    seeds: 8
    strategies:
      extra: {kind: extra}
      push: {kind: push_sum}
    topologies:
      star: {kind: star, nodes: 4}
rls:
  diabetes:
    data: {dataset: diabetes}
  sine:
    data: {dataset: sine, rows: 64, standardize: false}
    kernel: {kind: rbf, gamma: 8}
    alpha: 1.0e-3
scaling:
  timings:
    sizes: [32, 64, 128, 200000]
    workers: [1, 2, 64]
    solvers: [cholesky]
    speedup_size: 256
    repeats: 2
kernel_diffusion:
  features:
    data: {dataset: diabetes, rows: 150}
    random_features: {count: 20}
    iterations: 100
    seeds: 2
    topologies:
      ring: {kind: ring, nodes: 5}
