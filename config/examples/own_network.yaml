# Networks from files, and the choice of weights for them.
# From the checkout: ratebench run config/examples/own_network.yaml
output: results/own_network
report: reports/own_network.html

diffusion:
  plant:
    problem: &problem {loss: logistic, truth: [1.0, -0.5], regularization: 5}
    step: {mu: 10}
    iterations: 2000
    seeds: 128
    strategies:
      today: {kind: atc, weights: {path: config/examples/plant_weights.csv}}
      Hastings: {kind: atc, weights: hastings}
      adaptive: {kind: atc, weights: adaptive}
      tuned: {kind: atc, weights: tuned}
    topologies:
      plant: {kind: file, path: config/examples/plant_links.txt}
    noise:
      loud press: {variances: 1, noisy: {nodes: [press], variance: 100}}

  sensors:
    problem: *problem
    step: {mu: 10}
    iterations: 2000
    seeds: 64
    strategies:
      Metropolis: {kind: atc}
    topologies:
      short range: {kind: file, path: config/examples/sensors.csv, radius: 30}
      long range: {kind: file, path: config/examples/sensors.csv, radius: 60}
      random regular: {kind: random_regular, nodes: 8, degree: 3}
