# The usual benchmark table, of data sets by models, from data that scikit-learn ships.
# From the checkout: ratebench run config/examples/benchmark_table.yaml
output: results/benchmark_table
report: reports/benchmark_table.html

rls:
  breast cancer: &classify
    data: {dataset: breast_cancer}
    splits: 20
    test_fraction: 0.1
    models:
      Gaussian RLS: {kernel: {kind: rbf}}
      linear RLS: {kernel: {kind: linear}}
      Gaussian SVM: {kind: svm, kernel: {kind: rbf}}
  wine: {<<: *classify, data: {dataset: wine}}
  iris: {<<: *classify, data: {dataset: iris}}
  diabetes:
    data: {dataset: diabetes}
    splits: 20
    test_fraction: 0.1
    models:
      Gaussian RLS: {kernel: {kind: rbf}}
      linear RLS: {kernel: {kind: linear}}
      learned scales: {length_scale: learn}
