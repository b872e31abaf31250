rule score_study:
    """Scores from the stored predictions, and the readable view of each run."""
    input:
        steps_behind,
    output:
        touch(agenda.receipt("score_study/{key}")),
    log:
        agenda.log("score_study/{key}"),
    priority: 10_000
    localrule: True
    params:
        spec=agenda.spec("score_study/{key}"),
    conda:
        "../envs/cl-core.yaml"
    script:
        "../scripts/score_study.py"


rule tables:
    """A study's tables and figures, and its part of the report."""
    input:
        scores_behind,
    output:
        [agenda.table(file) for file in ("scores.csv", "runs.csv", "summary.csv", "summary.tex")],
        report(agenda.table("summary.md"), category="{key}"),
    log:
        agenda.log("tables/{key}"),
    priority: 10_000
    localrule: True
    params:
        spec=agenda.spec("score_study/{key}"),
    conda:
        "../envs/cl-core.yaml"
    script:
        "../scripts/tables.py"


rule track_study:
    """Sends a study's runs to Weights & Biases or MLflow. It warns where it cannot, and never fails."""
    input:
        agenda.table("summary.md"),
    output:
        touch(agenda.receipt("track_study/{key}")),
    log:
        agenda.log("track_study/{key}"),
    localrule: True
    params:
        spec=agenda.spec("score_study/{key}"),
    conda:
        "../envs/cl-core.yaml"
    script:
        "../scripts/track_study.py"


rule html_report:
    """One self-contained page for all studies."""
    input:
        [agenda.table("summary.md", study) for study in agenda.studies],
        agenda.changes_behind_page(),
    output:
        report(str(agenda.root / "report.html"), category="All studies"),
    log:
        agenda.log("html_report/report"),
    localrule: True
    params:
        studies=agenda.studies,
    conda:
        "../envs/cl-core.yaml"
    script:
        "../scripts/html_report.py"


# A study, table or figure is a target by its name, and costs only its study's runs.
for target, study in agenda.named_targets().items():

    rule:
        name:
            target
        input:
            agenda.table("summary.md", study),
            agenda.untracked(study),
        localrule: True
