"""Run tasks and store each result as it arrives."""

from collections.abc import Sequence

from ratebench.runtime.cells import Failure, Store, Task


def run_tasks(tasks: Sequence[Task], store: Store, description: str) -> None:
    """Run the tasks; raise after all have run if any cell failed."""
    failures = []
    for task in tasks:
        results = task.function(*task.arguments)
        failures += [result for result in results.values() if isinstance(result, Failure)]
        store.put({k: v for k, v in results.items() if not isinstance(v, Failure)})
    if failures:
        raise RuntimeError(f"{description}: {failures[0].cell} raised {failures[0].error}")
