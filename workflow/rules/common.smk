import re
from pathlib import Path

ANY_STUDY = "|".join(map(re.escape, plan.studies))
STUDY_TABLES = [plan.tables / name for name in plan.studies]


def study_files(wildcards):
    """Their content is in the study's fingerprint, so their dates do not matter."""
    return ancient(plan.study_files(wildcards))


# Each result holds the fingerprint of what made it. The stamp is newer than any result, and counts
# as an input's date only where that fingerprint is not today's. So no rerun depends on .snakemake/.


def stamp_unless(is_current):
    return ancient(plan.stamp) if is_current else plan.stamp


def study_stamp(wildcards):
    return stamp_unless(plan.holds_study(tables_folder(), wildcards))


def claims_stamp(wildcards):
    return stamp_unless(plan.holds_claims(tables_folder()))


def report_stamp(wildcards):
    return stamp_unless(plan.is_report(Path(rules.render_report.output.page)))


def tables_folder():
    """Where the tables are, under any `prefix` of a module."""
    return Path(rules.judge_claims.output.claims).parent
