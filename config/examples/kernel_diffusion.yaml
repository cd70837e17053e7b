# What does it cost not to move the data? Eight hospitals hold uneven shares of two diagnoses.
kernel_diffusion:
  hospitals:
    data: {dataset: breast_cancer}
    partition: {kind: dirichlet, concentration: 0.5}
    random_features: {count: 100}
    iterations: 1000
    strategies:
      diffusion: {kind: atc}
      ten local steps: {kind: atc, local_steps: 10}
    topologies:
      ring: {kind: ring, nodes: 8}
