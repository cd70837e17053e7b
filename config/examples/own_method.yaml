# Two methods of your own beside ATC, over three topologies.
# From the checkout: ratebench run config/examples/own_method.yaml
output: results/own_method
report: reports/own_method.html

diffusion:
  own methods:
    problem: {loss: logistic, truth: [1.0, -0.5], regularization: 1}
    step: {mu: 2, offset: 10}
    iterations: 1000
    seeds: 64
    strategies:
      ATC: {kind: atc} # the first is the baseline
      heavy ball: {kind: custom, path: config/examples/heavy_ball.py, options: {momentum: 0.8}}
      clipped: {kind: custom, path: config/examples/clipped.py}
    topologies:
      ring: {kind: ring, nodes: 16}
      torus: {kind: torus, nodes: 16}
      hypercube: {kind: hypercube, nodes: 16}
    noise:
      uneven: {variances: 1, noisy: {fraction: 0.25, variance: 50}}
