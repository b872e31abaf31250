# The MNIST table of Buzzega et al., Dark Experience for General Continual Learning (NeurIPS 2020), on a CPU.
#   bin/snakemake --cores all all_tables --configfile config/mnist.yaml
# Every setting is the authors' own, apart from the row that says otherwise. docs/explanation/verification.md has the figures.
run: [mnist_split, mnist_permuted, mnist_rotated]
use_gpu: false

studies:
  mnist_split:
    recipe: mlp_mnist
    dataset: mnist
    orders: {split5: split5}
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    task_aware: true
    methods:
      [split_joint, split_finetune, split_online_ewc, split_si, split_er_200, split_a_gem_200, split_der_200,
       split_der_pp_200, split_er_500, split_a_gem_500, split_der_500, split_der_pp_500, split_er_5120,
       split_a_gem_5120, split_der_5120, split_der_pp_5120]
    names:
      {split_joint: Joint, split_finetune: Finetune,
       split_online_ewc: Online EWC, split_si: SI,
       split_er_200: ER 200, split_a_gem_200: A-GEM 200,
       split_der_200: DER 200, split_der_pp_200: DER++ 200,
       split_er_500: ER 500, split_a_gem_500: A-GEM 500,
       split_der_500: DER 500, split_der_pp_500: DER++ 500,
       split_er_5120: ER 5120, split_a_gem_5120: A-GEM 5120,
       split_der_5120: DER 5120, split_der_pp_5120: DER++ 5120}
    tables:
      split_vs_paper: {kind: paper, source: der_split}

  mnist_permuted:
    recipe: mlp_mnist
    dataset: mnist
    orders: {permuted20: permuted20}
    seeds: [0, 1, 2]
    settings: {batch_size: 128}
    methods:
      [permuted_joint, permuted_finetune, permuted_online_ewc, permuted_online_ewc_10, permuted_si, permuted_er_200,
       permuted_a_gem_200, permuted_der_200, permuted_der_pp_200, permuted_er_500, permuted_a_gem_500, permuted_der_500,
       permuted_der_pp_500, permuted_er_5120, permuted_a_gem_5120, permuted_der_5120, permuted_der_pp_5120]
    names:
      {permuted_joint: Joint, permuted_finetune: Finetune,
       permuted_online_ewc: Online EWC, permuted_si: SI,
       permuted_online_ewc_10: "Online EWC (lambda 10, not the printed 0.7)",
       permuted_er_200: ER 200, permuted_a_gem_200: A-GEM 200,
       permuted_der_200: DER 200, permuted_der_pp_200: DER++ 200,
       permuted_er_500: ER 500, permuted_a_gem_500: A-GEM 500,
       permuted_der_500: DER 500, permuted_der_pp_500: DER++ 500,
       permuted_er_5120: ER 5120, permuted_a_gem_5120: A-GEM 5120,
       permuted_der_5120: DER 5120, permuted_der_pp_5120: DER++ 5120}
    tables:
      permuted_vs_paper: {kind: paper, source: der_permuted}

  mnist_rotated:
    recipe: mlp_mnist
    dataset: mnist
    orders: {rotated20: rotated20}
    seeds: [0, 1, 2]
    settings: {batch_size: 128}
    methods:
      [rotated_joint, rotated_finetune, rotated_online_ewc, rotated_si, rotated_er_200, rotated_a_gem_200,
       rotated_der_200, rotated_der_pp_200, rotated_er_500, rotated_a_gem_500, rotated_der_500, rotated_der_pp_500,
       rotated_er_5120, rotated_a_gem_5120, rotated_der_5120, rotated_der_pp_5120]
    names:
      {rotated_joint: Joint, rotated_finetune: Finetune,
       rotated_online_ewc: Online EWC, rotated_si: SI,
       rotated_er_200: ER 200, rotated_a_gem_200: A-GEM 200,
       rotated_der_200: DER 200, rotated_der_pp_200: DER++ 200,
       rotated_er_500: ER 500, rotated_a_gem_500: A-GEM 500,
       rotated_der_500: DER 500, rotated_der_pp_500: DER++ 500,
       rotated_er_5120: ER 5120, rotated_a_gem_5120: A-GEM 5120,
       rotated_der_5120: DER 5120, rotated_der_pp_5120: DER++ 5120}
    tables:
      rotated_vs_paper: {kind: paper, source: der_rotated}

methods:
  split_joint: {base: joint, lr: 0.03}
  split_finetune: {base: finetune, lr: 0.03}
  split_online_ewc: {base: online_ewc, lr: 0.03, ewc_lambda: 90}
  split_si: {base: si, lr: 0.1, si_weight: 1, si_damping: 0.9}
  split_er_200: {base: er, buffer_size: 200, lr: 0.01, replay_batch_size: 10}
  split_a_gem_200: {base: a_gem, buffer_size: 200, lr: 0.1, replay_batch_size: 128}
  split_der_200: {base: der, buffer_size: 200, lr: 0.03, replay_batch_size: 10, der_alpha: 0.2}
  split_der_pp_200: {base: der_pp, buffer_size: 200, lr: 0.03, replay_batch_size: 128, der_alpha: 0.2, der_beta: 1}
  split_er_500: {base: er, buffer_size: 500, lr: 0.1, replay_batch_size: 10}
  split_a_gem_500: {base: a_gem, buffer_size: 500, lr: 0.1, replay_batch_size: 128}
  split_der_500: {base: der, buffer_size: 500, lr: 0.03, replay_batch_size: 128, der_alpha: 1}
  split_der_pp_500: {base: der_pp, buffer_size: 500, lr: 0.03, replay_batch_size: 10, der_alpha: 1, der_beta: 0.5}
  split_er_5120: {base: er, buffer_size: 5120, lr: 0.1, replay_batch_size: 10}
  split_a_gem_5120: {base: a_gem, buffer_size: 5120, lr: 0.1, replay_batch_size: 128}
  split_der_5120: {base: der, buffer_size: 5120, lr: 0.1, replay_batch_size: 128, der_alpha: 0.5}
  split_der_pp_5120: {base: der_pp, buffer_size: 5120, lr: 0.1, replay_batch_size: 64, der_alpha: 0.2, der_beta: 0.5}

  permuted_joint: {base: joint, lr: 0.2}
  permuted_finetune: {base: finetune, lr: 0.2}
  permuted_online_ewc: {base: online_ewc, lr: 0.1, ewc_lambda: 0.7}
  # A departure. The printed 0.7 is not in the paper's own grid for this setting, and 10 is.
  permuted_online_ewc_10: {base: online_ewc, lr: 0.1, ewc_lambda: 10}
  permuted_si: {base: si, lr: 0.1, si_weight: 0.5, si_damping: 1}
  permuted_er_200: {base: er, buffer_size: 200, lr: 0.2, replay_batch_size: 128}
  permuted_a_gem_200: {base: a_gem, buffer_size: 200, lr: 0.1, replay_batch_size: 128}
  permuted_der_200: {base: der, buffer_size: 200, lr: 0.2, replay_batch_size: 128, der_alpha: 1}
  permuted_der_pp_200: {base: der_pp, buffer_size: 200, lr: 0.1, replay_batch_size: 128, der_alpha: 1, der_beta: 1}
  permuted_er_500: {base: er, buffer_size: 500, lr: 0.2, replay_batch_size: 128}
  permuted_a_gem_500: {base: a_gem, buffer_size: 500, lr: 0.1, replay_batch_size: 128}
  permuted_der_500: {base: der, buffer_size: 500, lr: 0.2, replay_batch_size: 128, der_alpha: 1}
  permuted_der_pp_500: {base: der_pp, buffer_size: 500, lr: 0.2, replay_batch_size: 128, der_alpha: 1, der_beta: 0.5}
  permuted_er_5120: {base: er, buffer_size: 5120, lr: 0.2, replay_batch_size: 128}
  permuted_a_gem_5120: {base: a_gem, buffer_size: 5120, lr: 0.1, replay_batch_size: 128}
  permuted_der_5120: {base: der, buffer_size: 5120, lr: 0.2, replay_batch_size: 128, der_alpha: 0.5}
  permuted_der_pp_5120: {base: der_pp, buffer_size: 5120, lr: 0.2, replay_batch_size: 128, der_alpha: 0.5, der_beta: 1}

  rotated_joint: {base: joint, lr: 0.2}
  rotated_finetune: {base: finetune, lr: 0.2}
  rotated_online_ewc: {base: online_ewc, lr: 0.1, ewc_lambda: 0.7}
  rotated_si: {base: si, lr: 0.1, si_weight: 1, si_damping: 1}
  rotated_er_200: {base: er, buffer_size: 200, lr: 0.2, replay_batch_size: 128}
  rotated_a_gem_200: {base: a_gem, buffer_size: 200, lr: 0.1, replay_batch_size: 128}
  rotated_der_200: {base: der, buffer_size: 200, lr: 0.2, replay_batch_size: 128, der_alpha: 1}
  rotated_der_pp_200: {base: der_pp, buffer_size: 200, lr: 0.1, replay_batch_size: 128, der_alpha: 1, der_beta: 0.5}
  rotated_er_500: {base: er, buffer_size: 500, lr: 0.2, replay_batch_size: 128}
  rotated_a_gem_500: {base: a_gem, buffer_size: 500, lr: 0.3, replay_batch_size: 128}
  rotated_der_500: {base: der, buffer_size: 500, lr: 0.2, replay_batch_size: 128, der_alpha: 0.5}
  rotated_der_pp_500: {base: der_pp, buffer_size: 500, lr: 0.2, replay_batch_size: 128, der_alpha: 0.5, der_beta: 1}
  rotated_er_5120: {base: er, buffer_size: 5120, lr: 0.2, replay_batch_size: 128}
  rotated_a_gem_5120: {base: a_gem, buffer_size: 5120, lr: 0.3, replay_batch_size: 128}
  rotated_der_5120: {base: der, buffer_size: 5120, lr: 0.2, replay_batch_size: 128, der_alpha: 0.5}
  rotated_der_pp_5120: {base: der_pp, buffer_size: 5120, lr: 0.2, replay_batch_size: 128, der_alpha: 0.5, der_beta: 0.5}
