# The shipped recipes. Settings that a recipe leaves out have the papers' values: see docs/reference/config.md.
recipes:
  gpt2:
    doc: >-
      The setup of the PCGR paper, on pretrained GPT-2 (124M parameters). It departs from the authors' code in how the
      latent vector is scaled (`latent_scale: auto`).
    family: text
    paper: true
    settings:
      # At the authors' scale z drowns the embeddings, and under their balance it collapses. See docs/explanation/pcgr.md.
      <<: &latent {latent_scale: auto, latent_size: 16, kl_per_token: true, kl_free_nats: 16, kl_free_leak: 0.01}
      precision: bf16
      # What the authors' code does, where its paper or its flags say otherwise.
      prompt: 'In the "{task}" task{intent_question}:'
      adam_epsilon: 1e-6
      max_grad_norm: null
      top_k: 50
      top_p: 1
      temperature: 1
      keep_unended: true
      drop_slotless: true
      shift_scale_floor: 1e-8
      buffer_offers: once
      mem_mb: 8000
      runtime: 240

  gpt2_tiny:
    doc: A two-layer GPT-2 that is trained from scratch. It takes minutes on a CPU.
    family: text
    settings:
      backbone: scratch
      prompt: " {task}:"
      max_tokens: 384
      dropout: 0.0
      batch_size: 16
      lr: 2e-3
      max_grad_norm: 1.0
      top_k: 20
      <<: *latent
      buffer_offers: once
      jobs_per_gpu: 4

  chat:
    doc: >-
      LoRA on a chat model with 1 to 8 billion parameters, by default Qwen2.5-1.5B-Instruct. The model and its teacher
      share one copy of the pretrained weights in bf16.
    family: text
    settings:
      backbone: Qwen/Qwen2.5-1.5B-Instruct
      chat: true
      prompt: "Task: {task}"
      frozen_base: shared_bf16
      precision: bf16
      peft_rank: 8
      max_input_words: 400
      epochs: 3
      batch_size: 16
      micro_batch_size: 4
      lr: 2e-4
      max_grad_norm: 1.0
      <<: *latent
      buffer_offers: once
      mem_mb: 48000
      runtime: 480

  chat_small:
    doc: The recipe `chat` on SmolLM2-135M-Instruct, with 64 training examples per task. It takes minutes on a CPU.
    family: text
    base: chat
    settings:
      backbone: HuggingFaceTB/SmolLM2-135M-Instruct
      system_prompt: Answer briefly.
      frozen_base: shared
      precision: fp32
      train_examples: 64
      eval_examples: 48
      epochs: 2
      batch_size: 4
      micro_batch_size: null
      lr: 1e-3
      replay_ratio: 0.25
      replay_refills: 2
      mem_mb: 6000
      runtime: 60

  chat_7b:
    doc: >-
      Full fine-tuning of a chat model with 7 billion parameters, sharded over four GPUs with 80 GB each. This recipe
      has never been run.
    family: text
    base: chat
    settings:
      backbone: Qwen/Qwen2.5-7B-Instruct
      frozen_base: stored
      peft_rank: null
      lr: 1e-5
      batch_size: 32
      micro_batch_size: 16
      devices_per_job: 4
      sharded: true
      activation_checkpointing: true
      gpu_memory_gb: 80
      # A save is 91 GB.
      save_every_seconds: 3600
      mem_mb: 64000

  t5_large:
    doc: The setup of the O-LoRA paper, on T5-large, for its Standard and Long Sequence benchmarks.
    family: text
    paper: true
    settings:
      backbone: google-t5/t5-large
      frozen_base: shared
      precision: bf16
      peft_rank: 8
      peft_scale: 4
      peft_dropout: 0.1
      max_input_words: 512
      max_answer_words: 50
      max_tokens: 562
      epochs: 1
      batch_size: 64
      micro_batch_size: 8
      lr: 1e-3
      warmup: 0
      lr_decay: none
      max_grad_norm: 1.0
      buffer_offers: once
      mem_mb: 16000
      runtime: 240

  resnet18:
    doc: >-
      The settings that the three full-scale ResNet-18 recipes below share. Under them, each method trains with the
      schedule of its own paper or reference code.
    family: vision
    settings:
      precision: bf16
      decoder_precision: encoder
      generator_precision: encoder
      # The first round is the paper's whole training. The others run only if its images miss their classes.
      decoder_rounds: 4
      autoaugment_fill: 128
      autoaugment_shear: bicubic
      buffer_offers: once
      mem_mb: 8000
      runtime: 240

  resnet18_cifar:
    doc: The setup of the PDR and LDC papers for CIFAR-100.
    family: vision
    base: resnet18
    paper: true

  resnet18_tinyimagenet:
    doc: The setup of the PDR and LDC papers for TinyImageNet.
    family: vision
    base: resnet18
    paper: true
    settings:
      image_size: 64
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
      brightness: 0
      autoaugment: false
      lr: 0.001
      mem_mb: 12000
      runtime: 720

  resnet18_imagenet:
    doc: The setup of the PDR and LDC papers for ImageNet-100.
    family: vision
    base: resnet18
    paper: true
    settings:
      image_size: 224
      stored_size: 256
      stem_pool: true
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
      crop: photo
      brightness: 0
      autoaugment: false
      # The paper's 400 would take 75 GB in fp32.
      decoder_batch_size: 128
      mem_mb: 16000
      runtime: 2880

  resnet_tiny:
    doc: >-
      A ResNet-18 with a quarter of the usual width and max-pooling after its first convolution, on 32 x 32 images. It
      takes minutes on a CPU.
    family: vision
    settings:
      width: 16
      stem_pool: true
      brightness: 0
      autoaugment: false
      batch_size: 64
      epochs: 10
      first_milestones: [0.6, 0.85]
      milestones: [0.6, 0.85]
      head_scale: 4
      adapter_views: 2
      # Both adapters need this long to converge on so few images.
      adapter_epochs: 80
      adapter_lr: 0.003
      decoder_width: 64
      decoder_steps: 200
      decoder_rounds: 4
      decoder_batch_size: 32
      decoder_lr: 0.01
      alpha: 0.1
      decoder_temperature: 0.1
      generator_steps: 100
      generator_width: 16
      generator_batch_size: 64
      buffer_offers: once
      jobs_per_gpu: 4

  resnet_digits:
    doc: A smaller `resnet_tiny` for scikit-learn's 8 x 8 digits. It takes seconds on a CPU.
    family: vision
    base: resnet_tiny
    settings:
      width: 8
      stem_pool: false
      image_size: 16
      mean: [0.3, 0.3, 0.3]
      std: [0.33, 0.33, 0.33]
      crop_padding: 1
      flip: false
      batch_size: 32
      epochs: 6
      lr: 0.02
      adapter_epochs: 20
      adapter_lr: 0.01
      decoder_width: 32
      decoder_steps: 60
      decoder_batch_size: 64
      decoder_lr: 0.002
      alpha: 1

  digits_drift:
    doc: >-
      The quickstart's recipe. It is `resnet_digits` with settings that make the features drift far, so that stale
      prototypes fail.
    family: vision
    base: resnet_digits
    settings: {train_per_class: 80, head: linear, lr: 0.1, weight_decay: 0.006, adapter_epochs: 60}

  mlp_mnist:
    doc: >-
      The setup of Buzzega et al. (2020) for MNIST, in which a small MLP makes one pass over each task with plain SGD.
      The learning rates are those for Split MNIST.
    family: vision
    paper: true
    settings:
      encoder: mlp
      width: 100
      channels: 1
      image_size: 28
      mean: [0, 0, 0]
      std: [1, 1, 1]
      head: linear
      head_outputs: all
      head_start: xavier
      crop_padding: 0
      flip: false
      brightness: 0
      autoaugment: false
      momentum: 0
      batch_size: 10
      epochs: 1
      first_epochs_factor: 1
      lr: 0.03
      first_lr: null
      milestones: []
      first_milestones: []
      weight_decay: 0
      first_weight_decay: 0
      buffer_size: 200
      jobs_per_gpu: 8

  vit_b16:
    doc: >-
      The usual setup for CIFAR-100 in ten tasks of ten classes (B0-Inc10), on a ViT-B/16 that was pretrained on
      ImageNet-21k, with SLCA's schedule. For larger photos, set `image_size` to 224.
    family: vision
    paper: true
    settings:
      encoder: timm:vit_base_patch16_224.augreg_in21k
      pretrained: true
      preprocessing: own
      precision: bf16
      decoder_precision: encoder
      crop: resized
      brightness: 0
      autoaugment: false
      head_scale: 10
      encoder_lr_share: 0.01
      first_epochs_factor: 1
      epochs: 20
      first_lr: 0.01
      lr: 0.01
      first_milestones: [0.9]
      milestones: [0.9]
      weight_decay: 5e-4
      adapter_start: identity
      adapter_lr: 1e-4
      # Every decoded image passes through the ViT at side 224.
      decoder_batch_size: 128
      decoder_steps: 1000
      decoder_rounds: 4
      buffer_offers: once
      mem_mb: 16000
      runtime: 240

  vit_b16_imagenet_r:
    doc: The recipe `vit_b16` for ImageNet-R, whose images are stored at 256 x 256 pixels.
    family: vision
    base: vit_b16
    paper: true
    settings: {image_size: 224, stored_size: 256, crop: photo}

  vit_tiny_cpu:
    doc: >-
      A ViT-Ti/16 that was pretrained on ImageNet, run at 112 x 112 pixels. It trains for three epochs on 40 images per
      class, and takes minutes on a CPU.
    family: vision
    settings:
      encoder: timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k
      pretrained: true
      preprocessing: uncropped
      input_size: 112
      train_per_class: 40
      eval_per_class: 30
      crop_padding: 2
      brightness: 0
      autoaugment: false
      head_scale: 10
      encoder_lr_share: 0.01
      batch_size: 16
      first_epochs_factor: 1
      epochs: 3
      first_lr: null
      lr: 0.01
      weight_decay: 5e-4
      buffer_offers: once
      jobs_per_gpu: 4

  pretrained_small:
    doc: A ResNet-18 that was pretrained on ImageNet, on 64 x 64 images. It takes minutes on a CPU.
    family: vision
    settings:
      encoder: timm:resnet18.a1_in1k
      pretrained: true
      image_size: 64
      crop_padding: 6
      brightness: 0
      autoaugment: false
      batch_size: 32
      head_scale: 10
      encoder_lr_share: 0.01
      frozen_batch_norm: true
      first_epochs_factor: 1
      epochs: 2
      first_lr: 0.02
      lr: 0.02
      lr_decay: cosine
      adapter_views: 1
      adapter_start: identity
      adapter_epochs: 5
      adapter_lr: 1e-4
      decoder_width: 32
      decoder_steps: 50
      decoder_rounds: 4
      decoder_batch_size: 32
      decoder_lr: 0.01
      # In so few steps, a lower one leaves the decoded images without a class.
      alpha: 4
      decoder_temperature: 0.1
      buffer_offers: once
      jobs_per_gpu: 4
