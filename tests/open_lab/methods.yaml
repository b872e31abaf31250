vision:
  plain: {doc: x, part: {class: open_lab.images.Plain}}
  doubled: {doc: x, part: {class: open_lab.images.Doubled}}
  own_backward: {doc: x, part: {class: open_lab.images.OwnBackward}}
  second_pass: {doc: x, part: {class: open_lab.images.SecondPass}}
  in_place: {doc: x, part: {class: open_lab.images.InPlace}}
  assigned: {doc: x, part: {class: open_lab.images.Assigned}}
  own_rate: {doc: x, part: {class: open_lab.images.OwnRate}}
  rate_in_a_hook: {doc: x, part: {class: open_lab.images.RateInAHook}}
  written: {doc: x, part: {class: open_lab.images.Written}}
  written_unseen: {doc: x, part: {class: open_lab.images.WrittenUnseen}}
  detached: {doc: x, part: {class: open_lab.images.Detached}}
  odd_hook: {doc: x, part: {class: open_lab.images.OddHook}}
  listing: {doc: x, part: {class: open_lab.images.Listing}}
  late_module: {doc: x, part: {class: open_lab.images.LateModule}}
  tensor_in_memory: {doc: x, part: {class: open_lab.images.TensorInMemory}}
  stateful:
    doc: x
    part:
      class: open_lab.images.Stateful
      declares: {style: {default: plain, doc: x}, margin: {default: 1, doc: x, read_from: second_task}}
  lbfgs: {doc: x, part: {class: open_lab.images.Lbfgs}}
  sam: {doc: x, part: {class: open_lab.images.Sam}}
  frozen_body: {doc: x, part: {class: open_lab.images.FrozenBody}}
  latest: {doc: x, part: {class: open_lab.images.Latest, uses: [buffer]}}
  told: {doc: x, part: {class: open_lab.images.Told}}
text:
  projecting: {doc: x, part: {class: open_lab.texts.Projecting, uses: [buffer]}}
  still: {doc: x, part: {class: open_lab.texts.Still}}
