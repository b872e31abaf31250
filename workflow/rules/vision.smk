# One task of a vision run. A method has only the steps, and the inputs, that it needs.
# The code of each rule is in src/cl_core/vision/steps/, under its name.


# The encoder after one more task.
use rule step as train_encoder with:
    input:
        encoder=parent("encoder"),
        images=parent("images"),
        prototypes=parent("prototypes"),
        generator=parent("generator"),
        weights=parent("weights"),
    output:
        touch(receipt("train_encoder")),


# A frozen encoder's features, which all of its methods, orders and seeds share.
use rule step as encode_images with:
    input:
        encoder=parent("encoder"),
        images=parent("images"),
    output:
        touch(receipt("encode_images")),


# PDR's decoder. It needs only the previous task's results, so it runs beside train_encoder.
use rule step as train_decoder with:
    input:
        encoder=parent("encoder"),
        prototypes=parent("prototypes"),
    output:
        touch(receipt("train_decoder")),


# The generator of a data-free method, from the previous encoder.
use rule step as train_generator with:
    input:
        encoder=parent("encoder"),
    output:
        touch(receipt("train_generator")),


# Old prototypes moved into the new encoder's space, and the new classes' means.
use rule step as reencode_prototypes with:
    input:
        encoder=parent("encoder"),
        old_encoder=parent("old_encoder"),
        prototypes=parent("prototypes"),
        decoder=parent("decoder"),
        images=parent("images"),
        features=parent("features"),
    output:
        touch(receipt("reencode_prototypes")),


# A classifier that is fitted to features.
use rule step as fit_classifier with:
    input:
        encoder=parent("encoder"),
        prototypes=parent("prototypes"),
        classifier=parent("classifier"),
        images=parent("images"),
        features=parent("features"),
    output:
        touch(receipt("fit_classifier")),


# Predictions for the images of every class so far.
use rule step as evaluate_vision with:
    input:
        encoder=parent("encoder"),
        prototypes=parent("prototypes"),
        classifier=parent("classifier"),
        images=parent("images"),
        features=parent("features"),
    output:
        touch(receipt("evaluate_vision")),


# Real and decoded features of the first task, for a t-SNE.
use rule step as sample_features with:
    input:
        encoder=parent("encoder"),
        decoder=parent("decoder"),
        images=parent("images"),
    output:
        touch(receipt("sample_features")),


# The nearest-mean accuracy on images that are never learned. Without an encoder it is that before any task.
use rule step as probe_images with:
    input:
        encoder=parent("encoder"),
        weights=parent("weights"),
        images=parent("images"),
        scored=parent("scored"),
    output:
        touch(receipt("probe_images")),
