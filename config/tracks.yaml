# The comparisons that reviewers ask for today: replay buffers, pretrained encoders and instruction models. They need GPUs.
#   bin/snakemake --cores all --resources gpu=4 pretrained_cifar100 --configfile config/tracks.yaml

keep_checkpoints: final
run: [exemplars_cifar100, pretrained_cifar100, vit_cifar100, vit_imagenet_r, t5_standard, t5_long, chat_superni]

# TRACE's data has no stable address. docs/how-to/benchmarks.md says where to get it, and how this study differs from its paper.
# It runs only with --config 'run=[trace]'.
tasks:
  trace_c_stance:
    <<: &trace {input: prompt, target: answer}
    train: data/trace/C-STANCE/train.json
    valid: data/trace/C-STANCE/eval.json
    test: data/trace/C-STANCE/test.json
    metric: cased_match
  trace_fomc:
    <<: *trace
    train: data/trace/FOMC/train.json
    valid: data/trace/FOMC/eval.json
    test: data/trace/FOMC/test.json
    metric: cased_match
  trace_meetingbank:
    <<: *trace
    train: data/trace/MeetingBank/train.json
    valid: data/trace/MeetingBank/eval.json
    test: data/trace/MeetingBank/test.json
    metric: rouge_l
  trace_py150:
    <<: *trace
    train: data/trace/Py150/train.json
    valid: data/trace/Py150/eval.json
    test: data/trace/Py150/test.json
    metric: edit_similarity
  trace_scienceqa:
    <<: *trace
    train: data/trace/ScienceQA/train.json
    valid: data/trace/ScienceQA/eval.json
    test: data/trace/ScienceQA/test.json
    metric: first_character
  trace_numglue_cm:
    <<: *trace
    train: data/trace/NumGLUE-cm/train.json
    valid: data/trace/NumGLUE-cm/eval.json
    test: data/trace/NumGLUE-cm/test.json
    metric: cased_match
  trace_numglue_ds:
    <<: *trace
    train: data/trace/NumGLUE-ds/train.json
    valid: data/trace/NumGLUE-ds/eval.json
    test: data/trace/NumGLUE-ds/test.json
    metric: cased_match
  trace_twenty_minuten:
    <<: *trace
    train: data/trace/20Minuten/train.json
    valid: data/trace/20Minuten/eval.json
    test: data/trace/20Minuten/test.json
    metric: sari
  trace_mmlu: {lm_eval: mmlu, num_fewshot: 5}
  trace_gsm: {lm_eval: gsm8k_cot}
  trace_bbh: {lm_eval: bbh_cot_fewshot}
  trace_boolq: {lm_eval: boolq}
  trace_piqa: {lm_eval: piqa}

studies:
  exemplars_cifar100:
    <<: &cifar100 {dataset: cifar100, needs_gpu: true, seeds: [0, 1, 2], orders: {cold10: cold10_1993}}
    recipe: resnet18_cifar
    methods: [finetune, pdr, pdr_max, er, der_pp, icarl]
    sweep: {buffer_size: [500, 2000]}
    task_aware: true

  pretrained_cifar100:
    <<: *cifar100
    recipe: vit_b16
    methods: [finetune, simplecil, ranpac, ranpac_adapter, slca, ldc, pdr, pdr_plus]
    figures:
      pretrained_curve: {kind: curve}

  vit_cifar100:
    <<: *cifar100
    recipe: vit_b16
    methods: &on_a_vit [simplecil, ranpac, ranpac_adapter, slca, l2p, dual_prompt, coda_prompt, inflora, sd_lora, ease]
    tables:
      cifar100_beside_published: {kind: paper, source: vit_cifar100}

  vit_imagenet_r:
    <<: *cifar100
    dataset: imagenet_r
    recipe: vit_b16_imagenet_r
    methods: *on_a_vit
    tables:
      imagenet_r_beside_published: {kind: paper, source: vit_imagenet_r}

  t5_standard:
    <<: &t5 {recipe: t5_large, needs_gpu: true, fwt: false, methods: [zero_shot, finetune, ewc, o_lora, inscl, multi]}
    orders: {standard_1: standard_1, standard_2: standard_2, standard_3: standard_3}

  t5_long:
    <<: *t5
    orders: {long_yelp: long_yelp, long_mnli: long_mnli, long_multirc: long_multirc}

  chat_superni:
    recipe: chat
    # SAPT's lengths. Some inputs end with their question, which a cut at the end would take away.
    settings: {max_input_words: 1024, max_tokens: 1074, cut_input: middle}
    needs_gpu: true
    fwt: false
    methods: [zero_shot, finetune, o_lora, sapt, lamol_t, pcgr, multi]
    orders: {superni_1: superni_1, superni_2: superni_2}

  trace:
    recipe: chat
    # Its prompts hold their own instructions, and it cuts them from the left.
    settings:
      {prompt: "", max_input_words: 1024, max_answer_words: 512, max_tokens: 1536, cut_input: start, epochs: 5,
       batch_size: 128, lr: 1e-4, warmup: 0}
    needs_gpu: true
    fwt: false
    methods: [zero_shot, finetune, er, o_lora, task_arithmetic, ties, magmax, multi]
    orders:
      trace:
        [trace_c_stance, trace_fomc, trace_meetingbank, trace_py150, trace_scienceqa, trace_numglue_cm,
         trace_numglue_ds, trace_twenty_minuten]
    probes: [trace_mmlu, trace_gsm, trace_bbh, trace_boolq, trace_piqa]
