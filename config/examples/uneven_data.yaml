# With full gradients and a constant step on uneven data, ATC stalls and others do not.
# From the checkout: ratebench run config/examples/uneven_data.yaml
output: results/uneven_data
report: reports/uneven_data.html

diffusion:
  label skew:
    problem:
      loss: logistic
      data: {dataset: breast_cancer}
      partition: {kind: dirichlet, concentration: 0.3}
      batch: full
      regularization: 0.1
    step: {mu: 0.05, decay: 0}
    iterations: 3000
    seeds: 16 # one block; nothing is random, so all agree
    strategies:
      ATC: {kind: atc}
      exact diffusion: {kind: exact_diffusion}
      EXTRA: {kind: extra}
      tracking: {kind: gradient_tracking}
    topologies:
      ring: {kind: ring, nodes: 8}
