"""The benchmark of the search, with this checkout as its own peer."""

from ratebench.benchmark import checkouts, search
from ratebench.rls.estimators import KernelRLSCV


def test_the_search_is_compared_on_the_same_rows(monkeypatch, capsys, tmp_path):
    def here(fit, checkout=None):
        model = KernelRLSCV(**fit.settings).fit(fit.X, fit.y)
        return checkouts.Timed(6 if checkout else 2, model.predict(fit.at), vars(model))

    monkeypatch.setattr(checkouts.Fit, "timed", here)
    (table := tmp_path / "t.csv").write_text(
        "x,y\n" + "".join(f"{k**2},{k % 7}\n" for k in range(60))
    )
    search.main(["--scale", "0.01", "--repeats", "1", "--peer", ".", "--tables", f"{table},y"])
    printed = capsys.readouterr().out
    # The table has enough rows for the smallest size alone.
    assert printed.count("3.00 times its speed") == printed.count("the peer's: 1.0000") == 4
