# Local rules run on the submitting host: compute nodes are often offline, and short steps should not queue.


# One upstream file, checked against its checksum.
use rule step as download_file with:
    output:
        touch(receipt("download_file")),
    localrule: True


# A pretrained model, at a recorded commit.
use rule step as download_backbone with:
    output:
        touch(receipt("download_backbone")),
    localrule: True


# One split of a text task, as input and answer pairs.
use rule step as prepare_text with:
    input:
        files=parent("files"),
    output:
        touch(receipt("prepare_text")),
    localrule: True


# One split of an image set, decoded into one file per class.
use rule step as prepare_images with:
    input:
        file=parent("file"),
        labels=parent("labels"),
    output:
        touch(receipt("prepare_images")),
