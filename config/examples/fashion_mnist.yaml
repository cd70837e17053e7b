# Four federated methods on Zalando's Fashion-MNIST, with 100 clients that hold two classes each.
# Link the folder of its four files into the checkout. With Debian's package dataset-fashion-mnist:
#   ln -s /usr/share/datasets/fashion-mnist .
# From the checkout: ratebench run config/examples/fashion_mnist.yaml
output: results/fashion_mnist
report: reports/fashion_mnist.html

diffusion:
  Fashion-MNIST:
    problem:
      loss: softmax
      regularization: 1.0e-4
      data:
        path: fashion-mnist/train-images-idx3-ubyte.gz
        labels: fashion-mnist/train-labels-idx1-ubyte.gz
        standardize: max # pixels from 0 to 1
      test_file:
        path: fashion-mnist/t10k-images-idx3-ubyte.gz
        labels: fashion-mnist/t10k-labels-idx1-ubyte.gz
      partition: {kind: shards, per_node: 2}
      batch: 32
    step: {mu: [0.01, 0.03, 0.1, 0.3, 1, 3], decay: 0} # each gets its quickest to the target
    rounds: 200
    seeds: 5
    target_score: 0.75
    strategies:
      FedAvg: {kind: fedavg, clients: 10, local_epochs: 2}
      FedProx: {kind: fedprox, clients: 10, local_epochs: 2, proximal: 0.1}
      SCAFFOLD: {kind: scaffold, clients: 10, local_epochs: 2}
      FedAdam: {kind: fedavg, clients: 10, local_epochs: 2, server: {kind: adam, step: 0.01}}
    topologies:
      100 clients: {kind: star, nodes: 100}
