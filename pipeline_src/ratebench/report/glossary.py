"""The report's terms. The page explains each on hover, and lists them all at its end."""

from typing import NamedTuple


class Term(NamedTuple):
    name: str
    pattern: str
    """A regular expression for the ways in which it is written."""
    meaning: str


TERMS = [
    Term("α", "α", "The regularization of RLS."),
    Term("ATC", "ATC", "Adapt-then-combine: diffusion that steps first and then averages."),
    Term("AUC", "AUC", "The chance that a positive row scores above a negative one."),
    Term(
        "Bias correction",
        "[Bb]ias correction",
        "Methods such as exact diffusion, which undo the pull of each node's own data.",
    ),
    Term("CHOCO", "CHOCO", "Diffusion in which nodes send compressed changes of their models."),
    Term("CTA", "CTA", "Combine-then-adapt: diffusion that averages first and then steps."),
    Term("δ", "δ", "The probability with which a bound may fail."),
    Term(
        "Diffusion",
        "[Dd]iffusion",
        "Each node learns from its own data, and averages its model with its neighbours'.",
    ),
    Term("Doubly stochastic", "doubly stochastic", "Of weights: all nodes have equal influence."),
    Term(
        "Finite-time theory",
        "finite-time theory",
        "The predicted risk at each iteration, on the given network.",
    ),
    Term("Fusion centre", "fusion centre", "One machine that receives every node's gradient."),
    Term("γ", "γ", "The kernel's parameter: the larger it is, the narrower the kernel."),
    Term("H, G", "H⁻¹G", "The risk's Hessian, and the covariance of the network's gradient."),
    Term("Hastings weights", "Hastings weights", "Weights that give noisy nodes less influence."),
    Term("Heterogeneity, ζ²", "heterogeneity|ζ²", "How much the nodes' data differ."),
    Term("i", r"(?<=[/(])i\b", "The iteration."),
    Term("λ", "λ", "The risk's least curvature at the optimum."),
    Term("Mean square deviation", "mean square deviation", "The squared distance to the optimum."),
    Term("μ", "μ", "The size of a gradient step."),
    Term("N", r"\bN\b", "The number of nodes."),
    Term("n", r"\bn\b", "The number of training rows."),
    Term("p, Lᵢ", "pᵀLᵢp", "Each node's influence, and what its noise costs at iteration i."),
    Term("ρ", "ρ", "The regularization of the loss."),
    Term(
        "Risk",
        r"\brisk\b",
        "A model's error: how far its expected loss lies above the least possible. "
        "It is also called excess risk.",
    ),
    Term("RLS", "RLS", "Regularized least squares with a kernel, or kernel ridge regression."),
    Term("RMSE", "RMSE", "The root mean square error."),
    Term("Round", r"\brounds?\b", "One communication, with the local steps that lead up to it."),
    Term("Seed", r"\bseeds?\b", "One repeat of a run, with random samples of its own."),
    Term(
        "Setting",
        r"\bsettings?\b",
        "One network, noise, kind of links and problem, in which strategies are compared.",
    ),
    Term("Slope", r"\bslopes?\b", "That of log risk against log iteration: −1 is the rate 1/i."),
    Term("Spectral gap", "spectral gap", "How fast averaging brings the nodes to agree."),
    Term("Stragglers", "stragglers", "Clients that finish only part of a round's work."),
    Term("SVM", "SVM", "The support vector machine."),
    Term("Theorem 1", "Theorem 1", "Towfic, Chen and Sayed's prediction for long runs."),
    Term("Training loss", "training loss", "The mean loss on the training rows, with any penalty."),
]
