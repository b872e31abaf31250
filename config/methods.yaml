# The shipped methods. docs/reference/plug-ins.md has the keys of an entry. A default never changes.
methods:
  text:
    finetune:
      name: Finetune
      doc: Trains all weights on each task in turn.
      part: {class: cl_core.text.methods.finetune.Finetune, uses: [peft], encoder_decoder: true}

    zero_shot:
      name: Zero-shot
      doc: The backbone as it came, which shows what the others have learned at all.
      part: {class: cl_core.text.methods.zero_shot.ZeroShot, effort: [0, 0], encoder_decoder: true, traits: [untrained]}

    nearest_embedding:
      name: Nearest embedding
      doc: A frozen sentence encoder, and the nearest mean of whitened random features. Only for answers that are labels.
      part:
        class: cl_core.text.methods.nearest_embedding.NearestEmbedding
        uses: [embedding]
        needs_task_id: {label_choice: task}
        declares:
          embedding_features:
            {default: 3000, type: int, min: 1, fixed: true, is_squared: true, doc: The number of random features.}
          embedding_shrink:
            {default: 0.2, min: 1e-3, read_from: evaluation, doc: Added to the diagonal of the scatter within labels.}
          label_choice:
            default: all
            type: [all, task]
            read_from: evaluation
            doc: "The labels that compete when a task is scored: all so far, or that task's own."

    multi:
      name: Multi
      doc: Trains once on all tasks together. The upper bound.
      part: {class: cl_core.text.methods.finetune.Finetune, uses: [peft], encoder_decoder: true, old_data: joint}

    ewc:
      name: EWC
      doc: Pulls weights that mattered to earlier tasks back to their old values.
      paper: Kirkpatrick et al. 2017, Overcoming catastrophic forgetting in neural networks
      part:
        class: cl_core.text.methods.ewc.Ewc
        traits: [flat_weights]
        encoder_decoder: true
        uses: [peft]
        copies: 2
        declares:
          ewc_weight: {default: 1e6, read_from: second_task, doc: "Lambda. It does not carry over between backbones: tune it."}
          fisher_examples: {default: 1000, type: int, min: 1, doc: Examples for the importances.}
      recipes:
        gpt2_tiny: {ewc_weight: 1e7}

    si:
      name: SI
      doc: Anchors each weight by what it did to lower the earlier tasks' losses.
      paper: Zenke et al. 2017, Continual learning through synaptic intelligence
      part:
        class: cl_core.text.methods.si.Si
        traits: [flat_weights]
        encoder_decoder: true
        uses: [peft]
        copies: 2
        declares:
          si_weight: {default: 1, read_from: second_task, doc: "c, the weight of the weighted squared distance. Tune it."}
          si_damping: {default: 1e-3, min: 1e-12, doc: "Xi, which is added to a weight's squared move."}
          si_clip: {default: 0, doc: "The largest entry of a gradient, or 0 for no limit."}

    adapter:
      name: Adapter
      doc: Private adapters per task on a frozen backbone, chosen by perplexity.
      paper: Madotto et al. 2021, Continual learning in task-oriented dialogue systems
      part:
        class: cl_core.text.methods.adapter.Adapter
        uses: [frozen]
        needs_task_id: {routing: task_id}
        grows: true
        declares:
          bottleneck: {default: 50, fixed: true, type: int, min: 1, doc: Hidden size of an adapter.}
          routing:
            default: perplexity
            type: [perplexity, task_id]
            read_from: evaluation
            doc: How the adapter is chosen at test time.
      recipes:
        gpt2: {lr: 6.25e-3, batch_size: 80, micro_batch_size: 8}
        gpt2_tiny: {lr: 1e-2, bottleneck: 128}

    acm:
      name: ACM
      doc: Decides per layer whether to reuse an old adapter, and protects reused ones by replay.
      paper: Zhang et al. 2022, Continual sequence generation with adaptive compositional modules
      part:
        class: cl_core.text.methods.acm.Acm
        effort: [2, 4]
        uses: [frozen, replay, rehearsal]
        traits: [samples_itself]
        needs_task_id: true
        grows: true
        declares:
          <<: &lamol_weights
            lamol_lm_weight: {default: 0.25, doc: Weight of the generation loss.}
            question_weight: {default: 5, doc: Weight of the token that ends the input.}
          bottleneck: {default: 48, fixed: true, type: int, min: 1, doc: Hidden size of an adapter.}
          decision_epochs: {default: 6, type: int, min: 1, doc: Epochs of the decision stage.}
          reuse_bias: {default: 0.15, doc: "c0: the head start of old modules. 0.05 for dissimilar tasks."}
          entropy_weight: {default: 0.01, doc: Weight of the entropy of each layer's choice.}
          decision: {default: learned, type: [learned, new, reuse], doc: "`new` and `reuse` skip the stage and force it."}
          train_unused:
            default: true
            type: bool
            doc: Replay also trains modules that the new task does not use. False for dissimilar tasks.
      settings: &lamol_sampling
        {top_k: 20, top_p: 1, temperature: 1, replay_refills: 0, drop_duplicates: false, keep_unended: false,
         drop_slotless: false}
      recipes:
        gpt2: {lr: 1.75e-4, epochs: 9}
        gpt2_tiny: {lr: 1e-2, decision_epochs: 4}

    o_lora:
      name: O-LoRA
      doc: One LoRA per task, orthogonal to the earlier ones.
      paper: Wang et al. 2023, Orthogonal subspace learning for language model continual learning
      matches_code: cmnfriend/O-LoRA at 07117e1
      part:
        class: cl_core.text.methods.o_lora.OLora
        encoder_decoder: true
        uses: [frozen]
        grows: true
        declares:
          <<: &lora
            lora_rank: {default: 8, fixed: true, type: int, min: 1, doc: Rank of each task's LoRA.}
            lora_alpha: {default: 32, fixed: true, doc: A LoRA's output is scaled by alpha over the rank.}
            lora_dropout: {default: 0.1, max: 0.99, doc: Dropout on a LoRA's input.}
          orthogonality_weight: {default: 0.5, doc: Lambda 1.}
          lora_norm_weight: {default: 0, doc: Lambda 2.}
      recipes:
        gpt2: {lr: 1e-3}
        gpt2_tiny: {lr: 1e-2, lora_rank: 32, lora_alpha: 128, lora_dropout: 0}

    sapt:
      name: SAPT
      doc: One LoRA per task, mixed by a shared attention that pseudo inputs hold in place.
      paper: Zhao et al. 2024
      part:
        class: cl_core.text.methods.sapt.Sapt
        effort: [2, 2.5]
        uses: [frozen]
        grows: true
        declares:
          <<: *lora
          reflection_weight: {default: 0.5, doc: Lambda. Weight of the KL on the attention of pseudo inputs.}
          pseudo_input_ratio: {default: 0.02, doc: "Pseudo inputs kept per task, as a share of its examples."}
          writer_lr: {default: 1e-3, min: 1e-12, doc: Learning rate of the LoRA that writes pseudo inputs.}
      recipes:
        gpt2: {lr: 3e-4, lora_rank: 4}
        gpt2_tiny: {writer_lr: 1e-2, lr: 1e-2, lora_rank: 32, lora_alpha: 128, lora_dropout: 0}

    inscl:
      name: InsCL
      doc: Replays real examples, more from tasks whose instructions differ more.
      paper: Wang et al. 2024
      part:
        class: cl_core.text.methods.inscl.Inscl
        encoder_decoder: true
        uses: [peft, rehearsal]
        first_task: finetune
        old_data: replayed
        declares:
          examples_per_old_task: {default: 200, type: int, doc: The budget is this many times the old tasks.}
          replay_limit: {default: 0, type: int, doc: "A cap on the budget, or 0 for none. PCGR replays 600."}
      settings: {replay_schedule: mixed}

    er:
      name: ER
      doc: Joins each batch with one from a reservoir of real examples.
      paper: Chaudhry et al. 2019
      part: {class: cl_core.text.methods.er.Er, encoder_decoder: true, effort: [2, 2], uses: [peft, buffer]}
      settings: {buffer_size: 200}

    a_gem:
      name: A-GEM
      doc: Projects the gradient whenever it would raise the loss on examples from the buffer.
      paper: Chaudhry et al. 2019
      part:
        {class: cl_core.text.methods.a_gem.AGem, traits: [flat_weights], encoder_decoder: true, effort: [1, 2], uses: [peft, buffer]}
      settings: {buffer_size: 200, buffer_policy: per_task}

    task_arithmetic:
      name: Task arithmetic
      doc: Fine-tunes the base weights on each task alone, and adds up the changes.
      paper: Ilharco et al. 2023
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.text.methods.merging.TaskArithmetic
        traits: [merges]
        encoder_decoder: true
        uses: [peft]
        copies: 2
        declares:
          merge_scale: &text_merge_scale
            {default: 0.4, read_from: evaluation, doc: Multiplies the merged vector of task arithmetic.}

    ties:
      name: TIES
      doc: Merges each task's largest changes, where they agree in sign.
      paper: Yadav et al. 2023
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.text.methods.merging.Ties
        traits: [merges]
        encoder_decoder: true
        uses: [peft]
        copies: 4
        declares:
          merge_scale: {<<: *text_merge_scale, default: 1, doc: Multiplies the merged vector of TIES.}
          ties_density: {default: 0.2, max: 1, fixed: true, doc: The share of a task vector that is kept.}

    magmax:
      name: MagMax
      doc: Fine-tunes in sequence, and keeps each weight's largest change.
      paper: Marczak et al. 2024
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.text.methods.merging.MagMax
        traits: [merges]
        encoder_decoder: true
        uses: [peft]
        copies: 3
        declares:
          merge_scale: {<<: *text_merge_scale, default: 0.5, doc: Multiplies the merged vector of MagMax.}

    lamol_t:
      name: LAMOL-t
      doc: The model writes its own old examples, after a generation token per task.
      paper: Sun et al. 2020
      matches_code: chho33/LAMOL at 03c31d9
      part:
        class: cl_core.text.methods.lamol.LamolT
        effort: [2, 2.5]
        uses: [peft, replay, rehearsal]
        declares: *lamol_weights
      settings: &lamol {<<: *lamol_sampling, replay_schedule: mixed}

    lamol_g:
      name: LAMOL-g
      doc: LAMOL with one generation token for all tasks.
      paper: Sun et al. 2020
      matches_code: chho33/LAMOL at 03c31d9
      part:
        class: cl_core.text.methods.lamol.LamolG
        effort: [2, 2.5]
        uses: [peft, replay, rehearsal]
        declares: *lamol_weights
      settings: *lamol

    pcll:
      name: PCLL
      doc: A prompt-conditioned VAE writes old inputs, and the previous model labels them and is distilled.
      paper: Zhao et al. 2022, Prompt conditioned VAE
      part:
        class: cl_core.text.methods.pcll.Pcll
        effort: [3, 7]
        copies: 2
        uses: [peft, latent, replay, rehearsal, distillation]
        needs_task_id: true
      settings: {kl_weight: 0.01, distill_weight: 0.5, distill_temperature: 1, min_input_words: 3}
      recipes: {gpt2: &per_example {kl_per_token: false}, gpt2_tiny: *per_example, chat: *per_example}

    dcl:
      name: DCL
      doc: PCLL with a Dirichlet latent and Jensen-Shannon distillation.
      paper: Zeng et al. 2024, Dirichlet continual learning
      part:
        class: cl_core.text.methods.dcl.Dcl
        effort: [3, 7]
        copies: 2
        uses: [peft, latent, replay, rehearsal, distillation]
        needs_task_id: true
      settings: {kl_weight: 1, answer_weight: 1, lm_weight: 1, distill_divergence: js, min_input_words: 3}

    pcgr:
      name: PCGR
      doc: Replay through a VAE whose prior comes from task prototypes, after the authors' release.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      matches_code: its authors' release, with their latent and without padding
      part:
        class: cl_core.text.methods.pcgr.Pcgr
        effort: [2.5, 5.5]
        uses: [peft, latent, replay, rehearsal, distillation, shift]
        needs_task_id: true
        declares: &pcgr_networks
          latent_hidden: {default: 128, fixed: true, type: int, min: 1, doc: Hidden size of the prior and recognition networks.}

    pcgr_no_pse:
      name: PCGR w/o PSE
      doc: PCGR with its prototypes left stale.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      base: pcgr
      settings: {shift_mean: false, shift_scale: false}

    pcgr_no_prototype:
      name: PCGR w/o prototypes
      doc: PCGR with a standard normal prior.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      part:
        class: cl_core.text.methods.pcgr.PcgrNoPrototype
        effort: [2.5, 5.5]
        uses: [peft, latent, replay, rehearsal, distillation]
        needs_task_id: true
        declares: *pcgr_networks

    pcgr_printed:
      name: PCGR as printed
      doc: PCGR as its equations print it.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      base: pcgr
      settings: {answer_weight: 1, lm_weight: 1, kl_cycles: 0, kl_per_token: true, replay_schedule: mixed, distill_on: all}

    pcgr_plus:
      name: PCGR+
      doc: Ours. PCGR with more weight on answers, pseudo-samples that are chosen and varied, and prototypes that follow them.
      base: pcgr
      settings: &pcgr_plus
        {answer_weight: 3, replay_candidates: 8, replay_redraw: 0.5, replay_noise: 0.15, shift_from: pseudo_samples}

    pcgr_guarded:
      name: PCGR+ guarded
      doc: Ours. PCGR+ that also distils the untouched backbone, on text that the backbone writes itself.
      part:
        class: cl_core.text.methods.pcgr_guarded.GuardedPcgr
        effort: [3.5, 6.5]
        uses: [peft, latent, replay, rehearsal, distillation, shift]
        needs_task_id: true
        declares:
          <<: *pcgr_networks
          guard_weight: {default: 3, doc: Weight of the mean KL from the untouched backbone.}
          guard_texts: {default: 64, type: int, min: 1, doc: Texts that the backbone writes for each task.}
          guard_tokens: {default: 32, type: int, min: 1, doc: Their length.}
          guard_batch_size: {default: 2, type: int, min: 1, doc: Texts in each update.}
      settings: *pcgr_plus

  # A vision method is an objective (its `part`, or its base's), a drift estimator and a classifier.
  vision:
    finetune:
      name: Finetune
      doc: Cross-entropy over all classes so far.
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part: {class: cl_core.vision.methods.finetune.Finetune}

    joint:
      name: Joint
      doc: Trains once on all classes together. The upper bound.
      matches_figure: the MNIST table of Buzzega et al. 2020
      part: {class: cl_core.vision.methods.finetune.Finetune, old_data: joint}

    lwf:
      name: LwF
      doc: Distils the old logits on new images, and classifies with its head.
      paper: Li and Hoiem 2017, Learning without forgetting
      matches_code: G-U-N/PyCIL at 87cc411
      part:
        class: cl_core.vision.methods.lwf.Lwf
        effort: [1, 1.3]
        traits: [local_cross_entropy]
        first_task: finetune
        declares: &lwf
          lwf_weight: {default: 10, doc: Weight of the distillation term.}
          lwf_temperature: {default: 2, min: 0.01, doc: Divides the old logits.}
      recipes: &lwf_recipes
        resnet18_imagenet: {lwf_weight: 5}
        resnet_digits: {lwf_weight: 3}
        digits_drift: {lwf_weight: 1}
        mlp_mnist: {lwf_weight: 1, cross_entropy_over: all_classes, weight_decay: 5e-4, first_weight_decay: 5e-4}

    ncm:
      name: NCM
      doc: LwF's encoder, and the nearest of prototypes that are left stale.
      base: lwf
      settings: {classifier: nearest_mean}

    ldc:
      name: LDC
      doc: NCM with prototypes moved by an adapter that is learned on the new task's images.
      paper: Gomez-Villa et al. 2024, Exemplar-free continual representation learning via learnable drift compensation
      matches_code: its authors' release
      base: ncm
      settings: {drift: ldc}

    pdr:
      name: PDR
      doc: LDC whose adapter also learns from images decoded from the prototypes.
      paper: Prototype decoding and re-encoding for class-incremental learning (anonymous, under review)
      base: ncm
      settings: {drift: pdr}

    oracle:
      name: Oracle
      doc: NCM with the true class means, from old data. The upper bound of any drift estimator.
      base: ncm
      settings: {drift: oracle}

    sdc:
      name: SDC
      doc: NCM with prototypes moved as nearby new images moved.
      paper: Yu et al. 2020, Semantic drift compensation for class-incremental learning
      base: ncm
      settings: {drift: sdc}

    adc:
      name: ADC
      doc: NCM with prototypes moved as adversarial images of their class moved.
      paper: Goswami et al. 2024
      base: ncm
      settings: {drift: adc}

    ewc:
      name: EWC
      doc: Anchors the weights that mattered to earlier tasks.
      paper: Kirkpatrick et al. 2017, Overcoming catastrophic forgetting in neural networks
      matches_code: G-U-N/PyCIL at 87cc411
      part:
        class: cl_core.vision.methods.ewc.Ewc
        version: 2
        traits: [local_cross_entropy]
        copies: 2
        declares:
          ewc_weight: {default: 1000, read_from: second_task, doc: Weight of half the weighted squared distance.}
          fisher_cap: {default: 1e-4, doc: The largest importance.}
      settings: {head: linear}
      recipes:
        resnet18: {epochs: 180, first_epochs: 200, lr: 0.1, milestones: [0.389, 0.667, 0.833], autoaugment: false}

    pass:
      name: PASS
      doc: Rehearses noisy prototypes, and learns every class in four rotations.
      paper: Zhu et al. 2021, Prototype augmentation and self-supervision for incremental learning
      matches_code: G-U-N/PyCIL at 87cc411
      part:
        class: cl_core.vision.methods.pass_.Pass
        effort: [4, 5.3]
        reads_prototypes: true
        declares: &prototype_rehearsal
          logit_temperature: {default: 0.1, min: 1e-6, doc: Divides the logits.}
          prototype_weight: {default: 10, read_from: second_task, doc: Weight of the loss on old prototypes.}
          feature_weight: {default: 10, read_from: second_task, doc: Weight of the distance from the old features.}
      settings: &adam {head: linear, optimiser: adam, first_lr: 1e-3, lr: 1e-3, first_weight_decay: 2e-4}
      recipes:
        resnet18: &pass_schedule
          {batch_size: 64, first_epochs: 101, epochs: 101, first_milestones: [0.446, 0.891], milestones: [0.446, 0.891],
           autoaugment: false}
        # In a few hundred steps, the source's weights keep a new task from being learned at all.
        resnet_tiny: {prototype_weight: 1, feature_weight: 0.3}

    ssre:
      name: SSRE
      doc: Trains side branches beside a frozen trunk, and folds them in.
      paper: Zhu et al. 2022, Self-sustaining representation expansion for non-exemplar class-incremental learning
      matches_code: G-U-N/PyCIL at 87cc411
      part:
        class: cl_core.vision.methods.ssre.Ssre
        effort: [1, 1.3]
        reads_prototypes: true
        declares: *prototype_rehearsal
      settings: {<<: *adam, feature_weight: 1, lr: 2e-4, first_weight_decay: 5e-4, weight_decay: 5e-4}
      recipes:
        resnet18: {<<: *pass_schedule, batch_size: 128, epochs: 60, milestones: [0.75]}
        resnet_tiny: {lr: 1e-3, prototype_weight: 1, feature_weight: 0.1}

    frozen:
      name: Frozen
      doc: The encoder of the first task, and the nearest mean.
      part: {class: cl_core.vision.methods.finetune.Finetune, traits: [frozen]}
      settings: {classifier: nearest_mean}

    fetril:
      name: FeTrIL
      doc: A frozen encoder, and an SVM for which old classes borrow the spread of new ones.
      paper: Petit et al. 2023
      matches_code: G-U-N/PyCIL at 87cc411
      base: frozen
      settings: {classifier: translated_svm, head: linear}
      recipes:
        resnet18: {lr_decay: cosine}

    abd:
      name: ABD
      doc: Replays generated images. Only the head learns to tell old classes from new.
      paper: Smith et al. 2021, Always be dreaming
      part:
        class: cl_core.vision.methods.abd.Abd
        effort: [1, 3]
        traits: [local_cross_entropy]
        uses: [generator]
        first_task: finetune
        declares:
          abd_weight: {default: 0.1, doc: Weight of the drift as the old head sees it.}
      settings: {head: linear}
      recipes:
        resnet18:
          {generator_steps: 10000, first_epochs: 250, epochs: 250, lr: 0.1, first_milestones: [0.4, 0.6, 0.8],
           milestones: [0.4, 0.6, 0.8], first_weight_decay: 2e-4, brightness: 0, autoaugment: false}

    r_dfcil:
      name: R-DFCIL
      doc: Pins logits on generated images and angles on real ones, then refines the head.
      paper: Gao et al. 2022
      matches_code: its authors' release, in the first stage only
      part:
        class: cl_core.vision.methods.r_dfcil.RDfcil
        effort: [1, 3.3]
        traits: [local_cross_entropy, needs_two_classes, needs_growing_head, several_passes]
        uses: [generator]
        first_task: finetune
        declares: &r_dfcil_weights
          local_weight: {default: 0.5, read_from: second_task, doc: Weight of the cross-entropy.}
          hard_weight: {default: 0.15, read_from: second_task, doc: Weight of the change in old logits.}
          relational_weight: {default: 0.5, read_from: second_task, doc: Weight of the change in angles.}
          refine_share: {default: 0.25, read_from: second_task, doc: "Epochs for the head alone, as a share of `epochs`."}
          refine_lr: {default: 0.005, read_from: second_task, doc: Their learning rate.}
      settings: {head: bias_free}
      recipes: &r_dfcil_recipes
        resnet18:
          {first_epochs: 160, epochs: 160, lr: 0.1, first_milestones: [0.5, 0.75], milestones: [0.5, 0.75],
           weight_decay: 5e-4, brightness: 0, autoaugment: false}
        resnet18_tinyimagenet: {first_weight_decay: 2e-4, weight_decay: 2e-4}
        resnet18_imagenet:
          {generator_steps: 10000, generator_batch_size: 64, batch_size: 64, first_epochs: 90, epochs: 90,
           first_milestones: [0.333, 0.667], milestones: [0.333, 0.667], refine_share: 0.333, first_weight_decay: 1e-4,
           weight_decay: 1e-4}

    ccil:
      name: CCIL
      doc: R-DFCIL with matched feature statistics and balanced head norms.
      paper: Wang et al. 2025, arXiv 2401.06548
      part:
        class: cl_core.vision.methods.ccil.Ccil
        effort: [1, 3.3]
        traits: [local_cross_entropy, needs_two_classes, keeps_statistics, needs_growing_head, several_passes]
        uses: [generator]
        declares:
          <<: *r_dfcil_weights
          norm_weight: {default: 0.1, read_from: second_task, doc: Weight of the gap between old and new row norms.}
      settings: {head: bias_free, generator_blur_weight: 0, generator_match_weight: 0.05}
      recipes: *r_dfcil_recipes

    fecam:
      name: FeCAM
      doc: A frozen encoder, and a Mahalanobis distance per class.
      paper: Goswami et al. 2023
      base: frozen
      settings: {classifier: fecam}
      recipes:
        resnet18: {lr_decay: cosine}

    dpcr:
      name: DPCR
      doc: LwF's encoder, second moments moved by least squares, and a ridge classifier solved from them.
      paper: He et al., ICML 2025
      base: lwf
      settings: {drift: dpcr, classifier: ridge}
      recipes:
        resnet18_tinyimagenet: {ridge_weight: 2000}
        resnet18_imagenet: {ridge_weight: 2000}

    apr:
      name: APR
      doc: LwF that also distils on new images disguised as old classes, with covariances that follow the drift.
      paper: Honda, WACV 2026
      part:
        class: cl_core.vision.methods.apr.Apr
        effort: [1, 7]
        traits: [local_cross_entropy]
        first_task: finetune
        reads_prototypes: true
        covariances: 1
        declares:
          <<: *lwf
          apr_pool: {default: 200, type: int, min: 1, doc: "New images nearest each old prototype, to draw from."}
          apr_images: {default: 64, type: int, min: 1, doc: Disguised images per step.}
          apr_steps: {default: 4, type: int, doc: Gradient steps on them.}
          apr_step_size: {default: 64, doc: The length of a step over the whole batch.}
      settings: {drift: apr, classifier: correlation}
      recipes:
        <<: *lwf_recipes
        resnet18: {batch_size: 32, lr: 0.01, lr_decay: cosine}
        resnet18_cifar: {first_batch_size: 64}
        resnet18_tinyimagenet: {batch_size: 64, apr_steps: 6, transfer_steps: 6, correlation_shrink: 40}
        resnet18_imagenet:
          {epochs: 60, first_epochs: 200, batch_size: 64, micro_batches: 2, autoaugment: true,
           autoaugment_policy: imagenet, apr_images: 16, apr_steps: 2, transfer_steps: 3, correlation_shrink: 40}
        # The source's shares of a task's images.
        resnet_tiny: {apr_pool: 40, transfer_images: 200}

    pdr_plus:
      name: PDR+
      doc: Ours. A Gaussian for each class, moved by a closed-form map that also sees changed images, and a Mahalanobis distance.
      base: lwf
      settings: {drift: closed_form_varied, classifier: mahalanobis}
      recipes:
        resnet_tiny: &few_varied {fit_nudged: 400, fit_turned: 800}
        pretrained_small: *few_varied

    pdr_max:
      name: PDR-max
      doc: Ours. Rotations, a longer cosine schedule and disguised images for the encoder, and Gaussians that follow it.
      part:
        class: cl_core.vision.methods.pdr_max.PdrMax
        effort: [4, 5]
        traits: [local_cross_entropy, needs_growing_head, several_passes]
        reads_prototypes: true
        covariances: 1
        declares:
          rotations: {default: true, doc: The first task also learns each class at three more angles.}
          first_stretch: {default: 1, min: 0.01, doc: Multiplies the epochs of the first task.}
          stretch: {default: 2, min: 0.01, read_from: second_task, doc: Multiplies the epochs of later tasks.}
          lwf_weight: {default: 10, read_from: second_task, doc: Weight of the distillation term.}
          lwf_temperature: {default: 2, min: 0.01, read_from: second_task, doc: Divides the old logits.}
          disguised_share: {default: 1, read_from: second_task, doc: Disguised images in a step for each real one.}
          disguised_pool:
            {default: 25000, type: int, min: 1, read_from: second_task, doc: Disguised images that are made per task.}
          <<: &disguise
            disguise_nearest:
              {default: 0.04, max: 1, read_from: second_task, doc: An old class draws on this share of the new images.}
            disguise_steps: {default: 4, type: int, read_from: second_task, doc: Gradient steps on a disguised image.}
            disguise_step_size:
              {default: 0.144, read_from: second_task, doc: The root mean square of a step over normalised pixels.}
      settings: {drift: closed_form_disguised, classifier: mahalanobis, lr_decay: cosine, lr: 0.04, pooled_stages: 4}
      recipes:
        resnet18_tinyimagenet: {disguised_pool: 10000}
        resnet18_imagenet: {disguised_pool: 4000, lwf_weight: 5}
        resnet_tiny:
          {batch_size: 32, lr: 0.03, first_stretch: 1.5, disguised_pool: 2000, fit_disguised: 1000, disguised_share: 0.5}
        resnet_digits: {disguised_pool: 300, fit_disguised: 200}

    er:
      name: ER
      doc: Joins each batch with one from a reservoir of real images.
      paper: Chaudhry et al. 2019
      matches_figure: the MNIST table of Buzzega et al. 2020, but not on Rotated MNIST
      matches_code: aimagelab/mammoth at 6a37124
      part: {class: cl_core.vision.methods.er.Er, effort: [2, 2], uses: [buffer]}
      settings: {head: linear}
      recipes:
        resnet18:
          <<: &mammoth
            {batch_size: 32, first_epochs: 50, epochs: 50, first_lr: 0.1, lr: 0.1, first_milestones: [0.7, 0.9],
             milestones: [0.7, 0.9], first_weight_decay: 0, weight_decay: 0, momentum: 0, brightness: 0, autoaugment: false}
          buffer_offers: every_epoch
        resnet_tiny: {buffer_size: 500}
        mlp_mnist: {lr: 0.01}

    der:
      name: DER
      doc: Holds images from a reservoir to the logits that they once had.
      paper: Buzzega et al. 2020, Dark experience for general continual learning
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.der.Der
        effort: [2, 2]
        uses: [buffer]
        declares:
          der_alpha: &der_alpha {default: 0.3, doc: Weight of the squared error of the logits.}
      settings: {head: linear}
      recipes:
        resnet18: &der_with_buffer
          <<: &der_schedule {<<: *mammoth, first_lr: 0.03, lr: 0.03, lr_drop: 0.2}
          buffer_offers: every_epoch
        resnet_tiny: &small_der {buffer_size: 500, first_lr: 0.03, lr: 0.02}
        mlp_mnist: {der_alpha: 0.2}

    der_pp:
      name: DER++
      doc: ER that also holds replayed images to the logits that they once had.
      paper: Buzzega et al. 2020, Dark experience for general continual learning
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.der_pp.DerPp
        effort: [3, 3]
        uses: [buffer]
        declares:
          der_alpha: *der_alpha
          der_beta: {default: 0.5, doc: Weight of the cross-entropy on replayed images.}
      settings: {head: linear}
      recipes:
        resnet18: *der_with_buffer
        resnet_tiny: *small_der
        mlp_mnist: {replay_batch_size: 128, der_alpha: 0.2, der_beta: 1}

    a_gem:
      name: A-GEM
      doc: Projects the gradient whenever it would raise the loss on images from the buffer.
      paper: Chaudhry et al. 2019
      matches_figure: the MNIST table of Buzzega et al. 2020, but not in every cell
      matches_code: aimagelab/mammoth at 6a37124
      part: {class: cl_core.vision.methods.a_gem.AGem, effort: [1, 2], uses: [buffer]}
      settings: {head: linear, buffer_policy: per_task}
      recipes:
        resnet18: *der_schedule
        resnet_tiny: *small_der
        mlp_mnist: {lr: 0.1, replay_batch_size: 128}

    si:
      name: SI
      doc: Anchors each weight by what it did to lower the earlier tasks' losses.
      paper: Zenke et al. 2017, Continual learning through synaptic intelligence
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.si.Si
        copies: 2
        declares:
          si_weight: {default: 1, read_from: second_task, doc: "c, the weight of the weighted squared distance."}
          si_damping: {default: 0.9, min: 1e-12, doc: "Xi, which is added to a weight's squared move."}
          si_clip: {default: 1, doc: "The largest entry of a gradient, or 0 for no limit."}
      settings: {head: linear}
      recipes:
        resnet18: {<<: *der_schedule, si_weight: 0.5, si_damping: 1}
        mlp_mnist: {lr: 0.1}

    online_ewc:
      name: Online EWC
      doc: Anchors the weights by a running sum of the tasks' Fisher diagonals, taken image by image.
      paper: Schwarz et al. 2018
      matches_figure: the MNIST table of Buzzega et al. 2020, on Split MNIST only
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.online_ewc.OnlineEwc
        copies: 2
        declares:
          ewc_lambda: {default: 10, read_from: second_task, doc: Weight of the weighted squared distance.}
          ewc_gamma: {default: 1, max: 1, read_from: second_task, doc: The share of the old sum that each task keeps.}
      settings: {head: linear}
      recipes:
        resnet18: *der_schedule
        mlp_mnist: {ewc_lambda: 90}

    gpm:
      name: GPM
      doc: Moves each layer only in directions that the old tasks' inputs to it leave free. It is made for a given task.
      paper: Saha et al. 2021
      matches_code: sahagobinda/GPM at 1a238ec
      part:
        class: cl_core.vision.methods.gpm.Gpm
        copies: 3
        traits: [local_cross_entropy]
        declares:
          gpm_images: {default: 125, type: int, min: 1, doc: Images of each task from which the bases are taken.}
          gpm_threshold: {default: 0.97, max: 1, doc: The share of a layer's inputs that its basis holds.}
          gpm_rise: {default: 0.003, read_from: second_task, doc: Added to that share with each task.}
      # Weight decay would move a layer in every direction. Under frozen BatchNorm, a long gradient makes it diverge.
      settings: {head: bias_free, momentum: 0, weight_decay: 0, first_weight_decay: 0, max_grad_norm: 2}
      recipes:
        mlp_mnist: {gpm_images: 300, gpm_threshold: 0.99, gpm_rise: 0, lr: 0.01, max_grad_norm: null}

    l2p:
      name: L2P
      doc: A frozen transformer, and a pool of prompts from which each image chooses.
      paper: Wang et al. 2022, Learning to prompt for continual learning
      matches_code: google-research/l2p at dd8836e
      part:
        class: cl_core.vision.methods.l2p.L2p
        effort: [1.2, 1.2]
        traits: [local_cross_entropy, needs_transformer, adds_weights]
        declares:
          l2p_pool: {default: 10, type: int, min: 1, fixed: true, doc: Prompts in the pool.}
          l2p_length: {default: 10, type: int, min: 1, fixed: true, doc: Tokens in a prompt.}
          l2p_chosen: {default: 4, type: int, min: 1, doc: Prompts that an image gets.}
          l2p_pull: {default: 1, doc: Weight of the match between an image and its prompts' keys.}
      # The authors' rate is 0.03 for 256 images.
      settings:
        <<: &level_adam
          {head: linear, optimiser: adam, encoder_lr_share: 1, first_lr: null, milestones: [], first_milestones: [],
           weight_decay: 0, first_weight_decay: 0}
        head_start: zeros
        max_grad_norm: 1
        batch_size: 16
        lr: 0.001875
      recipes:
        vit_b16: {epochs: 5}
        vit_tiny_cpu: &brief {epochs: 3, batch_size: 16}

    dual_prompt:
      name: DualPrompt
      doc: A frozen transformer, a prefix for all tasks, and a prefix for each task that a key chooses.
      paper: Wang et al. 2022
      matches_code: JH-LEE-KR/dualprompt-pytorch at 7eb457d, with batches of one image
      part:
        class: cl_core.vision.methods.dual_prompt.DualPrompt
        traits: &on_a_frozen_vit [local_cross_entropy, needs_transformer, adds_weights, own_adapters]
        grows: true
        declares:
          general_blocks: {default: 2, type: int, min: 1, fixed: true, doc: The first blocks get the general prefix.}
          general_length: {default: 5, type: int, min: 1, fixed: true, doc: "Its keys, and its values, in each block."}
          expert_blocks: {default: 3, type: int, min: 1, fixed: true, doc: The next blocks get the task's own prefix.}
          expert_length: {default: 5, type: int, min: 1, fixed: true, doc: "Its keys, and its values, in each block."}
          key_pull: {default: 1, doc: Weight of the cosine between an image and its task's key.}
      settings: {<<: *level_adam, head_start: zeros, max_grad_norm: 1, batch_size: 24, lr: 0.0028125}
      recipes:
        vit_b16: {epochs: 5}
        vit_b16_imagenet_r: {epochs: 50, lr: 0.00046875, expert_length: 20}
        vit_tiny_cpu: {<<: *brief, lr: 0.0140625}

    coda_prompt:
      name: CODA-Prompt
      doc: A frozen transformer, and prefixes that are weighted sums of components which each task adds.
      paper: Smith et al. 2023
      matches_code: GT-RIPL/CODA-Prompt at 6417d4f
      part:
        class: cl_core.vision.methods.coda_prompt.CodaPrompt
        traits: *on_a_frozen_vit
        grows: true
        declares:
          coda_blocks: {default: 5, type: int, min: 1, fixed: true, doc: The first blocks get a prefix.}
          coda_components: {default: 10, type: int, min: 1, fixed: true, doc: Components that a task adds to each block.}
          coda_length: {default: 4, type: int, min: 1, fixed: true, doc: "Keys, and values, of a component."}
      settings: {<<: *level_adam, lr: 1e-3, lr_decay: quarter_cosine}
      recipes:
        vit_b16_imagenet_r: {epochs: 50}
        vit_tiny_cpu: {lr: 5e-3}

    inflora:
      name: InfLoRA
      doc: A LoRA for each task on keys and values, within the directions that the old tasks' inputs leave free.
      paper: Liang and Li 2024
      matches_code: liangyanshuo/InfLoRA at e08b00e
      part:
        class: cl_core.vision.methods.inflora.InfLora
        traits: *on_a_frozen_vit
        grows: true
        declares:
          inflora_rank: {default: 10, type: int, min: 1, fixed: true, doc: Rank of each task's LoRA.}
          inflora_threshold: {default: 0.95, max: 1, doc: The share of a task's inputs that later tasks keep clear of.}
          inflora_rise:
            default: 0.005
            read_from: second_task
            doc: Added to that share with each task. The authors' rise would reach 1 just after the last task.
      settings: {<<: *level_adam, lr: 5e-4, lr_decay: quarter_cosine}
      recipes:
        vit_b16_imagenet_r: {epochs: 50, inflora_threshold: 0.98, inflora_rise: 0.002}
        vit_tiny_cpu: {lr: 2.5e-3}

    sd_lora:
      name: SD-LoRA
      doc: A LoRA for each task on queries and values. Old ones keep their direction, and their sizes are learned anew.
      paper: Wu et al. 2025
      matches_code: WuYichen-97/SD-Lora-CL at 8bacded
      part:
        class: cl_core.vision.methods.sd_lora.SdLora
        traits: *on_a_frozen_vit
        grows: true
        declares:
          sd_rank: {default: 10, type: int, min: 1, fixed: true, doc: Rank of each task's LoRA.}
          sd_magnitude: {default: 0.8, doc: Where every magnitude starts in each task.}
      settings: {<<: *level_adam, optimiser: sgd, lr: 8e-3}
      recipes:
        vit_b16_imagenet_r: {lr: 1e-2}

    ease:
      name: EASE
      doc: Adapters for each task, and prototypes in every task's subspace, of which the missing ones are estimated.
      paper: Zhou et al. 2024, Expandable subspace ensemble for pre-trained model-based class-incremental learning
      matches_code: sun-hailong/LAMDA-PILOT at 2647455
      part:
        class: cl_core.vision.methods.ease.Ease
        traits: [local_cross_entropy, needs_transformer, adds_weights, own_adapters, needs_growing_head, ends_with_prototypes]
        grows: true
        declares:
          ease_width: {default: 64, type: int, min: 1, fixed: true, doc: Hidden size of an adapter.}
          ease_alpha: {default: 0.1, read_from: evaluation, doc: "The weight of all other subspaces together, where a class's own has 1."}
      settings:
        {head: cosine, head_scale: 1, encoder_lr_share: 1, batch_size: 48, lr: 0.025, first_lr: null, lr_decay: cosine,
         weight_decay: 5e-4}
      recipes:
        vit_b16_imagenet_r: {batch_size: 16, lr: 0.05, weight_decay: 5e-3, first_weight_decay: 5e-3}
        vit_tiny_cpu: {<<: *brief, lr: 0.125}

    icarl:
      name: iCaRL
      doc: Trains on herded exemplars too, distils the old sigmoids, and takes the nearest mean of the exemplars.
      paper: Rebuffi et al. 2017
      matches_code: aimagelab/mammoth at 6a37124
      part: {class: cl_core.vision.methods.icarl.Icarl, effort: [1, 1.8], uses: [buffer], traits: [keeps_every_class]}
      settings: {head: linear}
      recipes:
        # The source's rate of 2 is for a mean over 100 classes, and this loss is their sum.
        resnet18:
          {first_epochs: 70, epochs: 70, first_lr: 0.02, lr: 0.02, first_milestones: [0.7, 0.9], milestones: [0.7, 0.9],
           lr_drop: 0.2, first_weight_decay: 1e-3, weight_decay: 1e-3, brightness: 0, autoaugment: false}
        resnet_tiny: {buffer_size: 500, first_lr: 0.03, lr: 0.02}
        mlp_mnist: {lr: 0.01}

    simplecil:
      name: SimpleCIL
      doc: A pretrained encoder that never trains, and the nearest mean.
      paper: Zhou et al. 2024, Revisiting class-incremental learning with pre-trained models
      part: {class: cl_core.vision.methods.simplecil.Untrained, traits: [frozen, untrained, encodes_once]}
      settings: {classifier: nearest_mean}

    ranpac:
      name: RanPAC
      doc: The same encoder, and ridge regression on wide random features. It is RanPAC without its adapter.
      paper: McDonnell et al. 2023
      matches_code: its authors' release
      base: simplecil
      settings: {classifier: random_projection}
      recipes: &narrower {resnet_tiny: {ranpac_features: 1000}, pretrained_small: {ranpac_features: 3000}, vit_tiny_cpu: {ranpac_features: 3000}}

    ranpac_adapter:
      name: RanPAC + adapter
      doc: RanPAC on an encoder that adapters have fitted to the first task.
      paper: McDonnell et al. 2023
      part:
        class: cl_core.vision.methods.ranpac_adapter.FirstTaskAdapter
        version: 2
        traits: [frozen, encodes_once, adds_weights]
        declares:
          adapter_width: {default: 64, type: int, min: 1, fixed: true, doc: Hidden size of an adapter.}
      settings: {classifier: random_projection, head: cosine, encoder_lr_share: 1, lr_decay: cosine}
      recipes: {<<: *narrower, vit_b16: {batch_size: 48, head_scale: 1}}

    slca:
      name: SLCA
      doc: Tunes the encoder slowly, and then aligns the head on draws from each class's Gaussian.
      paper: Zhang et al. 2023
      matches_code: its authors' release
      part: {class: cl_core.vision.methods.slca.SlowLearner, traits: [local_cross_entropy]}
      settings: {head: linear, encoder_lr_share: 0.01, classifier: aligned_head}

    task_arithmetic:
      name: Task arithmetic
      doc: Fine-tunes the base weights on each task alone, and adds up the changes.
      paper: Ilharco et al. 2023
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.vision.methods.merging.TaskArithmetic
        traits: [local_cross_entropy, merges]
        copies: 2
        declares:
          merge_scale: &vision_merge_scale
            {default: 0.4, read_from: evaluation, fixed: true, doc: Multiplies the merged vector of task arithmetic.}
      settings: {classifier: nearest_mean}

    ties:
      name: TIES
      doc: Merges each task's largest changes, where they agree in sign.
      paper: Yadav et al. 2023
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.vision.methods.merging.Ties
        traits: [local_cross_entropy, merges]
        copies: 4
        declares:
          merge_scale: {<<: *vision_merge_scale, default: 1, doc: Multiplies the merged vector of TIES.}
          ties_density: {default: 0.2, max: 1, fixed: true, doc: The share of a task vector that is kept.}
      settings: {classifier: nearest_mean}

    magmax:
      name: MagMax
      doc: Fine-tunes in sequence, and keeps each weight's largest change.
      paper: Marczak et al. 2024
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.vision.methods.merging.MagMax
        traits: [local_cross_entropy, merges]
        copies: 3
        declares:
          merge_scale: {<<: *vision_merge_scale, default: 0.5, doc: Multiplies the merged vector of MagMax.}
      settings: {classifier: nearest_mean}

  drifts:
    closed_form:
      <<: &closed_form {class: cl_core.vision.drift.closed_form.ClosedForm, covariances: 1}
      uses: [augmentation]
      declares: &closed_form_settings
        fit_views: {default: 2, type: int, doc: "Augmented views of the new images, beside the plain one."}
        fit_ridge: {default: 1e-3, min: 1e-12, doc: Shrinks the linear map toward the identity.}
        residual_weight: {default: 1, doc: The share of the residuals' covariance that each old class gains.}
        random_features: {default: 1024, type: int, doc: "ReLU features that correct the means, or 0 for none."}
        random_features_ridge: {default: 0.1, min: 1e-12, doc: Shrinks that correction toward zero.}
    closed_form_decoded:
      <<: *closed_form
      uses: [augmentation, decoder]
      declares:
        <<: *closed_form_settings
        decoded_weight: {default: 0.3, doc: "Weight of all decoded images, where all real ones weigh 1."}
    closed_form_varied:
      class: cl_core.vision.drift.varied.VariedClosedForm
      covariances: 1
      uses: [augmentation]
      declares:
        <<: *closed_form_settings
        random_features: {default: 2048, type: int, doc: "ReLU features that correct the means, or 0 for none."}
        random_features_ridge: {default: 0.03, min: 1e-12, doc: Shrinks that correction toward zero.}
        fit_nudged: {default: 2000, type: int, min: 1, doc: New images that are nudged toward draws from the old classes.}
        nudge_steps: {default: 3, type: int, doc: Gradient steps on each of them.}
        nudge_size: {default: 0.06, doc: The root mean square of a step over normalised pixels.}
        fit_turned: {default: 4000, type: int, doc: "New images that are turned, and have their colours shuffled."}
        varied_weight: {default: 1, doc: "Weight of all those images, where all real ones weigh 1."}
    closed_form_disguised:
      class: cl_core.vision.drift.disguised.DisguisedClosedForm
      covariances: 1
      uses: [augmentation]
      declares:
        <<: [*closed_form_settings, *disguise]
        fit_disguised: {default: 10000, type: int, min: 1, doc: Disguised images that the map is fitted on too.}
        disguised_weight: {default: 1, doc: "Weight of all disguised images, where all real ones weigh 1."}
    dpcr:
      class: cl_core.vision.drift.dpcr.Dpcr
      traits: [fits_whole_map]
      uses: [augmentation]
      covariances: 1
      declares:
        dpcr_rank_tolerance:
          default: 0
          max: 1
          doc: A class's subspace leaves out eigenvalues below this share of its largest. At 0, as in the code, it is whole.
    apr:
      class: cl_core.vision.drift.apr.AprDrift
      covariances: 1
      declares:
        transfer_images: {default: 1000, type: int, min: 1, doc: New images disguised per old class.}
        transfer_steps: {default: 9, type: int, doc: Gradient steps on them.}
        transfer_epochs: {default: 64, type: int, doc: "Passes of the fit of a class's map, with Adam."}
        transfer_lr: {default: 1e-4, min: 1e-12, doc: Its learning rate.}
    sdc:
      class: cl_core.vision.drift.sdc.Sdc
      declares:
        sdc_width: {default: 0.3, min: 1e-6, doc: Width of the Gaussian kernel.}
    adc:
      class: cl_core.vision.drift.adc.Adc
      declares:
        adc_images: {default: 100, type: int, min: 1, doc: New images disguised per old class.}
        adc_steps: {default: 3, type: int, doc: Gradient steps on them.}
        adc_step_size: {default: 25, doc: The length of a step over the whole batch.}
    none: {class: cl_core.vision.prototypes.DriftEstimator}
    ldc: {class: cl_core.vision.drift.ldc.Ldc, uses: [adapter]}
    pdr: {class: cl_core.vision.drift.pdr.Pdr, uses: [adapter, decoder]}
    # The planner takes the true class means in its place.
    oracle: {class: cl_core.vision.prototypes.DriftEstimator, old_data: replayed}

  classifiers:
    head: {class: cl_core.vision.fitted.plain.OwnHead, id: Head}
    nearest_mean: {class: cl_core.vision.fitted.plain.NearestMean, reads_prototypes: true}
    mahalanobis:
      class: cl_core.vision.fitted.moments.Mahalanobis
      reads_prototypes: true
      covariances: 1
      declares:
        mahalanobis_shrink: {default: 0.02, min: 1e-9, doc: The share of the mean variance that is added to the diagonal.}
        mahalanobis_unit:
          default: true
          type: bool
          doc: First scale points and means to one distance from the centre of all means.
    correlation:
      class: cl_core.vision.fitted.moments.PerClassCorrelation
      reads_prototypes: true
      covariances: 1
      declares:
        correlation_shrink: {default: 24, min: 1e-6, doc: "How many times its mean is added to the diagonal, and to the rest."}
    fecam:
      class: cl_core.vision.fitted.moments.Fecam
      reads_prototypes: true
      covariances: 0.5
      declares:
        fecam_shrink: {default: 1, min: 1e-6, doc: "As `correlation_shrink`, applied twice."}
    ridge:
      class: cl_core.vision.fitted.moments.Ridge
      reads_prototypes: true
      covariances: 1
      declares:
        ridge_weight: {default: 200, min: 1e-9, doc: Gamma.}
    translated_svm:
      class: cl_core.vision.fitted.svm.TranslatedSvm
      reads_prototypes: true
      traits: [fitted]
      declares:
        svm_c: {default: 1, min: 1e-12, doc: The SVM's C.}
    random_projection:
      class: cl_core.vision.fitted.ranpac.RandomProjection
      version: 2
      reads_prototypes: true
      traits: [fitted, accumulates]
      declares:
        ranpac_features: {default: 10000, type: int, min: 1, is_squared: true, doc: Random ReLU features.}
        ranpac_penalty:
          default: 0
          is_tuned: true
          doc: Lambda. At 0 it is chosen after each task, on a fifth of its training images. A small task keeps the earlier one.
    aligned_head:
      class: cl_core.vision.fitted.alignment.AlignedHead
      reads_prototypes: true
      covariances: 1
      traits: [fitted, refines_head]
      declares:
        align_epochs: {default: 5, type: int, min: 1, doc: "Epochs, each of 256 draws per class."}
        align_lr: {default: 0.01, min: 1e-12, doc: "SGD's rate, which falls along a cosine."}
        align_temperature: {default: 0.1, min: 1e-6, doc: "Divides the logits, after their mean norm per task."}
