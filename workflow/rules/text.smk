rule generate_replay:
    """Pseudo-samples of the old tasks, from the previous model."""
    input:
        agenda.inputs("generate_replay"),
    output:
        touch(agenda.receipt("generate_replay")),
    log:
        agenda.log("generate_replay"),
    priority: agenda.priority("generate_replay")
    threads: agenda.resource("generate_replay", "threads")
    resources:
        gpu=agenda.resource("generate_replay", "gpu"),
        mem_mb=agenda.resource("generate_replay", "mem_mb"),
        runtime=agenda.resource("generate_replay", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("generate_replay")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule train_task:
    """The model after one more task."""
    input:
        agenda.inputs("train_task"),
    output:
        touch(agenda.receipt("train_task")),
    log:
        agenda.log("train_task"),
    priority: agenda.priority("train_task")
    threads: agenda.resource("train_task", "threads")
    resources:
        gpu=agenda.resource("train_task", "gpu"),
        mem_mb=agenda.resource("train_task", "mem_mb"),
        runtime=agenda.resource("train_task", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("train_task")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule update_prototypes:
    """The new task's prototype, and the old ones after their estimated shift."""
    input:
        agenda.inputs("update_prototypes"),
    output:
        touch(agenda.receipt("update_prototypes")),
    log:
        agenda.log("update_prototypes"),
    priority: agenda.priority("update_prototypes")
    threads: agenda.resource("update_prototypes", "threads")
    resources:
        gpu=agenda.resource("update_prototypes", "gpu"),
        mem_mb=agenda.resource("update_prototypes", "mem_mb"),
        runtime=agenda.resource("update_prototypes", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("update_prototypes")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule evaluate_text:
    """The model's answers on every task so far."""
    input:
        agenda.inputs("evaluate_text"),
    output:
        touch(agenda.receipt("evaluate_text")),
    log:
        agenda.log("evaluate_text"),
    priority: agenda.priority("evaluate_text")
    threads: agenda.resource("evaluate_text", "threads")
    resources:
        gpu=agenda.resource("evaluate_text", "gpu"),
        mem_mb=agenda.resource("evaluate_text", "mem_mb"),
        runtime=agenda.resource("evaluate_text", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("evaluate_text")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"
