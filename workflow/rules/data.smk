# Local rules run on the submitting host: compute nodes are often offline, and short steps should not queue.
rule download_file:
    """One upstream file, checked against its checksum."""
    input:
        agenda.inputs("download_file"),
    output:
        touch(agenda.receipt("download_file")),
    log:
        agenda.log("download_file"),
    priority: agenda.priority("download_file")
    localrule: True
    params:
        command=[*RUN_STEP, agenda.spec("download_file")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule download_backbone:
    """A pretrained model, at a recorded commit."""
    input:
        agenda.inputs("download_backbone"),
    output:
        touch(agenda.receipt("download_backbone")),
    log:
        agenda.log("download_backbone"),
    priority: agenda.priority("download_backbone")
    localrule: True
    params:
        command=[*RUN_STEP, agenda.spec("download_backbone")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule prepare_text:
    """One split of a text task, as input and answer pairs."""
    input:
        agenda.inputs("prepare_text"),
    output:
        touch(agenda.receipt("prepare_text")),
    log:
        agenda.log("prepare_text"),
    priority: agenda.priority("prepare_text")
    localrule: True
    params:
        command=[*RUN_STEP, agenda.spec("prepare_text")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"


rule prepare_images:
    """One split of an image set, decoded into one file per class."""
    input:
        agenda.inputs("prepare_images"),
    output:
        touch(agenda.receipt("prepare_images")),
    log:
        agenda.log("prepare_images"),
    priority: agenda.priority("prepare_images")
    resources:
        mem_mb=agenda.resource("prepare_images", "mem_mb"),
        runtime=agenda.resource("prepare_images", "runtime"),
    params:
        command=[*RUN_STEP, agenda.spec("prepare_images")],
    conda:
        "../envs/cl-core.yaml"
    shell:
        "{params.command:q} {log:q} {threads}"
