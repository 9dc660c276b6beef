# preset=tuned, by problem and agent. scripts/tune_presets.py writes this file.
access_control criterion=average:
  dqn: {agent.target_period: 735, optimizer.final: 0.000197139219387297, optimizer.lr: 0.0009912935928918336, optimizer.relative: entries,
    scaling.values: true}
  fg: {optimizer.final: 0.0026859992527586704, optimizer.lr: 0.026695246261073894, optimizer.relative: entries,
    scaling.values: true}
acrobot:
  dqn: {}
  fg: {}
  residual: {}
baird:
  dqn: {agent.target_period: 32, optimizer.lr: 0.0859}
  fg: {optimizer.lr: 0.0993}
  residual: {agent.eta: 0.486, optimizer.lr: 0.0757}
cartpole:
  dqn: {agent.target_period: 14, network.layer_norm: false, network.output_scale: 5.13, optimizer.lr: 0.000821}
  fg: {network.layer_norm: false, network.output_scale: 5.68, optimizer.lr: 0.00207}
  residual: {agent.eta: 0.857, network.layer_norm: true, network.output_scale: 22.8, optimizer.lr: 0.000646}
cartpole_v1:
  dqn: {}
  fg: {}
  residual: {}
forest:
  double_sampling: {network.output_scale: 0.727, optimizer.final: 0.000723, optimizer.lr: 0.00591}
  dqn: {agent.target_period: 2, network.output_scale: 0.331, optimizer.final: 0.000712, optimizer.lr: 0.000166}
  fg: {network.output_scale: 1.34, optimizer.final: 0.000502, optimizer.lr: 0.000119}
  gauss_newton: {agent.damping: 0.0646, agent.step_size: 0.232, network.output_scale: 0.344}
  residual: {agent.eta: 0.984, network.output_scale: 0.705, optimizer.final: 0.000118, optimizer.lr: 0.000302}
forest criterion=average:
  dqn: {agent.target_period: 212, network.output_scale: 0.3481776423408125, optimizer.final: 0.000791213885348907,
    optimizer.lr: 0.00015064581930170225}
  fg: {network.output_scale: 3.5243557573471724, optimizer.final: 0.00038558535465233867, optimizer.lr: 0.00011991479037842421}
forest_partial:
  double_sampling: {network.output_scale: 1.21, optimizer.final: 0.000609, optimizer.lr: 0.00426}
  dqn: {agent.target_period: 2, network.output_scale: 0.331, optimizer.final: 0.000712, optimizer.lr: 0.000166}
  fg: {network.output_scale: 0.364, optimizer.final: 0.00534, optimizer.lr: 0.00976}
  gauss_newton: {agent.damping: 0.0106, agent.step_size: 0.707, network.output_scale: 3.14}
  residual: {agent.eta: 0.417, network.output_scale: 1.34, optimizer.final: 0.177, optimizer.lr: 0.000101}
mountain_car:
  dqn: {}
  fg: {}
  residual: {}
random_mdp:
  dqn: {agent.target_period: 14, network.output_scale: 2.06, optimizer.final: 0.000127, optimizer.lr: 0.000745}
  fg: {network.output_scale: 1.52, optimizer.final: 0.253, optimizer.lr: 0.00103}
  residual: {agent.eta: 0.605, network.output_scale: 2.06, optimizer.final: 0.000127, optimizer.lr: 0.000745}
three_outcomes:
  dqn: {agent.target_period: 236, optimizer.delay: 4060.0, optimizer.lr: 0.382}
  fg: {optimizer.delay: 29700.0, optimizer.lr: 0.0578}
  residual: {agent.eta: 0.769, optimizer.delay: 19700.0, optimizer.lr: 0.187}
worst_policy:
  dqn: {agent.target_period: 22, optimizer.delay: 115.0, optimizer.lr: 0.00852}
  fg: {optimizer.delay: 155.0, optimizer.lr: 0.00518}
  residual: {agent.eta: 0.978, optimizer.delay: 12200.0, optimizer.lr: 0.115}
