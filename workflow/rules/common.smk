from cl_core.launch.agenda import WORK_VARIABLE
from cl_core.launch.opening import open_agenda

# cl_core reads the YAML itself, to keep labels such as 007 as text and to give line numbers.
agenda = open_agenda(workflow)
# A rule's input is the receipt of its parent in that role, while that parent is still to be made.
parent, receipt = agenda.parent, agenda.receipt_of_kind


def steps_behind(wildcards):
    return agenda.steps_behind(wildcards.key)


def scores_behind(wildcards):
    return agenda.scores_behind(wildcards.key)


envvars:
    WORK_VARIABLE,


wildcard_constraints:
    key="[^/]+",
