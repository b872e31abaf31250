# The shipped methods. docs/reference/plug-ins.md has the keys of an entry. A default never changes.
methods:
  text:
    finetune:
      name: Finetune
      doc: Trains the model on each task in turn, and does nothing against forgetting.
      part: {class: cl_core.text.methods.finetune.Finetune, uses: [peft], encoder_decoder: true}

    zero_shot:
      name: Zero-shot
      doc: Scores the backbone without any training, which shows how much the other methods have learned.
      part: {class: cl_core.text.methods.zero_shot.ZeroShot, effort: [0, 0], encoder_decoder: true, traits: [untrained]}

    nearest_embedding:
      name: Nearest embedding
      doc: >-
        Embeds each text with a frozen sentence encoder, expands the embedding into random features, and predicts the
        label whose mean is nearest after whitening. It works only if the answers are labels. It is cl-core's own
        baseline.
      part:
        class: cl_core.text.methods.nearest_embedding.NearestEmbedding
        uses: [embedding]
        needs_task_id: {label_choice: task}
        declares:
          embedding_features:
            default: 3000
            type: int
            min: 1
            fixed: true
            is_squared: true
            doc: The number of random ReLU features that each embedding is expanded into.
          embedding_shrink:
            default: 0.2
            min: 1e-3
            read_from: evaluation
            doc: >-
              The constant that is added to the diagonal of the within-label scatter matrix, which regularises the
              whitening.
          label_choice:
            default: all
            type: [all, task]
            read_from: evaluation
            doc: >-
              The labels that compete when a task is scored. `all` means every label so far, and `task` means only that
              task's own.

    multi:
      name: Multi
      doc: Trains once on all tasks together, and so serves as the upper bound.
      part: {class: cl_core.text.methods.finetune.Finetune, uses: [peft], encoder_decoder: true, old_data: joint}

    ewc:
      name: EWC
      doc: >-
        Elastic weight consolidation. A quadratic penalty pulls the weights that were important for earlier tasks back
        to their old values.
      paper: Kirkpatrick et al. 2017, Overcoming catastrophic forgetting in neural networks
      part:
        class: cl_core.text.methods.ewc.Ewc
        traits: [flat_weights]
        encoder_decoder: true
        uses: [peft]
        copies: 2
        declares:
          ewc_weight:
            default: 1e6
            read_from: second_task
            doc: >-
              The weight of the penalty, which the paper calls lambda. A good value depends on the backbone, so tune it.
          fisher_examples:
            default: 1000
            type: int
            min: 1
            doc: >-
              The number of examples per task from which the weights' importances (the Fisher diagonal) are estimated.
      recipes:
        gpt2_tiny: {ewc_weight: 1e7}

    si:
      name: SI
      doc: >-
        Synaptic intelligence. A quadratic penalty holds each weight in place, in proportion to how much it helped to
        lower the earlier tasks' losses.
      paper: Zenke et al. 2017, Continual learning through synaptic intelligence
      part:
        class: cl_core.text.methods.si.Si
        traits: [flat_weights]
        encoder_decoder: true
        uses: [peft]
        copies: 2
        declares:
          si_weight:
            default: 1
            read_from: second_task
            doc: The weight of the penalty, which the paper calls c. The default has not been tuned on text.
          si_damping:
            default: 1e-3
            min: 1e-12
            doc: >-
              The paper's xi. A weight's importance is divided by its squared change plus this constant, so that it
              stays bounded.
          si_clip: {default: 0, doc: Each entry of the gradient is clipped to this absolute value. 0 turns that off.}

    adapter:
      name: Adapter
      doc: >-
        Trains separate adapters for each task on a frozen backbone. At test time it uses the adapters that give the
        input the lowest perplexity.
      paper: Madotto et al. 2021, Continual learning in task-oriented dialogue systems
      part:
        class: cl_core.text.methods.adapter.Adapter
        uses: [frozen]
        needs_task_id: {routing: task_id}
        grows: true
        declares:
          bottleneck: {default: 50, fixed: true, type: int, min: 1, doc: The hidden size of each adapter.}
          routing:
            default: perplexity
            type: [perplexity, task_id]
            read_from: evaluation
            doc: >-
              How the adapters are chosen at test time. `perplexity` chooses by the input, and `task_id` is told the
              true task.
      recipes:
        gpt2: {lr: 6.25e-3, batch_size: 80, micro_batch_size: 8}
        gpt2_tiny: {lr: 1e-2, bottleneck: 128}

    acm:
      name: ACM
      doc: >-
        Adaptive compositional modules. For each layer it decides whether a new task reuses an old adapter or gets a new
        one. It replays pseudo-samples to protect the adapters that are reused.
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
            lamol_lm_weight:
              default: 0.25
              doc: The weight of the language-modelling loss, which teaches the model to generate whole examples.
            question_weight:
              {default: 5, doc: "The weight, within the loss, of the token that marks the end of the input."}
          bottleneck: {default: 48, fixed: true, type: int, min: 1, doc: The hidden size of each adapter.}
          decision_epochs:
            default: 6
            type: int
            min: 1
            doc: The number of epochs in the stage that decides which adapters to reuse.
          reuse_bias:
            default: 0.15
            doc: >-
              The initial advantage of old adapters over the new one in that decision, which the paper calls c0. Use 0.05
              for dissimilar tasks.
          entropy_weight:
            default: 0.01
            doc: >-
              The weight of a penalty on the entropy of each layer's choice, which pushes the layer toward one adapter.
          decision:
            default: learned
            type: [learned, new, reuse]
            doc: >-
              `learned` runs the decision stage. `new` skips it and always adds an adapter, and `reuse` skips it and
              always reuses one.
          train_unused:
            default: true
            type: bool
            doc: >-
              Replay also trains the old adapters that the new task does not use. Set it to false for dissimilar tasks.
      settings: &lamol_sampling
        {top_k: 20, top_p: 1, temperature: 1, replay_refills: 0, drop_duplicates: false, keep_unended: false,
         drop_slotless: false}
      recipes:
        gpt2: {lr: 1.75e-4, epochs: 9}
        gpt2_tiny: {lr: 1e-2, decision_epochs: 4}

    o_lora:
      name: O-LoRA
      doc: >-
        Trains one LoRA adapter for each task, with a penalty that keeps it orthogonal to the adapters of earlier tasks.
      paper: Wang et al. 2023, Orthogonal subspace learning for language model continual learning
      matches_code: cmnfriend/O-LoRA at 07117e1
      part:
        class: cl_core.text.methods.o_lora.OLora
        encoder_decoder: true
        uses: [frozen]
        grows: true
        declares:
          <<: &lora
            lora_rank: {default: 8, fixed: true, type: int, min: 1, doc: The rank of each task's LoRA adapter.}
            lora_alpha:
              {default: 32, fixed: true, doc: An adapter's output is multiplied by this value divided by the rank.}
            lora_dropout: {default: 0.1, max: 0.99, doc: The dropout rate on an adapter's input.}
          orthogonality_weight:
            default: 0.5
            doc: >-
              The weight of the penalty on overlap between the new adapter and earlier ones, known as lambda 1.
          lora_norm_weight:
            default: 0
            doc: The weight of a penalty on the norms of the new adapter's matrices, known as lambda 2.
      recipes:
        gpt2: {lr: 1e-3}
        gpt2_tiny: {lr: 1e-2, lora_rank: 32, lora_alpha: 128, lora_dropout: 0}

    sapt:
      name: SAPT
      doc: >-
        Trains one LoRA adapter for each task, and mixes the adapters for each input with a shared attention module.
        Generated inputs of old tasks keep that module from forgetting.
      paper: Zhao et al. 2024
      part:
        class: cl_core.text.methods.sapt.Sapt
        effort: [2, 2.5]
        uses: [frozen]
        grows: true
        declares:
          <<: *lora
          reflection_weight:
            default: 0.5
            doc: >-
              The weight of the KL divergence that keeps the attention on generated inputs at its earlier values. The
              paper calls it lambda.
          pseudo_input_ratio:
            default: 0.02
            doc: The number of generated inputs that are kept for each task, as a fraction of its training examples.
          writer_lr:
            default: 1e-3
            min: 1e-12
            doc: The learning rate of the separate LoRA adapter that learns to generate inputs.
      recipes:
        gpt2: {lr: 3e-4, lora_rank: 4}
        gpt2_tiny: {writer_lr: 1e-2, lr: 1e-2, lora_rank: 32, lora_alpha: 128, lora_dropout: 0}

    inscl:
      name: InsCL
      doc: >-
        Replays real examples of old tasks. The more a task's instruction differs from the new task's, the more of its
        examples are replayed.
      paper: Wang et al. 2024
      part:
        class: cl_core.text.methods.inscl.Inscl
        encoder_decoder: true
        uses: [peft, rehearsal]
        first_task: finetune
        old_data: replayed
        declares:
          examples_per_old_task:
            default: 200
            type: int
            doc: The total number of replayed examples is this value times the number of old tasks.
          replay_limit:
            default: 0
            type: int
            doc: >-
              An upper limit on that total, or 0 for none. For comparison, PCGR replays 600 pseudo-samples in its
              paper's setup.
      settings: {replay_schedule: mixed}

    er:
      name: ER
      doc: >-
        Experience replay. It keeps a buffer of real examples by reservoir sampling, and adds a batch from the buffer to
        every training batch.
      paper: Chaudhry et al. 2019
      part: {class: cl_core.text.methods.er.Er, encoder_decoder: true, effort: [2, 2], uses: [peft, buffer]}
      settings: {buffer_size: 200}

    a_gem:
      name: A-GEM
      doc: >-
        Averaged gradient episodic memory. If an update would raise the loss on a batch from the buffer, the conflicting
        component is projected out of the gradient.
      paper: Chaudhry et al. 2019
      part:
        {class: cl_core.text.methods.a_gem.AGem, traits: [flat_weights], encoder_decoder: true, effort: [1, 2], uses: [peft, buffer]}
      settings: {buffer_size: 200, buffer_policy: per_task}

    task_arithmetic:
      name: Task arithmetic
      doc: >-
        Fine-tunes the base weights on each task separately. The change in the weights is that task's vector, and the
        scored model adds the scaled sum of these vectors to the base weights.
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
            default: 0.4
            read_from: evaluation
            doc: The factor on the merged change in the weights, before it is added to the base weights.

    ties:
      name: TIES
      doc: >-
        Fine-tunes the base weights on each task separately, and merges the changes. It keeps only each task's largest
        changes, elects a sign for each weight, and averages the changes with that sign.
      paper: Yadav et al. 2023
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.text.methods.merging.Ties
        traits: [merges]
        encoder_decoder: true
        uses: [peft]
        copies: 4
        declares:
          merge_scale:
            <<: *text_merge_scale
            default: 1
            doc: The factor on the merged change in the weights, before it is added to the base weights.
          ties_density:
            default: 0.2
            max: 1
            fixed: true
            doc: The fraction of each task's weight changes that is kept, choosing those of the largest magnitude.

    magmax:
      name: MagMax
      doc: >-
        Fine-tunes on the tasks in sequence. For each weight, the scored model takes the largest change from the base
        weights that any task has left.
      paper: Marczak et al. 2024
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.text.methods.merging.MagMax
        traits: [merges]
        encoder_decoder: true
        uses: [peft]
        copies: 3
        declares:
          merge_scale:
            <<: *text_merge_scale
            default: 0.5
            doc: The factor on the merged change in the weights, before it is added to the base weights.

    lamol_t:
      name: LAMOL-t
      doc: >-
        The language model learns both to answer and to generate whole examples, and replays its own pseudo-samples of
        old tasks. Each task has its own token that starts generation.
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
      doc: The same as LAMOL-t, but all tasks share one token that starts generation.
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
      doc: >-
        A variational autoencoder, conditioned on the task's prompt, generates inputs of old tasks. The teacher answers
        them, and the model is distilled from the teacher on them.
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
      doc: >-
        PCLL with a Dirichlet distribution for the latent vector, and with the Jensen-Shannon divergence for
        distillation.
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
      doc: >-
        Prototype conditioned generative replay. A variational autoencoder generates pseudo-samples from a prototype of
        each old task, and the prototypes are corrected for drift. It follows the authors' released code.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      matches_code: its authors' release, with their latent and without padding
      part:
        class: cl_core.text.methods.pcgr.Pcgr
        effort: [2.5, 5.5]
        uses: [peft, latent, replay, rehearsal, distillation, shift]
        needs_task_id: true
        declares: &pcgr_networks
          latent_hidden:
            default: 128
            fixed: true
            type: int
            min: 1
            doc: The hidden size of the autoencoder's prior network and recognition network.

    pcgr_no_pse:
      name: PCGR w/o PSE
      doc: An ablation of PCGR without prototype shift estimation (PSE), so its prototypes stay stale.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      base: pcgr
      settings: {shift_mean: false, shift_scale: false}

    pcgr_no_prototype:
      name: PCGR w/o prototypes
      doc: An ablation of PCGR that has a standard normal prior in place of prototypes.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      part:
        class: cl_core.text.methods.pcgr.PcgrNoPrototype
        effort: [2.5, 5.5]
        uses: [peft, latent, replay, rehearsal, distillation]
        needs_task_id: true
        declares: *pcgr_networks

    pcgr_printed:
      name: PCGR as printed
      doc: PCGR as the paper's equations describe it, where they differ from the authors' code.
      paper: Chen and Zeng 2025, Prototype conditioned generative replay for continual learning in NLP
      base: pcgr
      settings: {answer_weight: 1, lm_weight: 1, kl_cycles: 0, kl_per_token: true, replay_schedule: mixed, distill_on: all}

    pcgr_plus:
      name: PCGR+
      doc: >-
        This is cl-core's own extension of PCGR. It gives the answers more weight, selects pseudo-samples that cover the
        labels, varies them each time they are replayed, and measures a prototype's drift on its own task's
        pseudo-samples.
      base: pcgr
      settings: &pcgr_plus
        {answer_weight: 3, replay_candidates: 8, replay_redraw: 0.5, replay_noise: 0.15, shift_from: pseudo_samples}

    pcgr_guarded:
      name: PCGR+ guarded
      doc: >-
        This is cl-core's own extension of PCGR+, which protects what the backbone knew before the first task. It also
        distils from the original pretrained model, on texts that this model generates.
      part:
        class: cl_core.text.methods.pcgr_guarded.GuardedPcgr
        effort: [3.5, 6.5]
        uses: [peft, latent, replay, rehearsal, distillation, shift]
        needs_task_id: true
        declares:
          <<: *pcgr_networks
          guard_weight: {default: 3, doc: The weight of the mean KL divergence from the original pretrained model.}
          guard_texts:
            default: 64
            type: int
            min: 1
            doc: The number of texts that the original model generates before each task.
          guard_tokens: {default: 32, type: int, min: 1, doc: "The length of each of those texts, in tokens."}
          guard_batch_size: {default: 2, type: int, min: 1, doc: The number of those texts in each update.}
      settings: *pcgr_plus

  # A vision method is an objective (its `part`, or its base's), a drift estimator and a classifier.
  vision:
    finetune:
      name: Finetune
      doc: >-
        Trains on each task in turn with a cross-entropy over all classes so far, and does nothing against forgetting.
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part: {class: cl_core.vision.methods.finetune.Finetune}

    joint:
      name: Joint
      doc: Trains once on all classes together, and so serves as the upper bound.
      matches_figure: the MNIST table of Buzzega et al. 2020
      part: {class: cl_core.vision.methods.finetune.Finetune, old_data: joint}

    lwf:
      name: LwF
      doc: >-
        Learning without forgetting. It distils the teacher's logits for the old classes on the new task's images, and
        classifies with its head.
      paper: Li and Hoiem 2017, Learning without forgetting
      matches_code: G-U-N/PyCIL at 87cc411
      part:
        class: cl_core.vision.methods.lwf.Lwf
        effort: [1, 1.3]
        traits: [local_cross_entropy]
        first_task: finetune
        declares: &lwf
          lwf_weight: {default: 10, doc: The weight of the distillation loss.}
          lwf_temperature:
            {default: 2, min: 0.01, doc: "The distillation temperature, which divides the old classes' logits."}
      recipes: &lwf_recipes
        resnet18_imagenet: {lwf_weight: 5}
        resnet_digits: {lwf_weight: 3}
        digits_drift: {lwf_weight: 1}
        mlp_mnist: {lwf_weight: 1, cross_entropy_over: all_classes, weight_decay: 5e-4, first_weight_decay: 5e-4}

    ncm:
      name: NCM
      doc: >-
        Nearest class mean. It trains the encoder as LwF does, and predicts the class with the nearest prototype. The
        prototypes are not corrected for drift.
      base: lwf
      settings: {classifier: nearest_mean}

    ldc:
      name: LDC
      doc: >-
        Learnable drift compensation. It is NCM with prototypes that are corrected by a linear map from old features to
        new ones. The map is learned on the new task's images.
      paper: Gomez-Villa et al. 2024, Exemplar-free continual representation learning via learnable drift compensation
      matches_code: its authors' release
      base: ncm
      settings: {drift: ldc}

    pdr:
      name: PDR
      doc: >-
        Prototype decoding and re-encoding. It is LDC, but the linear map also learns from images of old classes, which
        a decoder generates from their prototypes.
      paper: Prototype decoding and re-encoding for class-incremental learning (anonymous, under review)
      base: ncm
      settings: {drift: pdr}

    oracle:
      name: Oracle
      doc: >-
        NCM with the true class means, which it recomputes from the old training images. It is the bound that shows what
        perfect drift correction would reach.
      base: ncm
      settings: {drift: oracle}

    sdc:
      name: SDC
      doc: >-
        Semantic drift compensation. It is NCM, but each prototype is moved by the mean drift of the new task's images
        near it.
      paper: Yu et al. 2020, Semantic drift compensation for class-incremental learning
      base: ncm
      settings: {drift: sdc}

    adc:
      name: ADC
      doc: >-
        Adversarial drift compensation. It is NCM, but each prototype is moved by the mean drift of new images that have
        been disguised as its class.
      paper: Goswami et al. 2024
      base: ncm
      settings: {drift: adc}

    ewc:
      name: EWC
      doc: >-
        Elastic weight consolidation. A quadratic penalty pulls the weights that were important for earlier tasks back
        to their old values.
      paper: Kirkpatrick et al. 2017, Overcoming catastrophic forgetting in neural networks
      matches_code: G-U-N/PyCIL at 87cc411
      part:
        class: cl_core.vision.methods.ewc.Ewc
        version: 3
        traits: [local_cross_entropy]
        copies: 2
        declares:
          ewc_weight:
            default: 1000
            read_from: second_task
            doc: The weight of the penalty, which is half the importance-weighted squared distance from the old weights.
          fisher_cap: {default: 1e-4, doc: The upper limit on a weight's importance.}
      settings: {head: linear}
      recipes:
        resnet18: {epochs: 180, first_epochs: 200, lr: 0.1, milestones: [0.389, 0.667, 0.833], autoaugment: false}

    pass:
      name: PASS
      doc: >-
        Prototype augmentation and self-supervision. It trains the head on old prototypes with added noise, distils the
        teacher's features, and learns each class in four rotations.
      paper: Zhu et al. 2021, Prototype augmentation and self-supervision for incremental learning
      matches_code: G-U-N/PyCIL at 87cc411
      part:
        class: cl_core.vision.methods.pass_.Pass
        effort: [4, 5.3]
        reads_prototypes: true
        declares: &prototype_rehearsal
          logit_temperature:
            {default: 0.1, min: 1e-6, doc: The temperature that divides the logits in the cross-entropy.}
          prototype_weight:
            {default: 10, read_from: second_task, doc: The weight of the cross-entropy on the old classes' prototypes.}
          feature_weight:
            default: 10
            read_from: second_task
            doc: The weight of the distance between the model's features and the teacher's.
      settings: &adam {head: linear, optimiser: adam, first_lr: 1e-3, lr: 1e-3, first_weight_decay: 2e-4}
      recipes:
        resnet18: &pass_schedule
          {batch_size: 64, first_epochs: 101, epochs: 101, first_milestones: [0.446, 0.891], milestones: [0.446, 0.891],
           autoaugment: false}
        # In a few hundred steps, the source's weights keep a new task from being learned at all.
        resnet_tiny: {prototype_weight: 1, feature_weight: 0.3}

    ssre:
      name: SSRE
      doc: >-
        Self-sustaining representation expansion. For each new task it freezes the encoder, trains side branches beside
        its convolutions, and then merges the branches into them.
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
      doc: Trains the encoder on the first task only, and predicts the class with the nearest prototype.
      part: {class: cl_core.vision.methods.finetune.Finetune, traits: [frozen]}
      settings: {classifier: nearest_mean}

    fetril:
      name: FeTrIL
      doc: >-
        Freezes the encoder after the first task, and classifies with a linear SVM. It makes up features for each old
        class by translating those of a new class onto the old prototype.
      paper: Petit et al. 2023
      matches_code: G-U-N/PyCIL at 87cc411
      base: frozen
      settings: {classifier: translated_svm, head: linear}
      recipes:
        resnet18: {lr_decay: cosine}

    abd:
      name: ABD
      doc: >-
        Always be dreaming. It replays images that a generator makes by inverting the teacher. The loss that separates
        old classes from new ones trains only the head.
      paper: Smith et al. 2021, Always be dreaming
      part:
        class: cl_core.vision.methods.abd.Abd
        effort: [1, 3]
        traits: [local_cross_entropy]
        uses: [generator]
        first_task: finetune
        declares:
          abd_weight:
            default: 0.1
            doc: >-
              The weight of the distillation loss, which compares the model's and the teacher's features after passing
              both through the teacher's head.
      settings: {head: linear}
      recipes:
        resnet18:
          {generator_steps: 10000, first_epochs: 250, epochs: 250, lr: 0.1, first_milestones: [0.4, 0.6, 0.8],
           milestones: [0.4, 0.6, 0.8], first_weight_decay: 2e-4, brightness: 0, autoaugment: false}

    r_dfcil:
      name: R-DFCIL
      doc: >-
        Replays generated images, on which it distils the old logits. On real images it distils only the angles between
        features. A second stage then trains the head alone.
      paper: Gao et al. 2022
      matches_code: its authors' release, in the first stage only
      part:
        class: cl_core.vision.methods.r_dfcil.RDfcil
        effort: [1, 3.3]
        traits: [local_cross_entropy, needs_two_classes, needs_growing_head, several_passes]
        uses: [generator]
        first_task: finetune
        declares: &r_dfcil_weights
          local_weight: {default: 0.5, read_from: second_task, doc: The weight of the cross-entropy.}
          hard_weight:
            default: 0.15
            read_from: second_task
            doc: The weight of the loss on how far the old classes' logits on generated images are from the teacher's.
          relational_weight:
            default: 0.5
            read_from: second_task
            doc: The weight of the loss on how far the angles between real images' features are from the teacher's.
          refine_share:
            default: 0.25
            read_from: second_task
            doc: The number of epochs in the second stage, which trains only the head, as a fraction of `epochs`.
          refine_lr: {default: 0.005, read_from: second_task, doc: The learning rate of the second stage.}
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
      doc: >-
        Extends R-DFCIL. Its generator also matches stored statistics of the features, and a penalty balances the norms
        of the head's weights for old and new classes.
      paper: Wang et al. 2025, arXiv 2401.06548
      part:
        class: cl_core.vision.methods.ccil.Ccil
        effort: [1, 3.3]
        traits: [local_cross_entropy, needs_two_classes, keeps_statistics, needs_growing_head, several_passes]
        uses: [generator]
        declares:
          <<: *r_dfcil_weights
          norm_weight:
            default: 0.1
            read_from: second_task
            doc: >-
              The weight of the penalty on the difference between the norms of the head's weights for old and new
              classes.
      settings: {head: bias_free, generator_blur_weight: 0, generator_match_weight: 0.05}
      recipes: *r_dfcil_recipes

    fecam:
      name: FeCAM
      doc: >-
        Freezes the encoder after the first task, and classifies by a Mahalanobis distance with a separate covariance
        for each class.
      paper: Goswami et al. 2023
      base: frozen
      settings: {classifier: fecam}
      recipes:
        resnet18: {lr_decay: cosine}

    dpcr:
      name: DPCR
      doc: >-
        Trains the encoder as LwF does. It corrects each class's mean and covariance with a least-squares map, and
        computes a ridge-regression classifier from them.
      paper: He et al., ICML 2025
      base: lwf
      settings: {drift: dpcr, classifier: ridge}
      recipes:
        resnet18_tinyimagenet: {ridge_weight: 2000}
        resnet18_imagenet: {ridge_weight: 2000}

    apr:
      name: APR
      doc: >-
        Adversarial pseudo replay. It is LwF that also distils on new images that have been disguised as old classes. It
        corrects both means and covariances for drift.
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
          apr_pool:
            default: 200
            type: int
            min: 1
            doc: The number of new images nearest to each old prototype, from which the images to disguise are drawn.
          apr_images: {default: 64, type: int, min: 1, doc: The number of disguised images in each update.}
          apr_steps: {default: 4, type: int, doc: The number of gradient steps that disguise an image.}
          apr_step_size: {default: 64, doc: "The size of each of those steps, as a norm over the whole batch."}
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
      doc: >-
        This is cl-core's own extension of PDR, and needs no decoder. It stores a Gaussian for each class, and
        classifies by Mahalanobis distance. It corrects the Gaussians with a closed-form map, fitted on the new images
        and on altered copies of them.
      base: lwf
      settings: {drift: closed_form_varied, classifier: mahalanobis}
      recipes:
        resnet_tiny: &few_varied {fit_nudged: 400, fit_turned: 800}
        pretrained_small: *few_varied

    pdr_max:
      name: PDR-max
      doc: >-
        This is cl-core's own method, which also changes how the encoder is trained. It learns rotations in the first
        task, trains later tasks for longer, and distils on disguised images. Like PDR+, it stores a Gaussian for each
        class and corrects it for drift.
      part:
        class: cl_core.vision.methods.pdr_max.PdrMax
        effort: [4, 5]
        traits: [local_cross_entropy, needs_growing_head, several_passes]
        reads_prototypes: true
        covariances: 1
        declares:
          rotations:
            default: true
            doc: In the first task, also learn each class rotated by 90, 180 and 270 degrees, as three further classes.
          first_stretch: {default: 1, min: 0.01, doc: The factor on the number of epochs in the first task.}
          stretch:
            {default: 2, min: 0.01, read_from: second_task, doc: The factor on the number of epochs in later tasks.}
          lwf_weight: {default: 10, read_from: second_task, doc: The weight of the distillation loss.}
          lwf_temperature:
            default: 2
            min: 0.01
            read_from: second_task
            doc: The distillation temperature, which divides the old classes' logits.
          disguised_share:
            default: 1
            read_from: second_task
            doc: The number of disguised images in each update, as a multiple of `batch_size`.
          disguised_pool:
            default: 25000
            type: int
            min: 1
            read_from: second_task
            doc: The number of disguised images that are made before each task, and then drawn from during training.
          <<: &disguise
            disguise_nearest:
              default: 0.04
              max: 1
              read_from: second_task
              doc: >-
                The images that are disguised as an old class come from this fraction of the new images, those nearest
                to its prototype.
            disguise_steps:
              {default: 4, type: int, read_from: second_task, doc: The number of gradient steps that disguise an image.}
            disguise_step_size:
              default: 0.144
              read_from: second_task
              doc: The size of each of those steps, as the root mean square change of the normalised pixels.
      settings: {drift: closed_form_disguised, classifier: mahalanobis, lr_decay: cosine, lr: 0.04, pooled_stages: 4}
      recipes:
        resnet18_tinyimagenet: {disguised_pool: 10000}
        resnet18_imagenet: {disguised_pool: 4000, lwf_weight: 5}
        resnet_tiny:
          {batch_size: 32, lr: 0.03, first_stretch: 1.5, disguised_pool: 2000, fit_disguised: 1000, disguised_share: 0.5}
        resnet_digits: {disguised_pool: 300, fit_disguised: 200}

    er:
      name: ER
      doc: >-
        Experience replay. It keeps a buffer of real images by reservoir sampling, and adds a batch from the buffer to
        every training batch.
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
      doc: >-
        Dark experience replay. It stores images in a buffer together with the logits that the model gave them, and
        trains the model to keep giving those logits.
      paper: Buzzega et al. 2020, Dark experience for general continual learning
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.der.Der
        effort: [2, 2]
        uses: [buffer]
        declares:
          der_alpha: &der_alpha
            {default: 0.3, doc: The weight of the mean squared error between the current and the stored logits.}
      settings: {head: linear}
      recipes:
        resnet18: &der_with_buffer
          <<: &der_schedule {<<: *mammoth, first_lr: 0.03, lr: 0.03, lr_drop: 0.2}
          buffer_offers: every_epoch
        resnet_tiny: &small_der {buffer_size: 500, first_lr: 0.03, lr: 0.02}
        mlp_mnist: {der_alpha: 0.2}

    der_pp:
      name: DER++
      doc: DER that also trains on the true labels of a second batch from the buffer.
      paper: Buzzega et al. 2020, Dark experience for general continual learning
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.der_pp.DerPp
        effort: [3, 3]
        uses: [buffer]
        declares:
          der_alpha: *der_alpha
          der_beta: {default: 0.5, doc: The weight of the cross-entropy on replayed images.}
      settings: {head: linear}
      recipes:
        resnet18: *der_with_buffer
        resnet_tiny: *small_der
        mlp_mnist: {replay_batch_size: 128, der_alpha: 0.2, der_beta: 1}

    a_gem:
      name: A-GEM
      doc: >-
        Averaged gradient episodic memory. If an update would raise the loss on a batch from the buffer, the conflicting
        component is projected out of the gradient.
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
      doc: >-
        Synaptic intelligence. A quadratic penalty holds each weight in place, in proportion to how much it helped to
        lower the earlier tasks' losses.
      paper: Zenke et al. 2017, Continual learning through synaptic intelligence
      matches_figure: the MNIST table of Buzzega et al. 2020
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.si.Si
        copies: 2
        declares:
          si_weight: {default: 1, read_from: second_task, doc: "The weight of the penalty, which the paper calls c."}
          si_damping:
            default: 0.9
            min: 1e-12
            doc: >-
              The paper's xi. A weight's importance is divided by its squared change plus this constant, so that it
              stays bounded.
          si_clip: {default: 1, doc: Each entry of the gradient is clipped to this absolute value. 0 turns that off.}
      settings: {head: linear}
      recipes:
        resnet18: {<<: *der_schedule, si_weight: 0.5, si_damping: 1}
        mlp_mnist: {lr: 0.1}

    online_ewc:
      name: Online EWC
      doc: >-
        EWC whose importances are a running sum of the tasks' Fisher diagonals, each computed from the gradients of
        single images.
      paper: Schwarz et al. 2018
      matches_figure: the MNIST table of Buzzega et al. 2020, on Split MNIST only
      matches_code: aimagelab/mammoth at 6a37124
      part:
        class: cl_core.vision.methods.online_ewc.OnlineEwc
        copies: 2
        declares:
          ewc_lambda:
            default: 10
            read_from: second_task
            doc: The weight of the penalty, which is the importance-weighted squared distance from the old weights.
          ewc_gamma:
            default: 1
            max: 1
            read_from: second_task
            doc: The factor by which the running sum decays before each new task's importances are added.
      settings: {head: linear}
      recipes:
        resnet18: *der_schedule
        mlp_mnist: {ewc_lambda: 90}

    gpm:
      name: GPM
      doc: >-
        Gradient projection memory. It stores a basis of each layer's inputs on old tasks, and projects the gradients to
        be orthogonal to it. It is meant for the `task` and `domain` scenarios.
      paper: Saha et al. 2021
      matches_code: sahagobinda/GPM at 1a238ec
      part:
        class: cl_core.vision.methods.gpm.Gpm
        copies: 3
        traits: [local_cross_entropy]
        declares:
          gpm_images:
            {default: 125, type: int, min: 1, doc: The number of images per task from which the bases are computed.}
          gpm_threshold:
            default: 0.97
            max: 1
            doc: The fraction of the energy (the sum of squares) of a layer's inputs that its basis must capture.
          gpm_rise:
            {default: 0.003, read_from: second_task, doc: The amount by which that fraction rises with each task.}
      # Weight decay would move a layer in every direction. Under frozen BatchNorm, a long gradient makes it diverge.
      settings: {head: bias_free, momentum: 0, weight_decay: 0, first_weight_decay: 0, max_grad_norm: 2}
      recipes:
        mlp_mnist: {gpm_images: 300, gpm_threshold: 0.99, gpm_rise: 0, lr: 0.01, max_grad_norm: null}

    l2p:
      name: L2P
      doc: >-
        Learning to prompt. It freezes a vision transformer and learns a pool of prompts. Each image is given the
        prompts whose keys match its features best.
      paper: Wang et al. 2022, Learning to prompt for continual learning
      matches_code: google-research/l2p at dd8836e
      part:
        class: cl_core.vision.methods.l2p.L2p
        effort: [1.2, 1.2]
        traits: [local_cross_entropy, needs_transformer, adds_weights]
        declares:
          l2p_pool: {default: 10, type: int, min: 1, fixed: true, doc: The number of prompts in the pool.}
          l2p_length: {default: 10, type: int, min: 1, fixed: true, doc: The number of tokens in each prompt.}
          l2p_chosen: {default: 4, type: int, min: 1, doc: The number of prompts that each image is given.}
          l2p_pull:
            {default: 1, doc: The weight of the loss that pulls the chosen prompts' keys toward the image's features.}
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
      doc: >-
        Freezes a vision transformer, and learns prefixes for its attention layers. All tasks share a general prefix.
        Each task also has an expert prefix, which is chosen at test time by matching the image to a learned key.
      paper: Wang et al. 2022
      matches_code: JH-LEE-KR/dualprompt-pytorch at 7eb457d, with batches of one image
      part:
        class: cl_core.vision.methods.dual_prompt.DualPrompt
        traits: &on_a_frozen_vit [local_cross_entropy, needs_transformer, adds_weights, own_adapters]
        grows: true
        declares:
          general_blocks:
            default: 2
            type: int
            min: 1
            fixed: true
            doc: The number of transformer blocks, from the first on, that get the general prefix.
          general_length:
            default: 5
            type: int
            min: 1
            fixed: true
            doc: The number of key and value pairs in each block's general prefix.
          expert_blocks:
            default: 3
            type: int
            min: 1
            fixed: true
            doc: The number of blocks after those that get the task's expert prefix.
          expert_length:
            default: 5
            type: int
            min: 1
            fixed: true
            doc: The number of key and value pairs in each block's expert prefix.
          key_pull: {default: 1, doc: The weight of the loss that pulls a task's key toward the features of its images.}
      settings: {<<: *level_adam, head_start: zeros, max_grad_norm: 1, batch_size: 24, lr: 0.0028125}
      recipes:
        vit_b16: {epochs: 5}
        vit_b16_imagenet_r: {epochs: 50, lr: 0.00046875, expert_length: 20}
        vit_tiny_cpu: {<<: *brief, lr: 0.0140625}

    coda_prompt:
      name: CODA-Prompt
      doc: >-
        Freezes a vision transformer, and gives its attention layers a prefix that is a weighted sum of learned
        components. The weights depend on the image, and each task adds components.
      paper: Smith et al. 2023
      matches_code: GT-RIPL/CODA-Prompt at 6417d4f
      part:
        class: cl_core.vision.methods.coda_prompt.CodaPrompt
        traits: *on_a_frozen_vit
        grows: true
        declares:
          coda_blocks:
            default: 5
            type: int
            min: 1
            fixed: true
            doc: The number of transformer blocks, from the first on, that get a prefix.
          coda_components:
            default: 10
            type: int
            min: 1
            fixed: true
            doc: The number of components that each task adds to each of those blocks.
          coda_length:
            {default: 4, type: int, min: 1, fixed: true, doc: The number of key and value pairs in each component.}
      settings: {<<: *level_adam, lr: 1e-3, lr_decay: quarter_cosine}
      recipes:
        vit_b16_imagenet_r: {epochs: 50}
        vit_tiny_cpu: {lr: 5e-3}

    inflora:
      name: InfLoRA
      doc: >-
        Trains one LoRA adapter for each task on a vision transformer's key and value projections. Each adapter is
        confined to directions that are orthogonal to the old tasks' inputs.
      paper: Liang and Li 2024
      matches_code: liangyanshuo/InfLoRA at e08b00e
      part:
        class: cl_core.vision.methods.inflora.InfLora
        traits: *on_a_frozen_vit
        grows: true
        declares:
          inflora_rank: {default: 10, type: int, min: 1, fixed: true, doc: The rank of each task's LoRA adapter.}
          inflora_threshold:
            default: 0.95
            max: 1
            doc: >-
              The fraction of the energy (the sum of squares) of a task's inputs whose directions later tasks must
              avoid.
          inflora_rise:
            default: 0.005
            read_from: second_task
            doc: >-
              The amount by which that fraction rises with each task. The authors choose it so that the fraction would
              reach 1 just after the last task.
      settings: {<<: *level_adam, lr: 5e-4, lr_decay: quarter_cosine}
      recipes:
        vit_b16_imagenet_r: {epochs: 50, inflora_threshold: 0.98, inflora_rise: 0.002}
        vit_tiny_cpu: {lr: 2.5e-3}

    sd_lora:
      name: SD-LoRA
      doc: >-
        Trains one LoRA adapter for each task on a vision transformer's query and value projections. Old adapters keep
        their directions, but their magnitudes are learned again in each task.
      paper: Wu et al. 2025
      matches_code: WuYichen-97/SD-Lora-CL at 8bacded
      part:
        class: cl_core.vision.methods.sd_lora.SdLora
        traits: *on_a_frozen_vit
        grows: true
        declares:
          sd_rank: {default: 10, type: int, min: 1, fixed: true, doc: The rank of each task's LoRA adapter.}
          sd_magnitude: {default: 0.8, doc: The initial magnitude of every adapter at the start of each task.}
      settings: {<<: *level_adam, optimiser: sgd, lr: 8e-3}
      recipes:
        vit_b16_imagenet_r: {lr: 1e-2}

    ease:
      name: EASE
      doc: >-
        Trains separate adapters for each task on a frozen vision transformer, so that each task has its own feature
        space. It classifies with prototypes in all these spaces, and estimates the old classes' prototypes in the newer
        ones.
      paper: Zhou et al. 2024, Expandable subspace ensemble for pre-trained model-based class-incremental learning
      matches_code: sun-hailong/LAMDA-PILOT at 2647455
      part:
        class: cl_core.vision.methods.ease.Ease
        traits: [local_cross_entropy, needs_transformer, adds_weights, own_adapters, needs_growing_head, ends_with_prototypes]
        grows: true
        declares:
          ease_width: {default: 64, type: int, min: 1, fixed: true, doc: The hidden size of each adapter.}
          ease_alpha:
            default: 0.1
            read_from: evaluation
            doc: >-
              The total weight of the other tasks' feature spaces in a class's score. The space of the class's own task
              has a weight of 1.
      settings:
        {head: cosine, head_scale: 1, encoder_lr_share: 1, batch_size: 48, lr: 0.025, first_lr: null, lr_decay: cosine,
         weight_decay: 5e-4}
      recipes:
        vit_b16_imagenet_r: {batch_size: 16, lr: 0.05, weight_decay: 5e-3, first_weight_decay: 5e-3}
        vit_tiny_cpu: {<<: *brief, lr: 0.125}

    icarl:
      name: iCaRL
      doc: >-
        Stores images that are chosen by herding, so that their mean features approximate the class's. It replays them,
        distils the teacher's sigmoid outputs, and predicts the class whose stored images have the nearest mean.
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
      doc: Never trains its pretrained encoder, and predicts the class with the nearest prototype.
      paper: Zhou et al. 2024, Revisiting class-incremental learning with pre-trained models
      part: {class: cl_core.vision.methods.simplecil.Untrained, traits: [frozen, untrained, encodes_once]}
      settings: {classifier: nearest_mean}

    ranpac:
      name: RanPAC
      doc: >-
        Never trains its pretrained encoder, and classifies by ridge regression on a wide random projection of the
        features. This is RanPAC without its first-task adapters.
      paper: McDonnell et al. 2023
      matches_code: its authors' release
      base: simplecil
      settings: {classifier: random_projection}
      recipes: &narrower {resnet_tiny: {ranpac_features: 1000}, pretrained_small: {ranpac_features: 3000}, vit_tiny_cpu: {ranpac_features: 3000}}

    ranpac_adapter:
      name: RanPAC + adapter
      doc: RanPAC with adapters in the encoder, which are trained on the first task and then frozen.
      paper: McDonnell et al. 2023
      part:
        class: cl_core.vision.methods.ranpac_adapter.FirstTaskAdapter
        version: 2
        traits: [frozen, encodes_once, adds_weights]
        declares:
          adapter_width: {default: 64, type: int, min: 1, fixed: true, doc: The hidden size of each adapter.}
      settings: {classifier: random_projection, head: cosine, encoder_lr_share: 1, lr_decay: cosine}
      recipes: {<<: *narrower, vit_b16: {batch_size: 48, head_scale: 1}}

    slca:
      name: SLCA
      doc: >-
        Slow learner with classifier alignment. It fine-tunes the encoder at a low learning rate, and then retrains the
        head on features that are sampled from a Gaussian for each class.
      paper: Zhang et al. 2023
      matches_code: its authors' release
      part: {class: cl_core.vision.methods.slca.SlowLearner, traits: [local_cross_entropy]}
      settings: {head: linear, encoder_lr_share: 0.01, classifier: aligned_head}

    task_arithmetic:
      name: Task arithmetic
      doc: >-
        Fine-tunes the base weights on each task separately. The change in the weights is that task's vector, and the
        scored model adds the scaled sum of these vectors to the base weights.
      paper: Ilharco et al. 2023
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.vision.methods.merging.TaskArithmetic
        traits: [local_cross_entropy, merges]
        copies: 2
        declares:
          merge_scale: &vision_merge_scale
            default: 0.4
            read_from: evaluation
            fixed: true
            doc: The factor on the merged change in the weights, before it is added to the base weights.
      settings: {classifier: nearest_mean}

    ties:
      name: TIES
      doc: >-
        Fine-tunes the base weights on each task separately, and merges the changes. It keeps only each task's largest
        changes, elects a sign for each weight, and averages the changes with that sign.
      paper: Yadav et al. 2023
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.vision.methods.merging.Ties
        traits: [local_cross_entropy, merges]
        copies: 4
        declares:
          merge_scale:
            <<: *vision_merge_scale
            default: 1
            doc: The factor on the merged change in the weights, before it is added to the base weights.
          ties_density:
            default: 0.2
            max: 1
            fixed: true
            doc: The fraction of each task's weight changes that is kept, choosing those of the largest magnitude.
      settings: {classifier: nearest_mean}

    magmax:
      name: MagMax
      doc: >-
        Fine-tunes on the tasks in sequence. For each weight, the scored model takes the largest change from the base
        weights that any task has left.
      paper: Marczak et al. 2024
      matches_code: danielm1405/magmax at 4f49f18, in the merging rule only
      part:
        class: cl_core.vision.methods.merging.MagMax
        traits: [local_cross_entropy, merges]
        copies: 3
        declares:
          merge_scale:
            <<: *vision_merge_scale
            default: 0.5
            doc: The factor on the merged change in the weights, before it is added to the base weights.
      settings: {classifier: nearest_mean}

  drifts:
    closed_form:
      doc: >-
        Fits a linear map from old features to new ones by ridge regression on the new task's images, and applies it to
        each old class's mean and covariance. It is cl-core's own.
      <<: &closed_form {class: cl_core.vision.drift.closed_form.ClosedForm, covariances: 1}
      uses: [augmentation]
      declares: &closed_form_settings
        fit_views:
          default: 2
          type: int
          doc: >-
            The number of augmented versions of each new image that the map is fitted on, besides the unaugmented one.
        fit_ridge:
          default: 1e-3
          min: 1e-12
          doc: The strength of the ridge penalty, which shrinks the linear map toward the identity.
        residual_weight:
          default: 1
          doc: >-
            The covariance of the map's errors is multiplied by this and added to each old class's covariance, which
            would otherwise shrink with every task.
        random_features:
          default: 1024
          type: int
          doc: >-
            The number of random ReLU features in a second, non-linear regression that corrects the means. 0 turns it
            off.
        random_features_ridge:
          {default: 0.1, min: 1e-12, doc: The strength of the ridge penalty on that second regression.}
    closed_form_decoded:
      doc: The same as `closed_form`, but also fitted on the images that PDR's decoder generates.
      <<: *closed_form
      uses: [augmentation, decoder]
      declares:
        <<: *closed_form_settings
        decoded_weight:
          {default: 0.3, doc: "The total weight of the decoded images in the fit, relative to that of the real images."}
    closed_form_varied:
      doc: The same as `closed_form`, but also fitted on altered copies of the new images. PDR+ uses it.
      class: cl_core.vision.drift.varied.VariedClosedForm
      covariances: 1
      uses: [augmentation]
      declares:
        <<: *closed_form_settings
        random_features:
          default: 2048
          type: int
          doc: >-
            The number of random ReLU features in a second, non-linear regression that corrects the means. 0 turns it
            off.
        random_features_ridge:
          {default: 0.03, min: 1e-12, doc: The strength of the ridge penalty on that second regression.}
        fit_nudged:
          default: 2000
          type: int
          min: 1
          doc: >-
            The number of new images that are nudged, by gradient steps, toward features sampled from the old classes'
            Gaussians.
        nudge_steps: {default: 3, type: int, doc: The number of gradient steps on each nudged image.}
        nudge_size:
          default: 0.06
          doc: The size of each of those steps, as the root mean square change of the normalised pixels.
        fit_turned:
          default: 4000
          type: int
          doc: The number of new images that are rotated by right angles and have their colour channels shuffled.
        varied_weight:
          default: 1
          doc: The total weight of the nudged and rotated images in the fit, relative to that of the real images.
    closed_form_disguised:
      doc: The same as `closed_form`, but also fitted on new images that are disguised as old classes. PDR-max uses it.
      class: cl_core.vision.drift.disguised.DisguisedClosedForm
      covariances: 1
      uses: [augmentation]
      declares:
        <<: [*closed_form_settings, *disguise]
        fit_disguised:
          default: 10000
          type: int
          min: 1
          doc: The number of disguised images that the map is fitted on, besides the real ones.
        disguised_weight:
          {default: 1, doc: "The total weight of the disguised images in the fit, relative to that of the real images."}
    dpcr:
      doc: >-
        Fits a least-squares map from old features to new ones, and applies it to each old class's mean and covariance.
      class: cl_core.vision.drift.dpcr.Dpcr
      traits: [fits_whole_map]
      uses: [augmentation]
      covariances: 1
      declares:
        dpcr_rank_tolerance:
          default: 0
          max: 1
          doc: >-
            Each class's map is projected onto the class's own subspace, which leaves out directions whose eigenvalue is
            below this fraction of the largest. 0 leaves none out, as in the authors' code.
    apr:
      doc: >-
        Moves each mean as `adc` does, and each covariance with a linear map that is trained on images disguised as that
        class.
      class: cl_core.vision.drift.apr.AprDrift
      covariances: 1
      declares:
        transfer_images:
          default: 1000
          type: int
          min: 1
          doc: The number of new images that are disguised as each old class to measure its drift.
        transfer_steps: {default: 9, type: int, doc: The number of gradient steps that disguise each of those images.}
        transfer_epochs:
          {default: 64, type: int, doc: "The number of epochs for which each class's linear map is trained, with Adam."}
        transfer_lr: {default: 1e-4, min: 1e-12, doc: The learning rate of those maps.}
    sdc:
      doc: >-
        Moves each prototype by a weighted mean of the drift of the new task's images, in which nearby images count
        most. It leaves covariances unchanged.
      class: cl_core.vision.drift.sdc.Sdc
      declares:
        sdc_width:
          default: 0.3
          min: 1e-6
          doc: The standard deviation of the Gaussian kernel that weights each image by its distance from the prototype.
    adc:
      doc: >-
        Moves each prototype by the mean drift of new images that are disguised as its class. It leaves covariances
        unchanged.
      class: cl_core.vision.drift.adc.Adc
      declares:
        adc_images:
          {default: 100, type: int, min: 1, doc: The number of new images that are disguised as each old class.}
        adc_steps: {default: 3, type: int, doc: The number of gradient steps that disguise an image.}
        adc_step_size: {default: 25, doc: "The size of each of those steps, as a norm over the whole batch."}
    none:
      doc: Leaves the prototypes stale. This is the default.
      class: cl_core.vision.prototypes.DriftEstimator
    ldc:
      doc: >-
        Trains a linear map from old features to new ones on the new task's images, and applies it to the prototypes and
        any covariances.
      class: cl_core.vision.drift.ldc.Ldc
      uses: [adapter]
    pdr:
      doc: The same as `ldc`, but the map is also trained on images of old classes that a decoder generates.
      class: cl_core.vision.drift.pdr.Pdr
      uses: [adapter, decoder]
    # The planner takes the true class means in its place.
    oracle:
      doc: Recomputes the true statistics of every class from the old training images. A method that uses it is a bound.
      class: cl_core.vision.prototypes.DriftEstimator
      old_data: replayed

  classifiers:
    head:
      doc: Predicts with the network's own head. This is the default.
      class: cl_core.vision.fitted.plain.OwnHead
      id: Head
    nearest_mean:
      doc: Predicts the class whose prototype has the highest cosine similarity to the features.
      class: cl_core.vision.fitted.plain.NearestMean
      reads_prototypes: true
    mahalanobis:
      doc: >-
        Predicts the class with the nearest mean by Mahalanobis distance, under the average of all classes' covariances.
      class: cl_core.vision.fitted.moments.Mahalanobis
      reads_prototypes: true
      covariances: 1
      declares:
        mahalanobis_shrink:
          default: 0.02
          min: 1e-9
          doc: The covariance is regularised by adding this fraction of its mean variance to its diagonal.
        mahalanobis_unit:
          default: true
          type: bool
          doc: >-
            Before distances are compared, scale all class means to the same Mahalanobis distance from their centre, so
            that only directions count.
    correlation:
      doc: >-
        Predicts the class with the nearest mean by Mahalanobis distance between unit vectors, under each class's own
        correlation matrix. APR uses it.
      class: cl_core.vision.fitted.moments.PerClassCorrelation
      reads_prototypes: true
      covariances: 1
      declares:
        correlation_shrink:
          default: 24
          min: 1e-6
          doc: >-
            The strength of covariance shrinkage. This multiple of the mean diagonal entry is added to the diagonal, and
            this multiple of the mean off-diagonal entry to the rest.
    fecam:
      doc: The same as `correlation`, but on the square roots of the features, which must not be negative.
      class: cl_core.vision.fitted.moments.Fecam
      reads_prototypes: true
      covariances: 0.5
      declares:
        fecam_shrink:
          default: 1
          min: 1e-6
          doc: >-
            The strength of covariance shrinkage. It acts as `correlation_shrink` does, but is applied twice, as in
            FeCAM's code.
    ridge:
      doc: Ridge regression from features to one-hot labels, solved from the stored means and covariances. DPCR uses it.
      class: cl_core.vision.fitted.moments.Ridge
      reads_prototypes: true
      covariances: 1
      declares:
        ridge_weight:
          {default: 200, min: 1e-9, doc: "The strength of the ridge penalty, which the DPCR paper calls gamma."}
    translated_svm:
      doc: >-
        FeTrIL's linear SVM. Each old class is represented by the features of the nearest new class, translated onto its
        prototype.
      class: cl_core.vision.fitted.svm.TranslatedSvm
      reads_prototypes: true
      traits: [fitted]
      declares:
        svm_c: {default: 1, min: 1e-12, doc: The SVM's regularisation parameter C. A smaller value regularises more.}
    random_projection:
      doc: RanPAC's ridge regression on random ReLU features, solved from sums that accumulate over the tasks.
      class: cl_core.vision.fitted.ranpac.RandomProjection
      version: 2
      reads_prototypes: true
      traits: [fitted, accumulates]
      declares:
        ranpac_features: {default: 10000, type: int, min: 1, is_squared: true, doc: The number of random ReLU features.}
        ranpac_penalty:
          default: 0
          is_tuned: true
          doc: >-
            The strength of the ridge penalty, which the paper calls lambda. At 0 it is chosen after each task, by
            validation on a fifth of the task's training images. A task with very few images keeps the previous value.
    aligned_head:
      doc: SLCA's classifier. It trains a copy of the head on features that are sampled from each class's Gaussian.
      class: cl_core.vision.fitted.alignment.AlignedHead
      reads_prototypes: true
      covariances: 1
      traits: [fitted, refines_head]
      declares:
        align_epochs:
          default: 5
          type: int
          min: 1
          doc: The number of epochs of alignment, each of which samples 256 features per class.
        align_lr:
          default: 0.01
          min: 1e-12
          doc: The initial learning rate of the alignment, which uses SGD with cosine annealing.
        align_temperature:
          default: 0.1
          min: 1e-6
          doc: The logits are divided by their norm, averaged over the tasks, and then by this temperature.
