# What should a network from a file run, within a budget of bits and of time?
# From the checkout: ratebench run config/examples/what_to_deploy.yaml
output: results/what_to_deploy
report: reports/what_to_deploy.html

diffusion:
  plant:
    problem: {loss: least_squares, dimension: 12, heterogeneity: 1}
    iterations: 3000 # the most gradient steps
    budget: {bits: 2.0e6, seconds: 120}
    timing:
      gradient: 0.005
      latency: {attribute: latency_ms, scale: 0.001}
      bandwidth: {attribute: kbit_per_s, scale: 1000}
      slow: {nodes: [well, tank], factor: 4}
    strategies: auto
    topologies:
      plant: {kind: file, path: config/examples/plant_network.csv}
    noise:
      flat: {variances: 1}
    claims: []
