regression:
  finetune:
    doc: Fits each task in turn.
    part: {class: regression.training.Line}
  pulled:
    doc: Stays near the previous line.
    part:
      class: regression.training.Line
      declares:
        pull: {default: 1, read_from: second_task, doc: Weight of the squared distance.}
