# One cell of PCGR's Table 7: an order of twelve tasks on GPT-2. Its goal on an H100 is 15 minutes.
#   bin/gpu-check --run pcgr
run: [pcgr_cell]
keep_checkpoints: final

studies:
  pcgr_cell:
    recipe: gpt2
    needs_gpu: true
    # Evaluation then runs beside the next task's training.
    settings: {jobs_per_gpu: 2}
    fwt: false
    orders: {dissimilar_0: dissimilar_0}
    methods: [pcgr]
