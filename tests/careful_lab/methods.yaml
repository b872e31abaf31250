vision:
  plain: {doc: x, part: {class: careful_lab.images.Plain}}
  measuring: {doc: x, part: {class: careful_lab.images.Measuring}}
  drawing: {doc: x, part: {class: careful_lab.images.Drawing}, settings: {classifier: nearest_mean, drift: drawing}}
  growing: {doc: x, part: {class: careful_lab.images.Growing}, settings: {classifier: nearest_mean, drift: repeating}}
drifts:
  drawing: {class: careful_lab.images.DrawingDrift}
  repeating: {class: careful_lab.images.Repeating}
text:
  changing: {doc: x, part: {class: careful_lab.texts.Changing, uses: [peft]}}
  late: {doc: x, part: {class: careful_lab.texts.Late, uses: [peft]}}
