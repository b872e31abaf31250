# The shipped recipes. Settings that a recipe leaves out have the papers' values: see docs/config.md.
recipes:
  gpt2:
    doc: The PCGR paper's, on pretrained GPT-2 (124M).
    family: text
    paper: true
    settings:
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
      mem_mb: 8000
      runtime: 240

  gpt2_tiny:
    doc: A two-layer GPT-2 from scratch. Minutes on a CPU.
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
      # With the release's balance the latent collapses, and at a scale of 1 its noise drowns these small embeddings.
      latent_size: 16
      latent_scale: 0.04
      kl_per_token: true
      kl_free_nats: 8
      bag_of_words_weight: 0.3
      jobs_per_gpu: 4

  resnet18:
    doc: What the three full-scale vision recipes share. Each method has its source's schedule under it.
    family: vision
    settings:
      precision: bf16
      decoder_precision: encoder
      generator_precision: encoder
      autoaugment_fill: 128
      autoaugment_shear: bicubic
      mem_mb: 8000
      runtime: 240

  resnet18_cifar:
    doc: PDR's and LDC's, for CIFAR-100.
    family: vision
    base: resnet18
    paper: true

  resnet18_tinyimagenet:
    doc: PDR's and LDC's, for TinyImageNet.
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
    doc: PDR's and LDC's, for ImageNet-100.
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
    doc: ResNet-18 at a quarter of the width, with a pooled stem, on 32 x 32 images. Minutes on a CPU.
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
      decoder_batch_size: 32
      decoder_lr: 0.01
      alpha: 0.1
      decoder_temperature: 0.1
      generator_steps: 100
      generator_width: 16
      generator_batch_size: 64
      jobs_per_gpu: 4

  resnet_digits:
    doc: "`resnet_tiny` for scikit-learn's 8 x 8 digits. Seconds on a CPU."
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
    doc: "`resnet_digits` with an encoder that drifts far, so that stale prototypes fail. The quickstart's."
    family: vision
    base: resnet_digits
    settings: {train_per_class: 80, head: linear, cross_entropy_over: all_classes, lr: 0.03, adapter_epochs: 60}
