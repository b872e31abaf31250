# DER++ against ER on a small ResNet, with either head. Run it again with `epochs: 4` for short training.
run: [der_and_er]

methods:
  all_outputs: {base: der_pp, head_outputs: all}

studies:
  der_and_er:
    recipe: resnet_tiny
    dataset: mnist
    methods: [er, der_pp, all_outputs]
    seeds: [0, 1]
    orders: {split: split5}
    settings: {train_per_class: 250, eval_per_class: 100, epochs: 12, buffer_size: 200, buffer_offers: every_epoch, flip: false}
