# Lay this over step_modes.yaml to record its steps, also on a CPU.
recipes:
  gpt2_tiny: &mode {step_mode: recorded}
  gpt2: *mode
  resnet_tiny: *mode
  resnet_digits: *mode
