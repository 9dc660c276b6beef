# preset=tuned, by problem and agent. scripts/tune_presets.py writes this file.
acrobot:
  fg: {behavior.decay: 0.2, behavior.epsilon: 0.05, network.layer_norm: true, network.output_scale: 10.0, optimizer.lr: 0.001,
    replay.n_step: 1, steps: 50000, updates: 1}
mountain_car:
  fg: {behavior.decay: 0.044, behavior.epsilon: 0.00563, network.layer_norm: true, network.output_scale: 1.05, optimizer.lr: 0.00903,
    replay.n_step: 2, steps: 30000, updates: 1}
  residual: {agent.eta: 0.508, behavior.decay: 0.156, behavior.epsilon: 0.0496, network.layer_norm: false, network.output_scale: 22.7,
    optimizer.lr: 0.000653, replay.n_step: 3, steps: 30000, updates: 2}
