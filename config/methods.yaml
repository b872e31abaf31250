# The shipped methods. docs/methods.md describes each, and how to add one.
methods:
  text:
    finetune:
      doc: Trains all weights on each task in turn.
      part: {class: cl_core.text.methods.finetune.Finetune}

    multi:
      doc: Trains once on all tasks together. The upper bound.
      part: {class: cl_core.text.methods.finetune.Finetune, old_data: joint}

    pcgr:
      doc: Replay through a VAE whose prior comes from task prototypes, as in the authors' release.
      part:
        class: cl_core.text.methods.pcgr.Pcgr
        uses: [latent, replay, rehearsal, distillation, shift]
        needs_task_id: true
        declares: &pcgr_networks
          latent_hidden: {default: 128, type: int, min: 1, doc: Hidden size of the prior and recognition networks.}

    pcgr_no_pse:
      doc: PCGR with its prototypes left stale.
      base: pcgr
      settings: {shift_mean: false, shift_scale: false}

    pcgr_no_prototype:
      doc: PCGR with a standard normal prior.
      part:
        class: cl_core.text.methods.pcgr.PcgrNoPrototype
        uses: [latent, replay, rehearsal, distillation]
        needs_task_id: true
        declares: *pcgr_networks

    pcgr_printed:
      doc: PCGR as its equations print it.
      base: pcgr
      settings: {answer_weight: 1, lm_weight: 1, kl_cycles: 0, kl_per_token: true, replay_schedule: mixed, distill_on: all}

  # A vision method is an objective (its `part`, or its base's), a drift estimator and a classifier.
  vision:
    finetune:
      doc: Cross-entropy over all classes so far.
      part: {class: cl_core.vision.methods.finetune.Finetune}

    joint:
      doc: Trains once on all classes together. The upper bound.
      part: {class: cl_core.vision.methods.finetune.Finetune, old_data: joint}

    lwf:
      doc: Distils the old logits on new images, and classifies with its head.
      part:
        class: cl_core.vision.methods.lwf.Lwf
        first_task: finetune
        declares:
          lwf_weight: {default: 10, doc: Weight of the distillation term.}
          lwf_temperature: {default: 2, min: 0.01, doc: Divides the old logits.}
      recipes:
        resnet18_imagenet: {lwf_weight: 5}

    ncm:
      doc: LwF's encoder, and the nearest of prototypes that are left stale.
      base: lwf
      settings: {classifier: nearest_mean}

    ldc:
      doc: NCM with prototypes moved by an adapter that is learned on the new task's images.
      base: ncm
      settings: {drift: ldc}

    pdr:
      doc: LDC whose adapter also learns from images decoded from the prototypes.
      base: ncm
      settings: {drift: pdr}

  drifts:
    none: {class: cl_core.vision.prototypes.DriftEstimator}
    ldc: {class: cl_core.vision.drift.ldc.Ldc, uses: [adapter]}
    pdr: {class: cl_core.vision.drift.pdr.Pdr, uses: [adapter, decoder]}
    # The planner takes the true class means in its place.
    oracle: {class: cl_core.vision.prototypes.DriftEstimator, old_data: replayed}

  classifiers:
    head: {class: cl_core.vision.classifiers.Head}
    nearest_mean: {class: cl_core.vision.classifiers.NearestMean, reads_prototypes: true}
