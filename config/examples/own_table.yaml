# A table of your own. sites.csv is made up; it has semicolons, decimal commas, text and gaps.
# From the checkout: ratebench run config/examples/own_table.yaml
output: results/own_table
report: reports/own_table.html

diffusion:
  one node per site:
    problem:
      loss: least_squares
      data: {path: config/examples/sites.csv, target: yield}
      partition: {kind: column, column: site}
      batch: 4
      regularization: 0.1
    step: {mu: 10, offset: 100}
    iterations: 3000
    seeds: 64
    strategies:
      alone: {kind: noncooperative}
      Metropolis: {kind: atc, weights: metropolis}
      uniform: {kind: atc, weights: uniform} # not doubly stochastic, so biased
    topologies:
      star: {kind: star, nodes: 4}

rls:
  pooled:
    data: {path: config/examples/sites.csv, target: yield}
