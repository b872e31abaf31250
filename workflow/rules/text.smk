# One task of a text run. A method has only the steps, and the inputs, that it needs.
# The code of each rule is in src/cl_core/text/steps/, under its name.


# Pseudo-samples of the old tasks, from the previous model. The new task's data only sets their number.
use rule step as generate_replay with:
    input:
        model=parent("model"),
        prototypes=parent("prototypes"),
        data=parent("data"),
        backbone=parent("backbone"),
    output:
        touch(receipt("generate_replay")),


# The model after one more task.
use rule step as train_task with:
    input:
        model=parent("model"),
        replay=parent("replay"),
        data=parent("data"),
        backbone=parent("backbone"),
    output:
        touch(receipt("train_task")),


# The new task's prototype, and the old ones after their estimated shift.
use rule step as update_prototypes with:
    input:
        model=parent("model"),
        old_model=parent("old_model"),
        prototypes=parent("prototypes"),
        data=parent("data"),
        replay=parent("replay"),
        backbone=parent("backbone"),
    output:
        touch(receipt("update_prototypes")),


# The model's answers on every task so far.
use rule step as evaluate_text with:
    input:
        model=parent("model"),
        data=parent("data"),
        backbone=parent("backbone"),
    output:
        touch(receipt("evaluate_text")),


# A score on data that is never learned. Without a model it is the backbone's, which all methods share.
use rule step as probe_text with:
    input:
        model=parent("model"),
        data=parent("data"),
        backbone=parent("backbone"),
    output:
        touch(receipt("probe_text")),
