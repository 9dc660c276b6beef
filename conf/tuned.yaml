# preset=tuned, by problem and agent. scripts/tune_presets.py writes this file.
acrobot:
  fg: {behavior.decay: 0.2, behavior.epsilon: 0.05, network.layer_norm: true, network.output_scale: 10.0, optimizer.lr: 0.001,
    replay.n_step: 1, steps: 50000, updates: 1}
  residual: {agent.eta: 0.615, behavior.decay: 0.251, behavior.epsilon: 0.0335, network.layer_norm: true, network.output_scale: 6.87,
    optimizer.lr: 0.00075, replay.n_step: 1, steps: 50000, updates: 2}
cartpole:
  dqn: {agent.target_period: 14, network.layer_norm: false, network.output_scale: 5.13, optimizer.lr: 0.000821}
  fg: {network.layer_norm: false, network.output_scale: 5.68, optimizer.lr: 0.00207}
  residual: {agent.eta: 0.857, network.layer_norm: true, network.output_scale: 22.8, optimizer.lr: 0.000646}
forest:
  double_sampling: {network.output_scale: 0.727, optimizer.final: 0.000723, optimizer.lr: 0.00591}
  dqn: {agent.target_period: 2, network.output_scale: 0.331, optimizer.final: 0.000712, optimizer.lr: 0.000166}
  fg: {network.output_scale: 1.34, optimizer.final: 0.000502, optimizer.lr: 0.000119}
  gauss_newton: {agent.damping: 0.0646, agent.step_size: 0.232, network.output_scale: 0.344}
  residual: {agent.eta: 0.984, network.output_scale: 0.705, optimizer.final: 0.000118, optimizer.lr: 0.000302}
forest_partial:
  fg: {network.output_scale: 0.364, optimizer.final: 0.00534, optimizer.lr: 0.00976}
  residual: {agent.eta: 0.417, network.output_scale: 1.34, optimizer.final: 0.177, optimizer.lr: 0.000101}
mountain_car:
  dqn: {agent.target_period: 2, behavior.decay: 0.211, behavior.epsilon: 0.0181, network.layer_norm: false, network.output_scale: 25.9,
    optimizer.lr: 0.00036, replay.n_step: 3, steps: 30000, updates: 2}
  fg: {behavior.decay: 0.044, behavior.epsilon: 0.00563, network.layer_norm: true, network.output_scale: 1.05, optimizer.lr: 0.00903,
    replay.n_step: 2, steps: 30000, updates: 1}
  residual: {agent.eta: 0.508, behavior.decay: 0.156, behavior.epsilon: 0.0496, network.layer_norm: false, network.output_scale: 22.7,
    optimizer.lr: 0.000653, replay.n_step: 3, steps: 30000, updates: 2}
