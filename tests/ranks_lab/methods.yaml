vision:
  contrastive: {doc: x, part: {class: ranks_lab.methods.Contrastive}}
  gradient_penalty: {doc: x, part: {class: ranks_lab.methods.GradientPenalty}}
  inner_maps: {doc: x, part: {class: ranks_lab.methods.InnerMaps}}
  unseeded: {doc: x, part: {class: ranks_lab.methods.Unseeded}}
text:
  faulty: {doc: x, part: {class: ranks_lab.methods.Faulty}}
  flat: {doc: x, part: {class: ranks_lab.methods.Flat}}
