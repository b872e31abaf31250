rule train_encoder:
    """The encoder after one more task."""
    input:
        agenda.inputs("train_encoder"),
    output:
        touch(agenda.receipt("train_encoder")),
    log:
        agenda.log("train_encoder"),
    priority: agenda.priority("train_encoder")
    threads: agenda.resource("train_encoder", "threads")
    resources:
        gpu=agenda.resource("train_encoder", "gpu"),
        mem_mb=agenda.resource("train_encoder", "mem_mb"),
        runtime=agenda.resource("train_encoder", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("train_encoder")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule train_decoder:
    """PDR's decoder. It needs only the previous task's results, so it runs beside train_encoder."""
    input:
        agenda.inputs("train_decoder"),
    output:
        touch(agenda.receipt("train_decoder")),
    log:
        agenda.log("train_decoder"),
    priority: agenda.priority("train_decoder")
    threads: agenda.resource("train_decoder", "threads")
    resources:
        gpu=agenda.resource("train_decoder", "gpu"),
        mem_mb=agenda.resource("train_decoder", "mem_mb"),
        runtime=agenda.resource("train_decoder", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("train_decoder")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule train_generator:
    """The generator of a data-free method, from the previous encoder."""
    input:
        agenda.inputs("train_generator"),
    output:
        touch(agenda.receipt("train_generator")),
    log:
        agenda.log("train_generator"),
    priority: agenda.priority("train_generator")
    threads: agenda.resource("train_generator", "threads")
    resources:
        gpu=agenda.resource("train_generator", "gpu"),
        mem_mb=agenda.resource("train_generator", "mem_mb"),
        runtime=agenda.resource("train_generator", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("train_generator")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule reencode_prototypes:
    """Old prototypes moved into the new encoder's space, and the new classes' means."""
    input:
        agenda.inputs("reencode_prototypes"),
    output:
        touch(agenda.receipt("reencode_prototypes")),
    log:
        agenda.log("reencode_prototypes"),
    priority: agenda.priority("reencode_prototypes")
    threads: agenda.resource("reencode_prototypes", "threads")
    resources:
        gpu=agenda.resource("reencode_prototypes", "gpu"),
        mem_mb=agenda.resource("reencode_prototypes", "mem_mb"),
        runtime=agenda.resource("reencode_prototypes", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("reencode_prototypes")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule fit_classifier:
    """A classifier that is fitted to features."""
    input:
        agenda.inputs("fit_classifier"),
    output:
        touch(agenda.receipt("fit_classifier")),
    log:
        agenda.log("fit_classifier"),
    priority: agenda.priority("fit_classifier")
    threads: agenda.resource("fit_classifier", "threads")
    resources:
        gpu=agenda.resource("fit_classifier", "gpu"),
        mem_mb=agenda.resource("fit_classifier", "mem_mb"),
        runtime=agenda.resource("fit_classifier", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("fit_classifier")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule evaluate_vision:
    """Predictions for the images of every class so far."""
    input:
        agenda.inputs("evaluate_vision"),
    output:
        touch(agenda.receipt("evaluate_vision")),
    log:
        agenda.log("evaluate_vision"),
    priority: agenda.priority("evaluate_vision")
    threads: agenda.resource("evaluate_vision", "threads")
    resources:
        gpu=agenda.resource("evaluate_vision", "gpu"),
        mem_mb=agenda.resource("evaluate_vision", "mem_mb"),
        runtime=agenda.resource("evaluate_vision", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("evaluate_vision")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule sample_features:
    """Real and decoded features of the first task, for a t-SNE."""
    input:
        agenda.inputs("sample_features"),
    output:
        touch(agenda.receipt("sample_features")),
    log:
        agenda.log("sample_features"),
    priority: agenda.priority("sample_features")
    threads: agenda.resource("sample_features", "threads")
    resources:
        gpu=agenda.resource("sample_features", "gpu"),
        mem_mb=agenda.resource("sample_features", "mem_mb"),
        runtime=agenda.resource("sample_features", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("sample_features")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"
