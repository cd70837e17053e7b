"""ratebench as a module of a user's workflow."""

import re

import pytest

OWN_RULES = """
rule everything:
    input: "mine.txt"

rule mine:
    output: "mine.txt"
    shell: "touch {output}"
"""
MODULE = """
configfile: "config.yaml"

module ratebench:
    snakefile: {snakefile!r}
    config: config["ratebench"]
    prefix: "inner"

use rule * from ratebench as ratebench_*
"""


@pytest.mark.parametrize(
    ("own_rules", "planned"), [(OWN_RULES, "mine.txt"), ("", "inner/reports/index.html")]
)
def test_the_first_rule_of_the_outer_workflow_stays_its_default(project, own_rules, planned):
    (project.path / "rows.csv").write_text("x,y\n" + "".join(f"{n},{n}.5\n" for n in range(30)))
    project.configure({"ratebench": {"rls": {"own": {"data": {"path": "rows.csv"}}}}})
    module = MODULE.format(snakefile=str(project.repository / "workflow/Snakefile"))
    (project.path / "Snakefile").write_text(own_rules + module)
    outputs = re.findall("output: (.*)", project.run(["snakemake", "--dry-run"]))
    assert outputs[-1] == planned
