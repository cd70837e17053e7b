import re

from ratebench.cli.interruptions import clear_up_after_dead_runs, prepare_for_interruption
from ratebench.cli.plan import Plan

plan = Plan(workflow, config)

ANY_STUDY = "|".join(map(re.escape, plan.studies))
STUDY_TABLES = [plan.tables / name for name in plan.studies]

if workflow.is_main_process:
    clear_up_after_dead_runs()


onstart:
    prepare_for_interruption(workflow)


onsuccess:
    print(f"The report is {plan.config.report}, and the tables are in {plan.tables}.")


def study_files(wildcards):
    """Their content is in the study's fingerprint, so their dates do not matter."""
    return ancient(plan.input_files(wildcards))
