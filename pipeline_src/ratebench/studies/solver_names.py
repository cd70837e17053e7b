"""The solvers that are timed beside those of RLS, as cells and tables name them."""

PEER = "scikit-learn"
SVM = "svm"
