"""Seconds, held against clocks that are written out node by node."""

import networkx as nx
import numpy as np
import pytest
import ratebench
from ratebench.errors import InputError

GRADIENT, LATENCY, BANDWIDTH, DIMENSION = 0.01, 0.005, 1e4, 3
TIMING = {"gradient": GRADIENT, "latency": LATENCY, "bandwidth": BANDWIDTH}
VECTOR = 32 * DIMENSION
TRIP = LATENCY + VECTOR / BANDWIDTH
ATC = {"kind": "atc"}
LINKS = [
    ("a", "b", 20, 1),
    ("b", "c", 1, 50),
    ("c", "d", 7.5, 4),
    ("b", "d", 3, 9),
    ("d", "e", 40, 2),
]
"""Each link's ends, milliseconds and kilobits in a second."""
FROM_THE_FILE = {
    "gradient": GRADIENT,
    "latency": {"attribute": "ms", "scale": 1e-3},
    "bandwidth": {"attribute": "kbit", "scale": 1e3},
}


def study(strategy=ATC, timing=TIMING, topology=None, **changes):
    return {
        "problem": {"loss": "least_squares", "dimension": DIMENSION},
        "step": {"mu": 0.01, "decay": 0},
        "iterations": 40,
        "seeds": 2,
        "timing": timing,
        "strategies": {"s": strategy},
        "topologies": {"t": topology or {"kind": "ring", "nodes": 6}},
        "noise": {"n": {"variances": 1}},
    } | changes


def last(*arguments, **changes):
    return ratebench.simulate(study(*arguments, **changes)).iloc[-1]


def plain_seconds(gradients, links, iterations, every=1):
    """`links(i)` gives the seconds of a message from one node to another at iteration i."""
    clocks, seconds = dict.fromkeys(gradients, 0.0), []
    for i in range(1, iterations + 1):
        clocks = {k: clock + gradients[k] for k, clock in clocks.items()}
        if i % every == 0:
            arrivals = [(k, clocks[sender] + took) for (sender, k), took in links(i).items()]
            for k, arrival in arrivals:
                clocks[k] = max(clocks[k], arrival)
        seconds.append(max(clocks.values()))
    return np.array(seconds)


def on_the_links(links=LINKS):
    one_way = {(a, b): ms / 1e3 + VECTOR / (1e3 * kbit) for a, b, ms, kbit in links}
    return lambda _: {(b, a): took for (a, b), took in one_way.items()} | one_way


@pytest.mark.parametrize(
    ("strategy", "each"),
    [
        (ATC, GRADIENT + TRIP),
        (ATC | {"local_steps": 4}, GRADIENT + TRIP / 4),
        ({"kind": "noncooperative"}, GRADIENT),
        ({"kind": "gradient_tracking"}, GRADIENT + 2 * TRIP),
        ({"kind": "push_sum"}, GRADIENT + TRIP + 32 / BANDWIDTH),
        (
            {"kind": "choco", "gamma": 1, "compression": {"kind": "sign"}},
            GRADIENT + LATENCY + 35 / BANDWIDTH,
        ),
        ({"kind": "centralized"}, GRADIENT + 2 * TRIP),
        ({"kind": "fedavg", "local_steps": 5, "clients": 2}, GRADIENT + 2 * TRIP / 5),
        ({"kind": "scaffold", "local_steps": 5}, GRADIENT + 2 * (TRIP + VECTOR / BANDWIDTH) / 5),
    ],
)
def test_an_iteration_on_even_nodes(strategy, each):
    assert last(strategy).seconds == pytest.approx(40 * each, rel=1e-9)


def test_timing_changes_no_estimate_and_is_empty_without_one():
    timed, untimed = (ratebench.simulate(study(timing=each)) for each in (TIMING, None))
    assert timed.drop(columns="seconds").equals(untimed.drop(columns="seconds"))
    assert untimed.seconds.isna().all()


@pytest.mark.parametrize("every", [1, 3])
def test_uneven_nodes_and_links(every):
    timing = {
        "gradient": {"nodes": {"c": 0.002}, "default": GRADIENT},
        "latency": {"links": [[a, b, ms / 1e3] for a, b, ms, _ in LINKS]},
        "bandwidth": {"links": [[b, a, kbit * 1e3] for a, b, _, kbit in LINKS]},
        "slow": {"nodes": ["e"], "factor": 9},
    }
    topology = {"kind": "sequence", "graphs": [[link[:2] for link in LINKS]]}
    curves = ratebench.simulate(
        study(ATC | {"local_steps": every}, timing, topology, iterations=5000)
    )
    gradients = dict.fromkeys("abd", GRADIENT) | {"c": 0.002, "e": 9 * GRADIENT}
    plain = plain_seconds(gradients, on_the_links(), 5000, every)
    np.testing.assert_allclose(curves.seconds, plain[curves.iteration - 1], rtol=1e-9)


def test_a_changing_graph_of_one_way_links_with_a_value_for_each_node():
    gradients, latencies = [0.01, 0.3, 0.02, 0.05], [0.1, 0, 0.4, 0.02]
    timing, topology = (
        {"gradient": gradients, "latency": latencies},
        {"kind": "one_peer_exponential", "nodes": 4},
    )

    def links(i):
        ends = [(k, (k + 2 ** ((i - 1) % 2)) % 4) for k in range(4)]
        return {(a, b): max(latencies[a], latencies[b]) for a, b in ends}

    curves = ratebench.simulate(study(ATC, timing, topology))
    plain = plain_seconds(dict(enumerate(gradients)), links, 40)
    np.testing.assert_allclose(curves.seconds, plain[curves.iteration - 1])


@pytest.mark.parametrize("case", ["sleep", "matching"])
def test_random_clocks_are_averaged_over_the_seeds(case):
    random, gradients = np.random.default_rng(0), np.array([0.1, 0.01, 0.01, 0.01, 0.01])

    def one_seed():
        clocks = np.zeros(5)
        for _ in range(40):
            awake = random.random(5) >= 0.4 * (case == "sleep")
            links = (
                random.permutation(5)[:4].reshape(2, 2)
                if case == "matching"
                else nx.cycle_graph(5).edges
            )
            clocks = clocks + awake * gradients
            sent = clocks + 0.2
            for a, b in (link for link in links if awake[list(link)].all()):
                clocks[a], clocks[b] = max(clocks[a], sent[b]), max(clocks[b], sent[a])
        return clocks.max()

    topology = {"kind": "random_matching" if case == "matching" else "ring", "nodes": 5}
    links = {"l": {"sleep": 0.4 * (case == "sleep")}}
    found = last(
        ATC, {"gradient": list(gradients), "latency": 0.2}, topology, links=links, seeds=400
    )
    assert found.seconds == pytest.approx(np.mean([one_seed() for _ in range(300)]), rel=0.02)


def test_a_server_waits_for_the_slowest_client_that_it_draws():
    timing = TIMING | {"slow": {"count": 1, "factor": 10}}
    fedavg = {"kind": "fedavg", "local_steps": 7, "clients": 2}
    found = last(fedavg, timing, iterations=7000, seeds=16)
    slowest = GRADIENT * (1 + 9 * 2 / 6)
    assert found.seconds == pytest.approx(1000 * (2 * TRIP + 7 * slowest), rel=0.02)
    within = last(fedavg | {"clients": 6}, timing, iterations=10)
    assert within.seconds == pytest.approx(3 * TRIP + 10 * 10 * GRADIENT)


def test_a_server_does_not_wait_for_stragglers():
    late = {"local_steps": 10, "stragglers": 1.0, "kind": "fedprox", "proximal": 0, "clients": 1}
    found = last(late, {"gradient": 1}, iterations=3000)
    assert found.seconds == pytest.approx(300 * 5, rel=0.08)


def test_a_server_does_not_wait_for_a_client_that_is_absent():
    timing = {"latency": {"nodes": {"3": 5}, "default": 0}}
    found = last({"kind": "fedavg"}, timing, links={"l": {"sleep": 0.5}}, iterations=2000)
    assert found.seconds == pytest.approx(2000 * (10 / 2 + 5 / 2**6), rel=0.05)


def test_a_hub_is_the_server_and_its_links_are_those_of_the_clients():
    timing = {"latency": {"links": [[0, 2, 3]], "default": 0.1}}
    assert last({"kind": "fedavg"}, timing, {"kind": "star", "nodes": 4}).seconds == 40 * 6


def test_a_coin_decides_when_proxskip_waits():
    found = last({"kind": "proxskip", "probability": 0.2}, seeds=5)
    assert found.seconds == pytest.approx(40 * GRADIENT + found.rounds * 2 * TRIP)


@pytest.mark.parametrize("batch", [1, 2000], ids=["lanes", "wide"])
def test_a_numpy_step_pays_for_what_each_seed_sends(batch, tmp_path):
    (path := tmp_path / "triggered.py").write_text(
        "def numpy_step(net, w):\n"
        "    w = w - net.mu * net.gradient(w)\n"
        "    return net.combine(w, when=w[0, 0] > w[1, 0])\n"
    )
    problem = {"loss": "least_squares", "dimension": DIMENSION, "batch": batch}
    changes = {"problem": problem, "seeds": 20 if batch == 1 else 3}
    found = last(own := {"kind": "custom", "path": path}, **changes)
    assert 4 < found.rounds < 30
    assert found.seconds == pytest.approx(40 * GRADIENT + found.rounds * TRIP)
    assert 3 < last(own, budget={"rounds": 4}, **changes).rounds <= 4


def written(kind, links=LINKS):
    graph = nx.MultiGraph()
    graph.add_edges_from((a, b, {"ms": float(ms), "kbit": kbit}) for a, b, ms, kbit in links)
    if kind in ("graphml", "gml"):
        return "\n".join(getattr(nx, f"generate_{kind}")(graph))
    text = "\n".join(
        ",".join(map(str, row)) for row in [("source", "target", "ms", "kbit"), *links]
    )
    return text.replace(",", ";").replace(".", ",") if kind == "txt" else text


def from_file(tmp_path, kind, text, timing=FROM_THE_FILE, strategy=ATC):
    (path := tmp_path / f"links.{kind}").write_text(text)
    return ratebench.run_study(study(strategy, timing, {"kind": "file", "path": path}))


@pytest.mark.parametrize("kind", ["csv", "txt", "graphml", "gml"])
def test_values_come_from_the_networks_file_and_parallel_links_give_the_faster(kind, tmp_path):
    tables = from_file(
        tmp_path, kind, written(kind, [("a", "b", 900, 0.5), *LINKS, ("a", "b", 99, 1)])
    )
    plain = plain_seconds(dict.fromkeys("abcde", GRADIENT), on_the_links(), 40)
    assert tables["summary"].seconds[0] == pytest.approx(plain[-1])
    assert "not used" not in tables["notes"].note.str.cat()


def test_nodes_have_attributes_and_graphml_has_defaults(tmp_path):
    graph = nx.path_graph(3)
    graph.nodes[1]["cost"], graph.graph["node_default"] = 2.0, {"cost": 3.0}
    text = "\n".join(nx.generate_graphml(graph))
    tables = from_file(tmp_path, "graphml", text, {"gradient": {"attribute": "cost"}})
    assert tables["summary"].seconds[0] == 40 * 3


@pytest.mark.parametrize(
    ("cell", "timing", "message"),
    [
        ("", {}, "timing.latency: the link from '.' to '.' of topology 't' has no value"),
        ("20 ms", {}, "the link from 'a' to 'b' has '20 ms' as its ms"),
        ("-2", {}, "has '-2' as its ms"),
        (
            20,
            {"latency": {"attribute": "msec", "default": 1}},
            "latency.attribute: .*did you mean 'ms'",
        ),
        (20, {"gradient": {"attribute": "ms"}}, "its nodes have no attributes"),
        (20, {"gradient": [1, 2]}, "timing.gradient: has 2 values but topology 't' has 5"),
        (20, {"latency": {"links": [["a", "c", 1]]}}, "has no link from 'a' to 'c'"),
        (20, {"bandwidth": {"default": 0}}, "timing.bandwidth: is zero"),
        (20, {"slow": {"nodes": ["z"], "factor": 2}}, "timing.slow.nodes: .* no node 'z'"),
    ],
)
def test_a_value_that_is_missing_or_wrong_is_named(cell, timing, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_file(
            tmp_path, "csv", written("csv").replace("b,20", f"b,{cell}"), FROM_THE_FILE | timing
        )


def test_a_server_takes_the_default_link_and_needs_one(tmp_path):
    arguments, centre = (tmp_path, "csv", written("csv")), {"kind": "centralized"}
    with pytest.raises(InputError, match="sends to a server"):
        from_file(*arguments, strategy=centre)
    timing = {"latency": {"attribute": "ms", "default": 0.5}}
    assert from_file(*arguments, timing, centre)["summary"].seconds[0] == 40
