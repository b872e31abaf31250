rule score_study:
    """Scores from the stored predictions, and the readable view of each run."""
    input:
        agenda.inputs("score_study"),
    output:
        touch(agenda.receipt("score_study")),
    log:
        agenda.log("score_study"),
    localrule: True
    params:
        spec=agenda.spec("score_study"),
    script:
        "../scripts/score_study.py"


rule tables:
    """A study's tables."""
    input:
        agenda.inputs("tables"),
    output:
        [agenda.table(file) for file in ("scores.csv", "runs.csv", "summary.csv", "summary.md", "summary.tex")],
    log:
        agenda.log("tables"),
    localrule: True
    params:
        spec=agenda.spec("score_study"),
    script:
        "../scripts/tables.py"
