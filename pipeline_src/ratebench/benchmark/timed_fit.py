"""A script that times one fit. Any release can run it, as it uses only ratebench's public names."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np

import ratebench


def main(job: Path, result: Path) -> None:
    name, settings, X, y, at, warm_up_rows = pickle.loads(job.read_bytes())
    estimator = getattr(ratebench, name)
    estimator(**settings).fit(X[:warm_up_rows], y[:warm_up_rows])
    start = time.process_time()
    model = estimator(**settings).fit(X, y)
    seconds = time.process_time() - start
    fitted = {key: value for key, value in vars(model).items() if key.endswith("_")}
    scalars = {key: np.array(value).item() for key, value in fitted.items() if np.isscalar(value)}
    result.write_bytes(pickle.dumps((seconds, model.predict(at).tolist(), scalars)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
