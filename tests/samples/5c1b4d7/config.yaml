output: .
diffusion:
  paper:
    problem: {loss: logistic, truth: [1.0, -0.5], regularization: 5}
    step: {mu: 1, offset: 5}
    iterations: 30
    seeds: 16
    strategies:
      alone: {kind: noncooperative}
      centre: {kind: centralized}
      Hastings: {kind: atc, weights: hastings}
    topologies:
      ring: {kind: ring, nodes: 8}
    noise:
      two noisy: {variances: [100, 1, 2, 1.5, 1, 2.5, 1, 80]}
  uneven:
    problem: {loss: least_squares, heterogeneity: 1}
    step: {mu: 1, offset: 10}
    iterations: 30
    seeds: 16
    strategies:
      ATC: {kind: atc, step: {mu: [1, 2], offset: 10}}
      overshoots: {kind: atc, step: {mu: 60, offset: 10}}
      ADMM: {kind: admm, weights: metropolis, step: {mu: 0.5}}
      CHOCO: {kind: choco, gamma: 0.5, compression: {kind: top_k, k: 1}}
      own: {kind: custom, path: heavy_ball.py}
    topologies:
      ring: {kind: ring, nodes: 3}
rls:
  classes:
    data: {dataset: iris, rows: 30}
    splits: 2
    models:
      RLS: {kernel: {gamma: 0.1}, alpha: [0.1, 1]}
      SVM: {kind: svm, kernel: {gamma: 0.1}, C: [0.1, 1]}
  numbers:
    data: {path: diabetes.csv, target: target}
    kernel: {gamma: 0.05}
    alpha: [0.1, 1]
scaling:
  timings:
    sizes: [32, 64, 128, 200000]
    workers: [1, 2, 64]
    solvers: [cholesky]
    speedup_size: 2048
    repeats: 2
kernel_diffusion:
  features:
    data: {dataset: diabetes}
    random_features: {count: 20}
    iterations: 30
    splits: 2
    topologies:
      ring: {kind: ring, nodes: 3}
