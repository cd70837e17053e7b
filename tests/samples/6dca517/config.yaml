output: .
diffusion:
  chosen:
    problem: {loss: least_squares, heterogeneity: 1}
    step: {mu: [0.03, 0.1, 0.3], decay: 0}
    iterations: 40
    seeds: 8
    target_risk: 0.05
    strategies:
      ATC: {kind: atc}
      signs: {kind: choco, gamma: 0.5, compression: {kind: sign}}
    topologies:
      ring: {kind: ring, nodes: 4}
    noise:
      flat: {variances: 1}
