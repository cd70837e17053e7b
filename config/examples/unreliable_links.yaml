# Faults of the network as a sweep axis.
# From the checkout: ratebench run config/examples/unreliable_links.yaml
output: results/unreliable_links
report: reports/unreliable_links.html

diffusion:
  faults:
    problem: {loss: least_squares, dimension: 5}
    step: {mu: 2, offset: 20}
    iterations: 3000
    seeds: 64
    strategies:
      ATC: {kind: atc}
      tracking: {kind: gradient_tracking}
    topologies:
      small world: {kind: small_world, nodes: 16}
    noise:
      flat: {variances: 1}
    links:
      reliable: {}
      lossy: {loss: 0.5}
      sleepy: {sleep: 0.3}
      noisy: {noise: 1e-6}
      quantised: {quantization: 0.002}
